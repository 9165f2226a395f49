"""Compares the graphs of a range of seeds with ONNX Runtime, and saves each that fails, shrunk."""

import argparse
import dataclasses
import itertools
import sys
from pathlib import Path

from differential.cases import generate
from differential.running import ROTATION
from differential.search import Search, shrink

BATCH = 25


def setting_of(seed):
    return ROTATION[seed // BATCH % len(ROTATION)]


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--save", type=Path, help="shrink each failure, and save it in this folder")
    parser.add_argument("--cover", action="store_true", help="fail unless every operation and pass has occurred")
    parser.add_argument("--here", action="store_true", help="use no emulator and no sanitizer")
    arguments = parser.parse_args()

    search, failed = Search(), []
    for _, batch in itertools.groupby(range(arguments.first, arguments.first + arguments.count), lambda n: n // BATCH):
        seeds = list(batch)
        setting = setting_of(seeds[0])
        setting = dataclasses.replace(setting, host=None, cpu="native") if arguments.here and setting.host else setting
        if setting.host:
            setting.host.program("run_library")  # once, for all the children
        cases = {seed: generate(seed, setting.exact) for seed in seeds}
        for seed, complaint in search.failures(cases, setting).items():
            failed.append(seed)
            print(f"seed {seed}: {complaint[:1500]}", flush=True)
            if arguments.save:
                arguments.save.mkdir(parents=True, exist_ok=True)
                shrink(cases[seed], setting).save(arguments.save / f"seed_{seed}")
        if seeds[-1] % 500 == 499:
            print(f"up to seed {seeds[-1]}: {len(failed)} failed", flush=True)

    print(f"{arguments.count} graphs; failed: {failed or 'none'}")
    print("outputs:", ", ".join(f"{count} {verdict}" for verdict, count in search.tally.most_common()))
    print("kernels:", ", ".join(sorted(search.coverage.kernels)))
    print("operations and passes that did not occur:", ", ".join(search.coverage.missing()) or "none")
    return 1 if failed or (arguments.cover and search.coverage.missing()) else 0


sys.exit(main())
