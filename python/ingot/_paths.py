"""Where the executable and the toolchain are, and the paths that callers give."""

import importlib.util
import os
from pathlib import Path

from ingot._error import Error

StrPath = str | os.PathLike[str]

PACKAGE = Path(__file__).parent
EXECUTABLE = PACKAGE / "bin" / ("ingot.exe" if os.name == "nt" else "ingot")


def environment() -> dict[str, str]:
    """For the executable, which by itself finds `ziglang` only beside this package."""
    found = None if (PACKAGE.parent / "ziglang").is_dir() else importlib.util.find_spec("ziglang")
    if found is None or found.origin is None:
        return dict(os.environ)
    return {**os.environ, "INGOT_ZIGLANG": os.path.dirname(found.origin)}


def as_path(path: object, role: str) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise Error(f"the {role} must be a path, not {type(path).__name__}")
    return Path(os.fsdecode(path))
