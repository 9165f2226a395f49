"""Where the executable and the toolchain are, and the paths that callers give."""

import os
import sys
from pathlib import Path

from _ingot_command import EXECUTABLE, environment

from ingot._error import Error

__all__ = ["EXECUTABLE", "LIBRARY_SUFFIX", "StrPath", "as_path", "environment"]

StrPath = str | os.PathLike[str]
LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


def as_path(path: object, role: str) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise Error(f"the {role} must be a path, not {type(path).__name__}")
    return Path(os.fsdecode(path))
