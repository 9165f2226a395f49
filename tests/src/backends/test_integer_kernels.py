"""The tuned int8 kernels against the general ones, on every instruction set and at the edges of their tiles."""

from pathlib import Path

import ingot
import numpy as np
import pytest
from arm_processors import PLAIN, WITH_DOT, WITH_MATRIX
from graphs import assert_same, build, kernels, model, node, value

# Input channels, filters, the window's taps, and attributes.
CONVOLUTIONS = [
    (3, 20, (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    (8, 64, (1, 1), {}),
    (8, 33, (1, 1), {"strides": [2, 2]}),
    (4, 80, (3, 2), {"dilations": [2, 3], "pads": [2, 0, 3, 4]}),
    (4, 5, (1, 3), {"auto_pad": "SAME_LOWER"}),
    (6, 34, (3, 3), {"group": 2, "pads": [1, 1, 1, 1]}),
    (19, 19, (3, 3), {"group": 19, "strides": [1, 2], "pads": [1, 1, 1, 1]}),
    (3, 6, (3, 3), {"group": 3, "pads": [4, 1, 0, 2]}),
    (5, 17, (3,), {"strides": [2], "pads": [1, 2]}),
    (36, 70, (3, 3), {"pads": [1, 1, 1, 1]}),
    (64, 17, (3, 3), {"pads": [2, 0, 1, 3]}),
]
# The range of the weights, their type and their zero point: safe for pairs, all of int8, and nine bits wide.
WEIGHTS = [(-64, 64, np.int8, 0), (-128, 127, np.int8, 0), (0, 255, np.uint8, 31)]
SIZES = [(1, 1, 1), (2, 5, 3), (1, 7, 7), (1, 2, 13), (3, 11, 30), (0, 4, 4)]


def extreme(rng, low, high, shape, dtype):
    """Half of the numbers are at the ends of the range, where an instruction could saturate."""
    numbers = rng.integers(low, high + 1, shape)
    return np.where(rng.random(shape) < 0.5, numbers, rng.choice([low, high], shape)).astype(dtype)


def any_bytes(rng, shape, dtype):
    return extreme(rng, np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def integer_layers():
    """A model, and a function that makes its feeds for a batch of images of some size."""
    rng = np.random.default_rng(0)
    nodes, constants, shapes = [], {}, {}

    def add(op, shape, weight_shape, kind, **attributes):
        n = len(nodes)
        low, high, dtype, zero = WEIGHTS[kind]
        constants[f"w{n}"], constants[f"wz{n}"] = extreme(rng, low, high, weight_shape, dtype), dtype(zero)
        input_type = np.int8 if n % 4 == 2 else np.uint8
        shapes[f"x{n}"], shapes[f"z{n}"] = (shape, input_type), ([], input_type)
        nodes.append(node(op, f"x{n} w{n} z{n} wz{n}", f"y{n}", **attributes))

    for number, (channels, filters, taps, attributes) in enumerate(CONVOLUTIONS):
        shape = ["n", channels, *["h", "w"][-len(taps) :]]
        add("ConvInteger", shape, (filters, channels // attributes.get("group", 1), *taps), number % 3, **attributes)
    add("ConvInteger", ["n", 6, "h", "w"], (6, 1, 3, 3), 2, group=6, pads=[1, 1, 1, 1])
    for kind, (depth, columns) in enumerate([(64, 130), (7, 1), (36, 48)]):
        add("MatMulInteger", ["h", "w", depth], (depth, columns), kind)

    def feeds(*sizes):
        known = dict(zip("nhw", sizes, strict=True))
        return {
            name: any_bytes(rng, [known.get(size, size) for size in shape], dtype)
            for name, (shape, dtype) in shapes.items()
        }

    inputs = [value(name, *about) for name, about in shapes.items()]
    return model(nodes, inputs, " ".join(one.output[0] for one in nodes), constants), feeds


@pytest.fixture(scope="module")
def layers():
    source, feeds = integer_layers()
    general = ingot.load(build(source, optimize=False))
    cases = [(feed, general.run(feed)) for feed in (feeds(*size) for size in SIZES)]
    return source, build(source, cpu="portable"), cases


def load_or_skip(library, instruction_set):
    try:
        return ingot.load(library, threads=2, instruction_set=instruction_set)
    except ingot.Error as error:
        if "this processor can run" not in str(error):
            raise
        pytest.skip(f"this processor lacks {instruction_set}")


def test_every_layer_gets_a_tuned_kernel(layers):
    chosen = kernels(layers[1])
    assert {"conv.int8", "conv.int8_winograd", "conv.int8_depthwise", "matmul.int8"} <= set(chosen)
    assert not any(name.startswith("reduce") for name in chosen)


@pytest.mark.parametrize(
    "instruction_set", ["baseline", "avx2", "avx2-nodot", "avx512", "avx512-notile", "avx512-nodot"]
)
def test_sums_are_exact(layers, instruction_set):
    _, library, cases = layers
    loaded = load_or_skip(library, instruction_set)
    for feed, wanted in cases:
        assert_same(loaded.run(feed), wanted)


@pytest.mark.parametrize(("instruction_set", "flag"), [("avx2", "avx_vnni"), ("avx512", "avx512_vnni")])
def test_the_dot_product_is_used_exactly_where_the_processor_has_it(layers, instruction_set, flag):
    """A wrong known answer turns it off, and the test above would pass without it."""
    has_it = flag in Path("/proc/cpuinfo").read_text().split()
    assert load_or_skip(layers[1], instruction_set).dot_product == has_it
    assert not load_or_skip(layers[1], f"{instruction_set}-nodot").dot_product


@pytest.mark.parametrize(("channels", "kernel"), [(224, "conv.int8_winograd"), (228, "conv.int8")])
def test_winograd_is_exact_up_to_the_largest_sums_that_it_takes(channels, kernel):
    weights = np.broadcast_to(np.int8([127, -128] * 16).reshape(-1, 1, 1, 1), (32, channels, 3, 3))
    feeds = {"x": np.zeros((3, channels, 16, 16), np.uint8)}
    feeds["x"][1], feeds["x"][2, :, ::2] = 255, 255
    source = model([node("ConvInteger", "x w", "y", pads=[1] * 4)], feeds, "y", {"w": weights})
    library = build(source, cpu="baseline,avx2")
    assert kernel in kernels(library)
    wanted = ingot.load(build(source, optimize=False)).run(feeds)
    for instruction_set in "baseline", "avx2":
        assert_same(load_or_skip(library, instruction_set).run(feeds), wanted)


@pytest.mark.parametrize("largest", [64, 127])
def test_small_weights_take_a_quicker_way_only_where_it_cannot_saturate(largest, tmp_path):
    rng = np.random.default_rng(largest)
    weights = rng.choice([-largest // 2 + 1, largest // 2], (40, 200)).astype(np.int8)
    weights[3, 8:16], weights[17, 192:], weights[39, 80:88] = largest, -largest, largest // 2 + 1 + largest % 2
    nodes = [node("MatMulInteger", "x w", "y"), node("ConvInteger", "image taps", "z", dilations=[2, 2])]
    feeds = {"x": any_bytes(rng, (23, 200), np.uint8), "image": any_bytes(rng, (1, 8, 12, 12), np.uint8)}
    feeds["x"][::2], feeds["image"][:, :, ::2] = 255, 255
    taps = weights.reshape(40, 5, 5, 8).transpose(0, 3, 1, 2)
    source = model(nodes, feeds, "y z", {"w": weights.T, "taps": taps})
    library = build(source, cpu="avx2", emit_source=tmp_path)
    code = "".join(file.read_text() for file in tmp_path.glob("*avx2*.cpp"))
    assert code.count(".are_small = in") == 2
    assert_same(load_or_skip(library, "avx2-nodot").run(feeds), ingot.load(build(source, optimize=False)).run(feeds))


@pytest.mark.parametrize("instruction_set", ["avx2x16-notile", "avx512-notile"])
def test_tiles_that_finish_the_rows_before_them_give_the_same_bytes(instruction_set, tmp_path):
    """With a step too few for a tile's rows, just enough and many; and with any number of rows left over."""
    rng = np.random.default_rng(0)
    constants = {"step": np.float32(0.07), "wide": np.float32(9), "zero": np.uint8(120), "start": [0], "axis": [1]}
    nodes = [node("Transpose", "x", "planes", perm=[0, 3, 1, 2])]
    cases = [(20, 64, 1, 1), (24, 128, 1, 1), (3, 64, 3, 1), (160, 250, 1, 2)]
    for n, (depth, filters, taps, groups) in enumerate(cases):
        constants |= {f"depth{n}": [depth], f"count{n}": [filters]}
        constants[f"w{n}"] = any_bytes(rng, (filters, depth // groups, taps, taps), np.int8)
        constants[f"s{n}"] = rng.uniform(0.1, 0.3, filters).astype(np.float32)
        nodes += [
            node("Slice", f"planes start depth{n} axis", f"x{n}"),
            node("DequantizeLinear", f"x{n} step zero", f"image{n}"),
            node("DequantizeLinear", f"w{n} s{n}", f"filters{n}", axis=0),
            node("Conv", f"image{n} filters{n}", f"sums{n}", pads=[taps // 2] * 4, group=groups),
            node("QuantizeLinear", f"sums{n} wide zero", f"bytes{n}"),
            node("DequantizeLinear", f"bytes{n} wide zero", f"branch{n}"),
            node("Slice", f"planes start count{n} axis", f"r{n}"),
            node("DequantizeLinear", f"r{n} wide zero", f"skip{n}"),
            node("Add", f"branch{n} skip{n}", f"both{n}"),
            node("QuantizeLinear", f"both{n} wide zero", f"added{n}"),
            node("Transpose", f"added{n}", f"y{n}", perm=[0, 2, 3, 1]),
        ]
    source = model(nodes, [value("x", [1, "h", "w", 256], np.uint8)], "y0 y1 y2 y3", constants)
    variant = instruction_set.partition("-")[0]
    library = build(source, cpu=["avx2", variant], emit_source=tmp_path)
    code = "".join(file.read_text() for file in tmp_path.glob(f"*_{variant}_*.cpp"))
    assert code.count("overlapped_tiles<u8>(") == len(cases)
    plain, overlapped = (load_or_skip(library, name) for name in ("avx2", instruction_set))
    for size in [*((1, width) for width in range(17, 27)), (7, 7), (31, 19)]:
        feeds = {"x": rng.integers(0, 256, (1, *size, 256), np.uint8)}
        wanted = plain.run(feeds)
        assert all(len(np.unique(each)) > 100 for each in wanted)
        assert_same(overlapped.run(feeds), wanted)


@pytest.mark.parametrize("suffix", ["", "-notile"])
def test_the_portable_twins_are_exact(layers, suffix):
    source, _, cases = layers
    loaded = load_or_skip(build(source, cpu="avx2x16"), f"avx2x16{suffix}")
    assert loaded.matrix_unit == (suffix == "")
    for feed, wanted in cases:
        assert_same(loaded.run(feed), wanted)


def test_arm_with_and_without_each_instruction(layers):
    source, _, cases = layers
    library = build(source, cpu="portable", target="linux-arm64")
    for host in PLAIN, WITH_DOT, WITH_MATRIX:
        for feed, wanted in cases[1:4]:
            assert_same(host.infer(library, list(feed.values()), wanted)[0], wanted)
