"""Between NumPy arrays and the C API's values."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot import _abi
from ingot._error import Error


@dataclass(frozen=True)
class Port:
    """An input or output. Each axis of `shape` is a size, the name of a dynamic size, or None."""

    name: str
    dtype: np.dtype
    shape: tuple[int | str | None, ...]


def read_port(port: _abi.Port) -> Port:
    names = [port.axis_names[axis].decode(errors="replace") or None for axis in range(port.ndim)]
    shape = tuple(size if size >= 0 else name for size, name in zip(port.shape[: port.ndim], names, strict=True))
    return Port(port.name.decode(errors="surrogateescape"), _abi.DTYPES[port.dtype.code, port.dtype.bits], shape)


def write_value(value: _abi.Value, given: Any, port: Port, dtype: _abi.DType, keep_alive: list[Any]) -> None:
    array = np.asarray(given)
    if array.dtype.newbyteorder("=") != port.dtype:
        raise Error(f"input {port.name!r} must be {port.dtype}, not {array.dtype}; convert it with astype")
    data = np.require(array, port.dtype, "CA")
    if dtype.bits < 8:
        bits = np.unpackbits(data.reshape(-1, 1).view(np.uint8), axis=1, count=dtype.bits, bitorder="little")
        data = np.packbits(bits, bitorder="little")
    keep_alive.append(data)
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    value.tensor = _abi.Tensor(data.ctypes.data, _abi.CPU, 0, array.ndim, dtype, shape)


def read_value(value: _abi.Value, port: Port) -> Any:
    tensor = value.tensor
    shape, width = tensor.shape[: tensor.ndim], tensor.dtype.bits
    count = math.prod(shape)
    data = np.empty((count * width + 7) // 8, np.uint8) if width < 8 else np.empty(shape, port.dtype)
    ctypes.memmove(data.ctypes.data, tensor.data, data.nbytes)
    if width >= 8:
        return data
    bits = np.unpackbits(data, count=count * width, bitorder="little").reshape(count, width)
    return np.packbits(bits, axis=1, bitorder="little").view(port.dtype).reshape(shape)
