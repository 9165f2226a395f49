"""Arrays that are on an NVIDIA device already. PyTorch, CuPy and Numba describe theirs by the CUDA Array Interface."""

import ctypes
import math
import sys
from typing import Any

import numpy as np

from ingot import _abi
from ingot._error import Error
from ingot._values import Port

_DEFAULT_STREAM = 1  # as the interface spells it


def _is_compact(shape: tuple[int, ...], strides: tuple[int, ...] | None, width: int) -> bool:
    if strides is None or 0 in shape:
        return True
    return all(size == 1 or strides[axis] == width * math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape))


def _dtype_of(typestr: str) -> np.dtype:
    return _abi.DTYPES[4, 16] if typestr[1:] == "V2" else np.dtype(typestr)  # NumPy has no letter for bfloat16


def _stream_of(given: Any, about: dict[str, Any]) -> int | None:
    """PyTorch names none: its tensors belong to whichever stream is current."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(given, torch.Tensor):
        return int(torch.cuda.current_stream(given.device).cuda_stream) or _DEFAULT_STREAM
    return about.get("stream")


class CudaArrays:
    """Reads the arrays of a run, and notes the streams that they name."""

    def __init__(self, device: int) -> None:
        self._device = device
        self.streams: set[int] = set()

    def tensor_of(self, given: Any, port: Port, dtype: _abi.DType, is_output: bool) -> _abi.Tensor | None:
        """None if `given` is no such array. The library checks the shape, and that the memory is its device's."""
        name = f"out[{port.name!r}]" if is_output else f"input {port.name!r}"
        try:
            about = getattr(given, "__cuda_array_interface__", None)
        except (TypeError, ValueError, KeyError, RuntimeError) as error:
            raise Error(f"{name} cannot be read as an array: {error}") from None
        if about is None:
            return None
        shape, (address, is_read_only) = tuple(about["shape"]), about["data"]
        if (given_dtype := _dtype_of(about["typestr"])) != port.dtype:
            raise Error(f"{name} must be {port.dtype}, not {given_dtype}")
        if not _is_compact(shape, about.get("strides"), port.dtype.itemsize):
            raise Error(f"{name} is on the GPU, so it must be contiguous")
        if is_output and is_read_only:
            raise Error(f"{name} must be writable")
        if (stream := _stream_of(given, about)) is not None:
            self.streams.add(stream)
        # An output without an address would be the instance's to place, and its shape would go unchecked.
        address = address or port.dtype.itemsize * (0 in shape)
        return _abi.Tensor(address, _abi.CUDA, self._device, len(shape), dtype, (ctypes.c_int64 * len(shape))(*shape))

    def stream_setting(self, stream: int | None) -> _abi.Setting | None:
        """For the caller's stream, or else for the one that the arrays name."""
        if stream is None and len(self.streams) > 1:
            raise Error("the arrays are in different streams; order them, and say with stream= which one to run in")
        if stream is None and not self.streams:
            return None
        if not isinstance(stream, int | None):
            raise Error(f"stream must be a handle, such as torch.cuda.current_stream().cuda_stream, not {stream!r}")
        handle = ctypes.c_void_p(next(iter(self.streams)) if stream is None else stream)
        return _abi.Setting(b"stream", ctypes.cast(ctypes.pointer(handle), ctypes.c_void_p))
