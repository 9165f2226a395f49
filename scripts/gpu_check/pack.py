"""Make the folder that checks and times Ingot's GPU code on another machine: `pack.py FOLDER [--target OS-ARCH]`."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ingot
import networks
import numpy as np
import onnxruntime
from ingot._paths import EXECUTABLE

LARGEST_FOLDER = 50_000_000
# Of the largest output. Tensor cores keep eleven bits of each operand.
TOLERANCES = {"f32": 1e-4, "tf32": 1e-2, "f16": 1e-2}
QUICK = {networks.layers: ("f32", "tf32", "f16"), networks.encoder: ("f32",)}
TIMED = {networks.mobilenet_v2: ("f32", "tf32"), networks.resnet50: ("f32", "tf32")}


def compile_cases(folder: Path, target: str, extension: str, quick: bool) -> list[dict[str, object]]:
    cases: list[dict[str, object]] = []
    for build, precisions in (QUICK if quick else QUICK | TIMED).items():
        model, feeds = build()
        (answer,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
        np.savez(folder / f"{build.__name__}.npz", input=feeds["x"], answer=answer)
        for precision in precisions:
            library = f"{build.__name__}_{precision}.{extension}"
            device = "cuda,opencl" if precision == "f32" else "cuda"
            # With Winograd's method the CPU would have a copy of the weights of its own.
            ingot.compile(
                model, folder / library, target=target, cpu="baseline", device=device, precision=precision, exact=True
            )
            cases.append({"library": library, "data": f"{build.__name__}.npz", "tolerance": TOLERANCES[precision]})
    return cases


def pack(destination: Path, target: str, quick: bool) -> None:
    extension = {"windows": "dll", "macos": "dylib"}.get(target.partition("-")[0], "so")
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        vision = folder / f"vision.{extension}"
        flags = (f"--target={target}", "--cpu=baseline", "--device=cuda,opencl")
        subprocess.run([EXECUTABLE, "vision", "-o", vision, *flags], check=True, stdout=subprocess.DEVNULL)
        cases = compile_cases(folder, target, extension, quick)
        contents = {"version": 1, "target": target, "vision": vision.name, "cases": cases}
        with zipfile.ZipFile(destination / "cases.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("contents.json", json.dumps(contents))
            for path in sorted([*folder.glob(f"*.{extension}"), *folder.glob("*.npz")]):
                archive.write(path, path.name)
    shutil.copy(Path(__file__).with_name("check.py"), destination)
    size = (destination / "cases.zip").stat().st_size
    if size > LARGEST_FOLDER:
        raise SystemExit(f"the cases have {size} bytes, more than {LARGEST_FOLDER}")
    print(f"Copy {destination} ({size / 1e6:.1f} MB) to a {target} machine with a card, and run: python check.py")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="linux-x64")
    parser.add_argument("--quick", action="store_true", help="leave out ResNet-50 and MobileNetV2")
    arguments = parser.parse_args()
    pack(arguments.folder, arguments.target, arguments.quick)
