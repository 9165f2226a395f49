"""Other libraries' tensors as arrays. `numpy.from_dlpack` would refuse bfloat16 and the other types of ml_dtypes."""

import ctypes
from typing import Any

import numpy as np

from ingot import _abi

_HOST_DEVICES = (1, 3, 11, 13)  # the CPU's memory, CUDA's and ROCm's pinned memory, and CUDA's managed memory
_READ_ONLY = 1

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_content_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("owner", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _abi.Tensor),
    )


class _Borrowed:
    """A tensor's memory as unsigned integers. The capsule is never consumed, so it frees the tensor when it goes."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule
        name = _name_of(capsule)
        if name == b"dltensor":
            tensor, is_read_only = _abi.Tensor.from_address(_content_of(capsule, name)), False
        else:
            managed = _Versioned.from_address(_content_of(capsule, b"dltensor_versioned"))
            if managed.major != 1:
                raise BufferError(f"it is of DLPack {managed.major}, not 1")
            tensor, is_read_only = managed.tensor, bool(managed.flags & _READ_ONLY)
        if tensor.device_type not in _HOST_DEVICES:
            raise BufferError("it is on a device that the model is not loaded on; move it to the CPU")
        key = tensor.dtype.code, tensor.dtype.bits
        if key not in _abi.DTYPES or tensor.dtype.bits < 8 or tensor.dtype.lanes != 1:
            raise BufferError(f"Ingot takes no elements of DLPack's code {key[0]} and {key[1]} bits")
        self.dtype = _abi.DTYPES[key]
        width = self.dtype.itemsize
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"<u{width}",
            "shape": tuple(tensor.shape[: tensor.ndim]),
            "strides": tuple(width * step for step in tensor.strides[: tensor.ndim]) if tensor.strides else None,
            # An empty tensor may have no address, and NumPy wants one.
            "data": ((tensor.data or width) + tensor.byte_offset, is_read_only),
        }


def view(given: Any) -> Any:
    """An array over the same memory, or `given` itself if it does not offer DLPack."""
    if isinstance(given, np.ndarray) or not hasattr(given, "__dlpack__"):
        return given
    try:
        capsule = given.__dlpack__(max_version=(1, 0))
    except TypeError:  # from before DLPack had versions
        capsule = given.__dlpack__()
    borrowed = _Borrowed(capsule)
    return np.asarray(borrowed).view(borrowed.dtype)
