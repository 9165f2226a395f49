"""`ingot.compile`, which runs the executable."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ingot._error import Error

EXECUTABLE = Path(__file__).parent / "bin" / ("ingot.exe" if os.name == "nt" else "ingot")


def compile(
    model: Any,
    output: str | os.PathLike[str],
    *,
    cpu: str | None = None,
    exact: bool = False,
    optimize: bool = True,
    emit_source: str | os.PathLike[str] | None = None,
) -> Path:
    """Compile an ONNX file or `onnx.ModelProto`, and return the library's path."""
    flags = [f"--{name}={value}" for name, value in {"cpu": cpu, "emit-source": emit_source}.items() if value]
    flags += ["--exact"] * exact + ["--no-optimize"] * (not optimize)
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(model, "SerializeToString"):
            Path(folder, "model.onnx").write_bytes(model.SerializeToString())
            model = Path(folder, "model.onnx")
        command = [EXECUTABLE, "compile", "-o", output, *flags, "--", model]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode != 0:
        raise Error(done.stderr.strip().removeprefix("ingot: ") or f"ingot ended with status {done.returncode}")
    return Path(output)
