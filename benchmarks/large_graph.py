"""Time the compiler on a large graph: transformer blocks with their shape arithmetic, for any batch and length.

    python benchmarks/large_graph.py [--nodes 20000] [--save MODEL.onnx]

The blocks are spelled as PyTorch's TorchScript exporter spells them. They are narrow, so that the time goes to the
graph and not to its weights.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import ingot
import numpy as np
import onnx

WIDTH = 32
HEADS = 2


class Encoder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.generator = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, data: Any, dtype: type = np.int64) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.array(data, dtype)))

    def real(self, number: float) -> str:
        return self.constant(number, np.float32)

    def weight(self, *shape: int) -> str:
        data = self.generator.standard_normal(shape) / np.sqrt(shape[0])
        self.weights.append(onnx.numpy_helper.from_array(data.astype(np.float32), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        return self.add("Add", self.weight(outputs), self.add("MatMul", x, self.weight(inputs, outputs)))

    def with_trailing_axes(self, x: str, *sizes: int) -> str:
        leading = [self.add("Gather", self.add("Shape", x), self.constant(axis)) for axis in (0, 1)]
        parts = [self.add("Unsqueeze", size, self.constant([0])) for size in leading]
        return self.add("Reshape", x, self.add("Concat", *parts, *(self.constant([size]) for size in sizes), axis=0))

    def layer_norm(self, x: str) -> str:
        deviation = self.add("Sub", x, self.add("ReduceMean", x, axes=[-1]))
        variance = self.add("ReduceMean", self.add("Pow", deviation, self.real(2)), axes=[-1])
        score = self.add("Div", deviation, self.add("Sqrt", self.add("Add", variance, self.real(1e-5))))
        return self.add("Add", self.add("Mul", score, self.weight(WIDTH)), self.weight(WIDTH))

    def heads(self, x: str, order: list[int]) -> str:
        split = self.with_trailing_axes(self.linear(x, WIDTH, WIDTH), HEADS, WIDTH // HEADS)
        return self.add("Transpose", split, perm=order)

    def attention(self, x: str, mask: str) -> str:
        products = self.add("MatMul", self.heads(x, [0, 2, 1, 3]), self.heads(x, [0, 2, 3, 1]))
        scores = self.add("Add", self.add("Div", products, self.real(np.sqrt(WIDTH // HEADS))), mask)
        mixed = self.add("MatMul", self.add("Softmax", scores, axis=-1), self.heads(x, [0, 2, 1, 3]))
        merged = self.with_trailing_axes(self.add("Transpose", mixed, perm=[0, 2, 1, 3]), WIDTH)
        return self.linear(merged, WIDTH, WIDTH)

    def gelu(self, x: str) -> str:
        step = self.add("Add", self.add("Erf", self.add("Div", x, self.real(np.sqrt(2)))), self.real(1))
        return self.add("Mul", self.add("Mul", x, step), self.real(0.5))

    def block(self, x: str, mask: str) -> str:
        x = self.add("Add", x, self.attention(self.layer_norm(x), mask))
        hidden = self.gelu(self.linear(self.layer_norm(x), WIDTH, 4 * WIDTH))
        return self.add("Add", x, self.linear(hidden, 4 * WIDTH, WIDTH))


def large_model(least_nodes: int) -> onnx.ModelProto:
    encoder = Encoder()
    x = "x"
    while len(encoder.nodes) < least_nodes:
        x = encoder.block(x, "mask")
    shapes: dict[str, list[int | str]] = {"x": ["batch", "length", WIDTH], "mask": ["batch", 1, 1, "length"]}
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    graph = onnx.helper.make_graph(encoder.nodes, "encoder", inputs, [onnx.ValueInfoProto(name=x)], encoder.weights)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 14)], ir_version=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--save", type=Path, help="write the model there instead of compiling it")
    options = parser.parse_args()
    model = large_model(options.nodes)
    if options.save:
        onnx.save(model, options.save)
        return
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        ingot.compile(model, Path(folder, "encoder.so"))
        print(f"{len(model.graph.node)} nodes compiled in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
