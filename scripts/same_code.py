"""Whether two executables of Ingot give the same kernels, weights, machine code, constants and GPU code.

It is for a change that should only rearrange the compiler. Generated graphs join the models, each in one setting.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SETTINGS = ["--cpu=portable", "--target=linux-arm64", "--exact", "--weights=f16", "--device=cuda,opencl"]
GENERATE = """import sys, onnx
from differential.cases import generate
for seed in range(int(sys.argv[2])):
    onnx.save(generate(seed).model, f"{sys.argv[1]}/{seed}.onnx")
"""


def sections_of(library: Path) -> dict[str, str]:
    """Each function has a section of its own. A disassembly would leave out what it calls and the numbers it loads."""
    dump = subprocess.check_output(["llvm-objdump-22", "--full-contents", library], encoding="utf-8")
    _, *members = re.split(r"^\S.*\((.*)\):\tfile format .*$", dump, flags=re.MULTILINE)
    return {
        f"{member}({section})": contents
        for member, text in zip(members[::2], members[1::2], strict=True)
        for section, contents in re.findall(r"^Contents of section (.*):\n((?: .*\n)*)", text, re.MULTILINE)
    }


def parts_of(executable: str, model: Path, setting: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "model.a")
        command = [executable, "compile", str(model), "-o", str(library), "--embed-limit=0", "--json", setting]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
        layers = json.loads(done.stdout)["library"]["models"][0]["layers"]
        return {
            "kernels": [layer["kernel"] for layer in layers],
            "weights": [path.read_bytes() for path in Path(folder).glob("*.weights")],
            **sections_of(library),
        }


def difference(old: str, new: str, model: Path, setting: str) -> str | None:
    try:
        before, after = parts_of(old, model, setting), parts_of(new, model, setting)
    except subprocess.CalledProcessError as error:
        return f"{error.cmd[0]} failed: {error.stderr}".strip()
    differing = [name for name in before | after if before.get(name) != after.get(name)]
    return f"{len(differing)} differ, such as {', '.join(differing[:3])}" if differing else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("models", type=Path, nargs="*", help="each is compiled in every setting")
    parser.add_argument("--graphs", type=int, default=200, help="how many to generate")
    options = parser.parse_args()

    def is_same(job: tuple[Path, str]) -> bool:
        if found := difference(options.old, options.new, *job):
            print(f"{job[0]} {job[1]}: {found}", flush=True)
        return not found

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        subprocess.run([sys.executable, "-c", GENERATE, folder, str(options.graphs)], check=True)
        jobs = list(itertools.product(options.models, SETTINGS))
        jobs += zip((Path(folder, f"{seed}.onnx") for seed in range(options.graphs)), itertools.cycle(SETTINGS))
        same = sum(pool.map(is_same, jobs))
    print(f"{same} of {len(jobs)} libraries are the same")
    return int(same != len(jobs))


if __name__ == "__main__":
    sys.exit(main())
