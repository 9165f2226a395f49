"""Products that the tiles of float32 do not suit: few columns, small batched matrices, and float64.

The numbers are small and whole, so every order of a sum gives the same.
"""

import hosts
import ingot
import numpy as np
import onnx
import pytest
from graphs import assert_same, build, kernels, model, new_folder, node, reference, value, whole
from instruction_sets import VARIANTS


class Layers:
    """Independent layers in one model."""

    def __init__(self, dtype=np.float32):
        self.dtype, self.nodes, self.feeds, self.constants, self.outputs = dtype, [], {}, {}, []

    def tensor(self, shape, fed):
        name = f"t{len(self.feeds) + len(self.constants)}"
        (self.feeds if fed else self.constants)[name] = whole(*shape, seed=len(self.nodes)).astype(self.dtype)
        return name

    def apply(self, op, *operands, **attributes):
        self.nodes.append(node(op, list(operands), name := f"n{len(self.nodes)}", **attributes))
        return name

    def add(self, op, left, right, fed=False, addend=None, **attributes):
        result = self.apply(op, self.tensor(left, True), self.tensor(right, fed), **attributes)
        if addend is not None:
            result = self.apply("Abs", self.apply("Add", result, self.tensor(addend, True)))
        self.outputs.append(result)

    def check(self, **options):
        """ONNX Runtime has few operators in float64, and these sums are as exact in float32."""
        source = model(self.nodes, self.feeds, " ".join(self.outputs), self.constants)
        feeds, constants = (
            {name: data.astype(np.float32) for name, data in given.items()} for given in (self.feeds, self.constants)
        )
        wanted = reference(model(self.nodes, feeds, " ".join(self.outputs), constants), feeds)
        library = build(source, cpu=VARIANTS, **options)
        for variant in VARIANTS:
            got = ingot.load(library, threads=2, instruction_set=variant).run(self.feeds)
            assert_same(got, [array.astype(self.dtype) for array in wanted], tolerance=0)
        return [name for name in kernels(library) if name.startswith(("matmul", "conv"))]


def test_products_with_few_columns():
    layers = Layers()
    for rows, depth, columns in [(1, 700, 2), (301, 64, 3), (1000, 3, 3), (9, 131, 1), (77, 200, 7)]:
        layers.add("MatMul", (rows, depth), (depth, columns), addend=(columns,))
    layers.add("MatMul", (3, 90, 33), (3, 33, 4), fed=True, addend=(3, 90, 4))
    layers.add("MatMul", (3, 90, 33), (33,), fed=True)
    layers.add("MatMul", (5, 7, 40), (40, 2), addend=(5, 1, 2))  # the lanes cannot run down these columns
    assert layers.check() == ["matmul.thin"] * 8


def test_convolutions_with_few_filters():
    layers = Layers()
    layers.add("Conv", (1, 32, 19, 21), (1, 32, 3, 3), pads=[1] * 4, addend=(1, 1, 19, 21))
    layers.add("Conv", (2, 13, 9, 30), (3, 13, 3, 2), strides=[1, 2], dilations=[2, 2], addend=(3, 1, 1))
    layers.add("Conv", (1, 3, 20, 20), (4, 3, 5, 5), pads=[2, 0, 1, 2], fed=True)
    layers.add("Conv", (1, 24, 600), (7, 24, 7), pads=[3, 3])
    assert layers.check(prefer="conv.thin") == ["conv.thin"] * 4


def test_a_thin_product_reads_only_its_own_row():
    x = whole(50, 11)
    x[20, 0], x[30, -1] = np.nan, np.inf
    weights = np.abs(whole(11, 3)) + 1
    library = build(model([node("MatMul", "x w", "y")], [value("x", ["rows", 11])], "y", {"w": weights}))
    assert kernels(library) == ["matmul.thin"]
    for rows in (0, 1, 50):
        np.testing.assert_array_equal(ingot.load(library).run({"x": x[:rows]})[0], (x[:rows, :, None] * weights).sum(1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_batches_of_small_products(dtype):
    layers = Layers(dtype)
    for rows, depth, columns in [(4, 4, 1), (3, 3, 3), (1, 43, 1), (7, 16, 27), (1, 9, 70), (6, 1, 2)]:
        layers.add("MatMul", (1100, rows, depth), (1100, depth, columns), fed=True)
    layers.add("MatMul", (40, 1, 2, 3), (50, 3, 3), fed=True, addend=(3,))
    layers.add("MatMul", (2000, 3, 5), (2000, 5, 1), addend=(2000, 3, 1))
    layers.add("MatMul", (5, 4), (300, 4, 9), fed=True, addend=(5, 9))
    assert layers.check() == ["matmul.small"] * 9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_rows_do_not_pack_a_right_operand_that_is_fed(dtype):
    layers = Layers(dtype)
    layers.add("MatMul", (4, 4), (4, 5003), fed=True, addend=(4, 1))
    layers.add("MatMul", (3, 1, 71), (3, 71, 333), fed=True, addend=(333,))
    layers.add("MatMul", (2, 3, 3), (3, 900), fed=True)
    assert layers.check() == ["matmul.unpacked"] * 3


def test_a_few_rows_read_a_transposed_operand_in_place():
    layers = Layers()
    layers.add("Gemm", (1, 100), (333, 100), fed=True, transB=1, addend=(333,))
    keys = layers.apply("Transpose", layers.tensor((2, 130, 301), True), perm=[0, 2, 1])
    layers.outputs.append(layers.apply("MatMul", layers.tensor((2, 7, 301), True), keys))
    assert layers.check() == ["matmul.thin"] * 2


def test_sizes_of_an_operand_that_is_fed_may_be_anything():
    nodes = [node("MatMul", "x w", "y"), node("Gemm", "x v", "z", transB=1)]
    inputs = [value("x", [2, "depth"]), value("w", ["depth", "columns"]), value("v", ["columns", "depth"])]
    library = build(model(nodes, inputs, "y z"))
    assert kernels(library) == ["matmul.unpacked", "matmul.thin"]
    for depth, columns in [(0, 9), (5, 0), (1, 1), (37, 4500)]:
        x, w = whole(2, depth), whole(depth, columns)
        assert_same(ingot.load(library, threads=2).run({"x": x, "w": w, "v": w.T.copy()}), [x @ w] * 2, tolerance=0)


def test_a_right_operand_of_any_width_is_packed_at_run_time():
    source = model(
        [node("MatMul", "x w", "y")], [value("x", ["batch", 40, 33]), value("w", ["batch", 33, "columns"])], "y"
    )
    loaded = ingot.load(build(source), threads=2)
    for batch, columns in [(1, 0), (2, 5), (1, 16), (3, 49), (2, 64)]:
        x, w = whole(batch, 40, 33), whole(batch, 33, columns)
        assert_same(loaded.run({"x": x, "w": w}), [x @ w], tolerance=0)


def test_float64_has_the_block_product():
    layers = Layers(np.float64)
    for rows, depth, columns in [(1, 300, 70), (131, 17, 129), (29, 2100, 3)]:
        layers.add("MatMul", (rows, depth), (depth, columns), addend=(columns,))
    layers.add("MatMul", (2, 100, 31), (2, 31, 21), fed=True, addend=(2, 100, 21))
    layers.add("Gemm", (40, 50), (33, 50), transB=1)
    layers.add("Conv", (1, 280, 9, 11), (20, 140, 3, 3), pads=[1] * 4, group=2)
    layers.add("Conv", (2, 3, 9, 11), (17, 3, 3, 3), strides=[2, 1])
    layers.add("Conv", (1, 9, 40), (16, 9, 2), fed=True)
    assert layers.check() == ["matmul.tiled"] * 5 + ["conv.staged", "conv.planar", "conv.direct"]


def test_float64_keeps_its_digits_through_a_product_and_its_epilogue():
    generator = np.random.default_rng(0)
    x, w, b = (generator.normal(0, 0.3, shape) for shape in [(50, 40), (40, 35), 35])
    nodes = [node("Gemm", "x w b", "s"), node("LeakyRelu", "s", "r", alpha=0.25), node("Tanh", "r", "y")]
    nodes += [node("Greater", "x zero", "positive"), node("Cast", "x", "single", to=onnx.TensorProto.FLOAT)]
    library = build(model(nodes, {"x": x}, "y positive single", {"w": w, "b": b, "zero": 0.0}), cpu=VARIANTS)
    assert sorted(kernels(library)) == ["map.vector", "map.vector", "matmul.tiled"]
    sums = x @ w + b
    for variant in VARIANTS:
        got = ingot.load(library, instruction_set=variant).run({"x": x})
        assert_same(got, [np.tanh(np.maximum(sums, sums / 4)), x > 0, x.astype(np.float32)], tolerance=1e-14)


@pytest.mark.parametrize(
    "host",
    [hosts.ADDRESS_SANITIZER, hosts.ARM64, hosts.WINDOWS, hosts.WINDOWS32, hosts.ARMV7],
    ids=lambda host: host.name,
)
def test_each_kind_of_product_on_other_hosts(host):
    layers = Layers()
    for dtype in (np.float32, np.float64):
        layers.dtype = dtype
        layers.add("MatMul", (101, 13), (13, 3), addend=(3,))
        layers.add("MatMul", (300, 3, 5), (300, 5, 3), fed=True, addend=(3,))
        layers.add("MatMul", (300, 2, 11), (300, 11, 1), fed=True)
        layers.add("MatMul", (2, 7), (7, 1001), fed=True)
        layers.add("Gemm", (1, 67), (70, 67), fed=True, transB=1)
    layers.dtype = np.float32
    for rows, stored in [(3, np.float16), (20, np.float16), (1, np.int8), (20, np.int8)]:
        weights = np.random.default_rng(rows).integers(-99, 100, (171, 67)) * (1 if stored == np.int8 else 9)
        weights[::2] += 1  # so that the halves have no common factor
        layers.constants[name := f"w{rows}{np.dtype(stored)}"] = weights.astype(stored)
        widened = layers.apply("Cast", name, to=onnx.TensorProto.FLOAT)
        layers.outputs.append(layers.apply("MatMul", layers.tensor((rows, 171), True), widened))
    source = model(layers.nodes, layers.feeds, " ".join(layers.outputs), layers.constants)
    options = {"target": host.target, "sanitize": host.sanitizer, "cpu": "native"}
    library = ingot.compile(source, new_folder() / f"model.{host.extension}", **options)
    wanted = reference(source, layers.feeds)
    assert_same(host.infer(library, list(layers.feeds.values()), wanted)[0], wanted, tolerance=0)
    assert {"thin", "small", "unpacked", "f16", "int8"} <= {name.split(".")[-1] for name in kernels(library)}
