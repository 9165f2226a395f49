"""`same_code.py OLD NEW [MODEL...]`: whether two executables of Ingot give the same kernels, weights and machine code.

It is for a change that should only rearrange the compiler. Generated graphs join the models, each in one setting.
"""

import itertools
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GRAPHS = 200
SETTINGS = ["--cpu=portable", "--target=linux-arm64", "--exact", "--weights=f16", "--device=cuda,opencl"]
GENERATE = "import sys, onnx; from differential.cases import generate\n"
GENERATE += f"for seed in range({GRAPHS}): onnx.save(generate(seed).model, f'{{sys.argv[1]}}/{{seed}}.onnx')"


def parts_of(executable: str, model: Path, setting: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "model.a")
        command = [executable, "compile", str(model), "-o", str(library), "--embed-limit=0", "--json", setting]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            return {"refusal": done.stderr}
        layers = json.loads(done.stdout)["library"]["models"][0]["layers"]
        code = subprocess.check_output(["llvm-objdump-22", "-dC", "--no-addresses", library], encoding="utf-8")
        return {
            "kernels": [layer["kernel"] for layer in layers],
            "weights": [path.read_bytes() for path in Path(folder).glob("*.weights")],
            **dict(re.findall(r"^<(.*)>:\n((?:.+\n)*)", code, re.MULTILINE)),
        }


def main(old: str, new: str, *models: str) -> int:
    def is_same(job: tuple[Path, str]) -> bool:
        before, after = parts_of(old, *job), parts_of(new, *job)
        differing = sorted(name for name in before | after if before.get(name) != after.get(name))
        if differing:
            print(f"{job[0].name} {job[1]}: {len(differing)} differ, such as {', '.join(differing[:3])}", flush=True)
        return not differing

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        subprocess.run([sys.executable, "-c", GENERATE, folder], check=True)
        jobs = list(itertools.product(map(Path, models), SETTINGS))
        jobs += zip(sorted(Path(folder).iterdir()), itertools.cycle(SETTINGS))
        same = sum(pool.map(is_same, jobs))
    print(f"{same} of {len(jobs)} libraries are the same")
    return int(same != len(jobs))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
