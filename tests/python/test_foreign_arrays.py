"""PyTorch's tensors as inputs and outputs: through DLPack on the CPU, and on the stand-in for CUDA."""

import gc
import sys
import weakref

import gpus
import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from graphs import build, load, model, node, value
from windows import run


def doubling(dtype=ml_dtypes.bfloat16):
    """`x` times two, as bfloat16."""
    nodes = [node("Cast", "x", "wide", to=onnx.TensorProto.FLOAT), node("MatMul", "wide two", "twice")]
    nodes.append(node("Cast", "twice", "y", to=onnx.TensorProto.BFLOAT16))
    return model(nodes, [value("x", ["rows", 64], dtype)], "y", {"two": 2 * np.eye(64, dtype=np.float32)}, opset=21)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn"])
def test_types_that_numpy_lacks_go_in_and_out(name):
    loaded = load(doubling(getattr(ml_dtypes, name)))
    x = (torch.arange(128 * 64).reshape(128, 64) % 7).to(getattr(torch, name))
    for given in x, x[64:].T, x[:0], x[3:4].expand(2, 64):
        y = torch.empty(given.shape, dtype=torch.bfloat16)
        loaded.run({"x": given}, out=[y])
        assert torch.equal(y.float(), 2 * given.float())
    with pytest.raises(ingot.Error, match=f"must be {name}, not float16"):
        loaded.run({"x": x.half()})
    with pytest.raises(ingot.Error, match="cannot be read as an array"):
        loaded.run({"x": torch.zeros(1, 64, dtype=torch.complex64)})


class Offer:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class OfferWithoutVersions:
    def __init__(self, array):
        self.__dlpack__ = lambda: array.__dlpack__()


@pytest.mark.parametrize("offer", [Offer, OfferWithoutVersions])
def test_a_borrowed_tensor_is_given_back_and_a_read_only_one_is_not_written(offer):
    loaded, x = load(model([node("Neg", "x", "y")], [value("x", [2])], "y")), np.float32([1, 2])
    np.testing.assert_array_equal(loaded.run({"x": offer(x)})[0], [-1, -2])
    with pytest.raises(ingot.Error, match=r"writable|readonly"):
        loaded.run({"x": x}, out=[offer(np.frombuffer(bytes(8), np.float32))])
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


# PyTorch cannot use the stand-in, so this has only what Ingot sees of it.
IN_A_SIDE_STREAM = """
import ctypes, sys, types
import ingot, ml_dtypes, numpy as np

cuda, context, side, pinned = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxPushCurrent_v2(context)
cuda.cuStreamCreate(ctypes.byref(side), 1), cuda.cuMemAllocHost_v2(ctypes.byref(pinned), ctypes.c_size_t(128))

class Tensor:
    device = "cuda:0"

    def __init__(self, number, stream):
        address, size = ctypes.c_uint64(), ctypes.c_size_t(128)
        cuda.cuMemAlloc_v2(ctypes.byref(address), size)
        ctypes.memmove(pinned, np.full(64, number, ml_dtypes.bfloat16).tobytes(), 128)
        cuda.cuMemcpyHtoDAsync_v2(address, pinned, size, stream)
        self.__cuda_array_interface__ = {"shape": (1, 64), "typestr": "<V2", "data": (address.value, False)}

current_stream = lambda device: types.SimpleNamespace(cuda_stream=stream.value or 0)
sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(current_stream=current_stream))
model = ingot.load(sys.argv[1], device="cuda:0")
for number, stream in (3, side), (5, ctypes.c_void_p()):
    print(model.run({"x": Tensor(number, stream)})[0][0, 63])
"""


def test_a_tensor_on_cuda_is_read_in_pytorchs_current_stream():
    library = build(doubling(), device="cuda")
    assert run(sys.executable, "-c", IN_A_SIDE_STREAM, library, env=gpus.environment()).stdout.split() == ["6", "10"]
