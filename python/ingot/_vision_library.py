"""include/ingot/vision.h, in ctypes, and a copy of its library for this machine."""

import ctypes
import hashlib
import os
import sys
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import _abi
from ingot._compile import _execute
from ingot._error import Error
from ingot._paths import EXECUTABLE, LIBRARY_SUFFIX

Array = NDArray[Any]

_DTYPES = {dtype: _abi.DType(*key, 1) for key, dtype in _abi.DTYPES.items()}
_FILE_NAME = "ingot_vision" + LIBRARY_SUFFIX


def _cache_folder() -> Path:
    root = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("INGOT_CACHE_DIR") or Path(root, "ingot"))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"other users can write to {str(folder)!r}")
    return folder


def cached_library(with_gpus: bool = False) -> Path:
    """Compile the library, once for each build of Ingot."""
    try:
        build = hashlib.sha256(EXECUTABLE.read_bytes()).hexdigest()[:24]
        path = _cache_folder() / f"vision-{'gpu-' * with_gpus}{build}" / _FILE_NAME
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                _execute("vision", [f"--output={Path(folder, _FILE_NAME)}", *["--device=cuda,opencl"] * with_gpus])
                if not path.exists():  # Windows cannot replace what another process has loaded meanwhile
                    Path(folder, _FILE_NAME).replace(path)
    except OSError as error:
        raise Error(f"cannot keep the vision library ({error}); set INGOT_CACHE_DIR to a folder of your own") from None
    return path


def _argument(value: object) -> object:
    if isinstance(value, float):
        return ctypes.c_double(value)
    if not isinstance(value, np.ndarray):
        return value
    shape = (ctypes.c_int64 * value.ndim)(*value.shape)
    return ctypes.pointer(_abi.Tensor(value.ctypes.data, _abi.CPU, 0, value.ndim, _DTYPES[value.dtype], shape))


class Library:
    """A loaded vision library with one instance."""

    def __init__(self, path: Path, threads: int, device: str = "cpu") -> None:
        try:
            self._library = ctypes.CDLL(str(path.absolute()))
            create, destroy = self._library.ingot_vision_create, self._library.ingot_vision_destroy
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load {str(path)!r} as a library made by `ingot vision`: {error}") from None
        self._instance, status = ctypes.c_void_p(), _abi.Error()
        options = _abi.Options(threads, device.encode(errors="replace"))
        if create(ctypes.byref(options), ctypes.byref(self._instance), ctypes.byref(status)):
            raise Error(status.message.decode(errors="replace"))
        self._lock = threading.Lock()
        weakref.finalize(self, destroy, self._instance).atexit = False

    def call(self, name: str, *arguments: object) -> None:
        """An array, which must be compact, goes as a tensor, a float as a double, and an int as an int32_t."""
        function, status = getattr(self._library, f"ingot_vision_{name}"), _abi.Error()
        with self._lock:
            if function(self._instance, *map(_argument, arguments), ctypes.byref(status)):
                raise Error(f"{name}: {status.message.decode(errors='replace')}")
