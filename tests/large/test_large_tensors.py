"""Tensors of more than 2^31 elements through each family of kernels. It takes several GB of memory.

Inputs are zero but for their ends, where an offset that has wrapped would miss them.
"""

import numpy as np
from graphs import assert_same, load, model, node, reference, whole


def test_maps_views_and_copies():
    x = np.zeros((2**16 + 1, 2**15), np.uint8)
    x[-1], x[0, 1] = np.arange(2**15) % 251, 7
    nodes = [node("Add", "x one", "t"), node("Concat", "first t", "y", axis=0)]
    (y,) = load(model(nodes, {"x": x}, "y", {"one": np.uint8(1), "first": x[:1]})).run({"x": x})
    assert_same([y[:2], y[-2:]], [np.stack([x[0], x[0] + 1]), x[-2:] + 1])
    assert y[2:-1].min() == y[2:-1].max() == 1


def test_a_product():
    x, weights = np.zeros((2**19 + 7, 4096), np.float32), whole(4096, 3)
    x[-9:] = whole(9, 4096)
    (y,) = load(model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": weights})).run({"x": x})
    assert_same([y[-9:]], [x[-9:] @ weights], 0)
    assert not y[:-9].any()


def test_a_convolution_and_a_pool():
    x = np.zeros((2**13 + 1, 4, 256, 256), np.float32)
    x[-1] = whole(4, 256, 256)
    nodes = [
        node("Conv", "x w", "y", strides=[8, 8], pads=[1, 1, 1, 1]),
        node("MaxPool", "x", "z", kernel_shape=[2, 2], strides=[16, 16]),
    ]
    constants = {"w": whole(2, 4, 3, 3)}
    got = load(model(nodes, {"x": x}, "y z", constants)).run({"x": x})
    assert_same([y[-1:] for y in got], reference(model(nodes, {"x": x[-1:]}, "y z", constants), {"x": x[-1:]}), 0)
    assert not any(y[:-1].any() for y in got)
