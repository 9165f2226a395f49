"""The models of the GPU check. Their weights have one size and random signs, so that a library compresses well."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Feeds = dict[str, np.ndarray]


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, or the value of a constant."""
        name = f"{kind.lower()}_{len(self._nodes)}"
        names = [each if isinstance(each, str) else f"{name}_{place}" for place, each in enumerate(inputs)]
        for each, its_name in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                self._constants.append(numpy_helper.from_array(np.asarray(each), its_name))
        self._nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def signs(self, *shape: int, size: float) -> np.ndarray:
        return np.where(self.random.integers(2, size=shape, dtype=bool), np.float32(size), np.float32(-size))

    def conv(self, x: str, before: int, after: int, side: int, stride: int = 1, group: int = 1, gain: float = 2) -> str:
        weights = self.signs(after, before // group, side, side, size=math.sqrt(gain * group / before) / side)
        options = {"strides": [stride] * 2, "pads": [side // 2] * 4, "group": group}
        return self.op("Conv", x, weights, self.signs(after, size=0.03), **options)

    def dense(self, x: str, before: int, after: int) -> str:
        product = self.op("MatMul", x, self.signs(before, after, size=1.1 / math.sqrt(before)))
        return self.op("Add", product, self.signs(after, size=0.03))

    def relu6(self, x: str) -> str:
        return self.op("Clip", x, np.float32(0), np.float32(6))

    def classify(self, x: str, channels: int, classes: int) -> str:
        return self.dense(self.op("Flatten", self.op("GlobalAveragePool", x)), channels, classes)

    def model(self, given: onnx.ValueInfoProto, result: str) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "check", [given], [onnx.ValueInfoProto(name=result)], self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)

    def on_image(self, side: int, result: str) -> tuple[onnx.ModelProto, Feeds]:
        image = self.random.standard_normal((1, 3, side, side), np.float32)
        return self.model(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, image.shape), result), {"x": image}


def layers() -> tuple[onnx.ModelProto, Feeds]:
    """One of each kind of layer on images, in sizes that fill no tile."""
    net = Builder()
    stem = net.op("Relu", net.conv("x", 3, 20, 3))
    x = net.op("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.conv(net.relu6(net.conv(x, 20, 20, 3, group=20)), 20, 36, 3)
    larger = net.op("ConvTranspose", x, net.signs(36, 20, 2, 2, size=0.15), strides=[2, 2])
    resized = net.op("Resize", net.conv(x, 36, 20, 1), "", np.array([1, 1, 2, 2], np.float32), mode="linear")
    return net.on_image(14, net.op("Softmax", net.op("Sum", stem, larger, resized), axis=1))


def encoder() -> tuple[onnx.ModelProto, Feeds]:
    """A transformer's layer, on a sequence whose length is known only at run time."""
    net, width = Builder(), 32
    x = net.op("Gather", net.signs(50, width, size=0.9), "x")

    def heads(order: list[int]) -> str:
        return net.op("Transpose", net.op("Reshape", net.dense(x, width, width), [1, -1, 2, 16]), perm=order)

    scores = net.op("Mul", net.op("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), np.float32(0.25))
    mixed = net.op("Transpose", net.op("MatMul", net.op("Softmax", scores), heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = net.op("Add", x, net.dense(net.op("Reshape", mixed, [1, -1, width]), width, width))
    x = net.op("LayerNormalization", x, net.signs(width, size=1.1), net.signs(width, size=0.1))
    x = net.dense(net.op("Gelu", net.dense(x, width, 2 * width)), 2 * width, width)
    tokens = helper.make_tensor_value_info("x", onnx.TensorProto.INT64, [1, "length"])
    return net.model(tokens, x), {"x": net.random.integers(50, size=(1, 21))}


def resnet50() -> tuple[onnx.ModelProto, Feeds]:
    net, channels = Builder(), 64
    x = net.op("Relu", net.conv("x", 3, channels, 7, 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for inner, count in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(count):
            stride = 2 if block == 0 and inner > 64 else 1
            y = net.op("Relu", net.conv(net.op("Relu", net.conv(x, channels, inner, 1)), inner, inner, 3, stride))
            x = net.conv(x, channels, 4 * inner, 1, stride) if block == 0 else x
            x, channels = net.op("Relu", net.op("Add", net.conv(y, inner, 4 * inner, 1, gain=0.2), x)), 4 * inner
    return net.on_image(224, net.classify(x, channels, 1000))


def mobilenet_v2() -> tuple[onnx.ModelProto, Feeds]:
    net, channels = Builder(), 32
    x = net.relu6(net.conv("x", 3, channels, 3, 2))
    for after, count, stride in (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for block in range(count):
            inner = channels * (1 if after == 16 else 6)
            y = net.relu6(net.conv(x, channels, inner, 1)) if inner > channels else x
            y = net.relu6(net.conv(y, inner, inner, 3, stride if block == 0 else 1, group=inner))
            y = net.conv(y, inner, after, 1, gain=1)
            x, channels = net.op("Add", x, y) if block > 0 else y, after
    return net.on_image(224, net.classify(net.relu6(net.conv(x, channels, 1280, 1)), 1280, 1000))
