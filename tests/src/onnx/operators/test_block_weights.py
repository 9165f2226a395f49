"""The weights of ONNX Runtime's quantizers for few bits stay packed, and keep their values."""

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from arm_processors import PLAIN, WITH_DOT, WITH_MATRIX, armv7_with_dot
from differential.microsoft import packed
from graphs import assert_same, build, kernels, model, node, random, reference, value
from hosts import ARM64, ARMV7
from instruction_sets import VARIANTS

DEPTH, COLUMNS = 328, 200  # the last block and the last panel are not full


def product(op, constants, dtype=np.float32, depth=DEPTH, **attributes):
    inputs = ["x", *(name if array is not None else "" for name, array in constants.items())]
    layer = node(op, inputs, "y", domain="com.microsoft", K=depth, N=COLUMNS, **attributes)
    given = {name: array for name, array in constants.items() if array is not None}
    return model([layer], [value("x", ["rows", depth], dtype)], "y", given, opset=21)


def n_bits(bits, block=32, zeros=None, groups=None, dtype=np.float32, **attributes):
    """The model, and its weights as floats."""
    generator, blocks = np.random.default_rng(bits), -(-DEPTH // block)
    codes = generator.integers(0, 2**bits, (COLUMNS, blocks, block))
    scales = generator.normal(0, 0.01, (COLUMNS, blocks)).astype(dtype)
    points = generator.integers(0, 2**bits, scales.shape) if zeros else np.full(scales.shape, 2 ** (bits - 1))
    points = (points + random(*scales.shape)).astype(dtype) if zeros == "real" else points
    stored = {None: None, "real": points}[zeros] if zeros != "whole" else packed(points, bits)
    constants = {"codes": packed(codes, bits), "scales": scales, "zeros": stored, "groups": groups}
    owner = np.arange(DEPTH) // block if groups is None else groups
    weights = (codes.reshape(COLUMNS, -1)[:, :DEPTH] - points[:, owner]).astype(np.float32) * scales[:, owner]
    return product("MatMulNBits", constants, dtype, bits=bits, block_size=block, **attributes), weights.T


def bnb4(kind, block, depth=320):
    codes = np.random.default_rng(kind).integers(0, 256, depth * COLUMNS // 2, np.uint8)
    scales = np.abs(random(-(-depth * COLUMNS // block)))
    scales[1] = 0
    source = product("MatMulBnb4", {"codes": codes, "scales": scales}, depth=depth, quant_type=kind, block_size=block)
    return source, reference(source, {"x": np.eye(depth, dtype=np.float32)})[0]


def float4():
    codes = (random(DEPTH, COLUMNS) * 2).astype(ml_dtypes.float4_e2m1fn)
    scales = np.abs(random(-(-DEPTH // 32), COLUMNS))
    nodes = [node("DequantizeLinear", "codes scales", "w", axis=0, block_size=32), node("MatMul", "x w", "y")]
    source = model(nodes, [value("x", ["rows", DEPTH])], "y", {"codes": codes, "scales": scales}, opset=23)
    return source, codes.astype(np.float32) * scales.repeat(32, 0)[:DEPTH]


SHUFFLED = (np.random.default_rng(0).permutation(DEPTH) // 32).astype(np.int32)
PRODUCTS = {
    "2 bits": (lambda: n_bits(2), "int2"),
    "2 bits with zeros": (lambda: n_bits(2, 64, "whole"), "int2"),
    "4 bits with zeros": (lambda: n_bits(4, 16, "whole"), "int4"),
    "4 bits with float16 scales": (lambda: n_bits(4, 16, dtype=np.float16), "int4"),
    "4 bits with real zeros": (lambda: n_bits(4, 32, "real"), "int4"),
    "4 bits in shuffled groups": (lambda: n_bits(4, 32, "whole", SHUFFLED), "int4"),
    "8 bits with zeros": (lambda: n_bits(8, 128, "whole"), "int8"),
    "float4": (float4, "book4"),
}


def check_packed(source, weights, stored_as, tolerance):
    library = build(source, cpu=[*VARIANTS, "avx512"], embed_limit=0)
    assert f"matmul.tiled.{stored_as}" in kernels(library)
    assert library.with_name(library.name + ".weights").stat().st_size - 4096 <= 1.1 * source.ByteSize()
    for variant in VARIANTS:
        loaded = ingot.load(library, instruction_set=variant, threads=2)
        for rows in 1, 3, 70:
            x = random(rows, len(weights)).astype(loaded.inputs[0].dtype)
            assert_same(loaded.run({"x": x}), [(x @ weights).astype(x.dtype)], max(tolerance, np.finfo(x.dtype).eps))


@pytest.mark.parametrize("kind", PRODUCTS)
def test_a_product_stays_packed(kind):
    make, stored_as = PRODUCTS[kind]
    check_packed(*make(), stored_as, 1e-5)


@pytest.mark.parametrize("kind", [0, 1])
def test_the_books_of_bitsandbytes_stay_packed(kind):
    check_packed(*bnb4(kind, 64), "book4", 1e-5)


def test_neon_looks_up_a_book():
    (source, weights), x = bnb4(1, 64), random(3, 320)
    library = build(source, cpu="portable", target=ARM64.target)
    assert_same(ARM64.infer(library, [x], [np.empty((0, 0), np.float32)])[0], [x @ weights])


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_accuracy_level_4_rounds_the_rows_unless_it_must_be_exact(bits):
    source, weights = n_bits(bits, 32, "whole", accuracy_level=4)
    check_packed(source, weights, f"int{bits}", 0.02)
    x = random(5, DEPTH)
    assert_same(ingot.load(build(source, exact=True)).run({"x": x}), [x @ weights])


@pytest.mark.parametrize(
    "hosts", [lambda: (PLAIN, WITH_DOT, WITH_MATRIX), lambda: (ARMV7, armv7_with_dot())], ids=["arm64", "armv7"]
)
def test_arms_instructions_give_the_same_bits(hosts):
    nodes, constants, matrices = [], {}, []
    for bits, block, zeros in (2, 64, "whole"), (4, 16, None), (8, 128, "whole"):
        part, weights = n_bits(bits, block, zeros, accuracy_level=4)
        own = {f"{tensor.name}{bits}": onnx.numpy_helper.to_array(tensor) for tensor in part.graph.initializer}
        nodes.append(layer := part.graph.node[0])
        layer.input[1:], layer.output[0] = own, f"y{bits}"
        constants |= own
        matrices.append(weights)
    constants["bytes"] = np.random.default_rng(0).integers(-128, 128, (DEPTH - 4, 37), np.int8)
    nodes.append(node("MatMulInteger", "pixels bytes", "sums"))
    inputs = [value("x", ["rows", DEPTH]), value("pixels", ["rows", DEPTH - 4], np.uint8)]
    library = build(
        model(nodes, inputs, "y2 y4 y8 sums", constants, opset=21), cpu="portable", target=hosts()[0].target
    )
    assert {"matmul.tiled.int2", "matmul.tiled.int4", "matmul.tiled.int8", "matmul.int8"} <= set(kernels(library))
    for rows in 1, 7, 15:
        x, pixels = random(rows, DEPTH), np.random.default_rng(rows).integers(0, 256, (rows, DEPTH - 4), np.uint8)
        wanted = [*(x @ weights for weights in matrices), pixels.astype(np.int32) @ constants["bytes"]]
        plain, *others = (host.infer(library, [x, pixels], wanted)[0] for host in hosts())
        assert_same(plain, wanted, 0.02)
        for got in others:
            assert_same(got, plain, tolerance=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("axis", "code_type"), [(1, ml_dtypes.int4), (0, ml_dtypes.uint4), (1, np.uint8)])
def test_a_table_stays_packed(dtype, axis, code_type):
    generator, grid = np.random.default_rng(0), [(16, 128), (512, 4)][axis]
    limits = ml_dtypes.iinfo(code_type)
    codes, zeros = (
        generator.integers(limits.min, limits.max + 1, size).astype(code_type) for size in [(512, 128), grid]
    )
    attributes = {"block_size": 32, "quantize_axis": axis} | ({"bits": 2} if code_type == np.uint8 else {})
    scales = (random(*grid) / 9).astype(dtype)
    if code_type == np.uint8:
        scales = scales.repeat(2, 1)
        zeros, attributes["block_size"] = zeros[:, :2], 64
    layer = node("GatherBlockQuantized", "codes ids scales zeros", "y", domain="com.microsoft", **attributes)
    feeds = {"ids": np.arange(-513, 513)}
    source = model([layer], feeds, "y", {"codes": codes, "scales": scales, "zeros": zeros}, opset=21)
    library = build(source, embed_limit=0)
    assert library.with_name(library.name + ".weights").stat().st_size - 4096 <= 1.1 * source.ByteSize()
    assert_same(ingot.load(library).run(feeds), reference(source, feeds), tolerance=0)
