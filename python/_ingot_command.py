"""The `ingot` command, which hands over to the executable. It lies outside the package so as not to import NumPy."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

SITE = Path(__file__).parent
EXECUTABLE = SITE / "ingot" / "bin" / ("ingot.exe" if os.name == "nt" else "ingot")


def environment() -> dict[str, str]:
    """For the executable, which by itself finds `ziglang` only beside its own package."""
    found = None if (SITE / "ziglang").is_dir() else importlib.util.find_spec("ziglang")
    if found is None or found.origin is None:
        return dict(os.environ)
    return {**os.environ, "INGOT_ZIGLANG": os.path.dirname(found.origin)}


def main() -> None:
    command = [str(EXECUTABLE), *sys.argv[1:]]
    if os.name == "nt":  # where exec does not wait
        sys.exit(subprocess.call(command, env=environment()))
    os.execve(EXECUTABLE, command, environment())
