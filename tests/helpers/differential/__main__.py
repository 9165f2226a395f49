"""Compares the graphs of a range of seeds with ONNX Runtime, and saves each that fails, shrunk."""

import argparse
import itertools
import sys
from pathlib import Path

from differential.cases import Case, generate
from differential.judging import MOST_WITHOUT_PEER, NO_PEER
from differential.running import BATCH, ROTATION, Setting
from differential.search import Search, shrink


def generated(first, count):
    """Batches of cases by seed, each with its setting. A seed gets the same setting in any range."""
    for number, seeds in itertools.groupby(range(first, first + count), lambda seed: seed // BATCH):
        setting = ROTATION[number % len(ROTATION)]
        yield {seed: generate(seed, setting.weights == "int8", bool(setting.precision)) for seed in seeds}, setting


def replayed(files):
    cases = {int(file.stem.split("_")[-1]): Case.load(file) for file in files}
    yield cases, Setting(exact=True, twin=True)
    yield cases, Setting(cpu="baseline,avx2")


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1)
    parser.add_argument("--replay", type=Path, nargs="+", help="check these saved failures instead")
    parser.add_argument("--save", type=Path, help="shrink each failure, and save it in this folder")
    parser.add_argument("--cover", action="store_true", help="fail unless all operations, passes and methods occur")
    arguments = parser.parse_args()

    search, failed, done = Search(), [], 0
    batches = replayed(arguments.replay) if arguments.replay else generated(arguments.first, arguments.count)
    for cases, setting in batches:
        if setting.host:
            setting.host.program("run_library")  # once, for all the children
        for seed, complaint in search.failures(cases, setting).items():
            failed.append(seed)
            print(f"seed {seed}: {complaint[:1500]}", flush=True)
            if arguments.save:
                arguments.save.mkdir(parents=True, exist_ok=True)
                shrink(cases[seed], setting).save(arguments.save / f"seed_{seed}")
        if (done := done + len(cases)) % 100 == 0:
            print(f"{done} graphs so far", flush=True)

    print(f"{done} graphs; failed: {failed or 'none'}")
    print("outputs:", ", ".join(f"{count} {verdict}" for verdict, count in search.tally.most_common()))
    print("kernels:", ", ".join(sorted(search.coverage.kernels)))
    print("operations, passes, methods and kernels that did not occur:", ", ".join(search.coverage.missing()) or "none")
    # A short run may meet one such graph, with all its outputs.
    unjudged = search.tally[NO_PEER] > max(MOST_WITHOUT_PEER * search.tally.total(), 6)
    if unjudged:
        print("too many outputs had no peer")
    return 1 if failed or unjudged or (arguments.cover and search.coverage.missing()) else 0


sys.exit(main())
