"""The folder of `make gpu-check`, run on the stand-in for CUDA."""

import io
import re
import sys
import zipfile

import gpus
import numpy as np
from commands import ROOT
from windows import run


def test_the_check_passes_and_can_fail(tmp_path):
    run(sys.executable, ROOT / "scripts" / "gpu_check" / "pack.py", tmp_path, "--quick")
    check = (sys.executable, "-I", tmp_path / "check.py", "--seconds=0", "cuda:1")
    report = run(*check, env=gpus.environment()).stdout
    assert re.findall(r"(\w+) +ok,", report) == ["vision", "layers_f32", "layers_tf32", "layers_f16", "encoder_f32"]
    assert report.count("ms in a stream") == 4

    with zipfile.ZipFile(tmp_path / "cases.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    arrays, changed = np.load(io.BytesIO(files["encoder.npz"])), io.BytesIO()
    np.savez(changed, input=arrays["input"], answer=arrays["answer"] * np.float32(1.001))
    with zipfile.ZipFile(tmp_path / "cases.zip", "w") as archive:
        for name, content in (files | {"encoder.npz": changed.getvalue()}).items():
            archive.writestr(name, content)
    done = run(*check, env=gpus.environment(), check=False)
    assert (done.returncode, re.findall(r"(\w+) +FAILED:", done.stdout)) == (1, ["encoder_f32"])
