"""The tuned float kernels, on shapes at the edges of their tiles and on every instruction set."""

from itertools import product

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, model, node, random, reference, value, whole
from instruction_sets import check_every_set


class Layers:
    """Independent layers in one model, because a compile costs more than a run."""

    def __init__(self, numbers=whole):
        self.numbers, self.nodes, self.feeds, self.constants, self.outputs = numbers, [], {}, {}, []

    def add(self, op, shape, weights, fed_weights=False, **attributes):
        index = len(self.outputs)
        x, w, b, y = (f"{name}{index}" for name in "xwby")
        self.feeds[x] = self.numbers(*shape, seed=index)
        (self.feeds if fed_weights else self.constants)[w] = self.numbers(*weights, seed=index + 1)
        operands = [x, w]
        if op != "MatMul":
            filters = weights[1] * attributes.get("group", 1) if op == "ConvTranspose" else weights[0]
            self.constants[b] = self.numbers(filters)
            operands.append(b)
        self.nodes.append(node(op, operands, y, **attributes))
        self.outputs.append(y)

    def check(self, tolerance=0, **options):
        source = model(self.nodes, self.feeds, " ".join(self.outputs), self.constants)
        return set(kernels(check_every_set(source, self.feeds, tolerance=tolerance, **options)))


def test_direct_convolutions_are_exact_on_whole_numbers():
    layers = Layers()
    layers.add("Conv", (2, 3, 33, 31), (20, 3, 7, 7), strides=[2, 2], pads=[3, 3, 3, 3])
    layers.add("Conv", (1, 1, 20, 300), (5, 1, 3, 3), dilations=[1, 2], pads=[1, 0, 1, 4])
    layers.add("Conv", (3, 17, 9, 7), (70, 17, 1, 1))
    layers.add("Conv", (1, 24, 15, 15), (96, 24, 1, 1), strides=[2, 2])
    layers.add("Conv", (1, 130, 9, 9), (65, 130, 3, 3), strides=[2, 1], pads=[1, 1, 1, 1])
    layers.add("Conv", (1, 1100, 4, 5), (49, 1100, 2, 2))
    layers.add("Conv", (2, 12, 11, 13), (18, 4, 3, 2), group=3, dilations=[2, 3], pads=[9, 0, 1, 7])
    layers.add("Conv", (2, 12, 11, 13), (40, 6, 1, 3), group=2)
    layers.add("Conv", (1, 8, 12, 12), (16, 1, 3, 3), group=8, auto_pad="SAME_LOWER", strides=[2, 2])
    layers.add("Conv", (2, 7, 40), (21, 1, 5), group=7)
    layers.add("Conv", (1, 3, 12, 12), (15, 1, 3, 3), group=3)
    layers.add("Conv", (2, 10, 700), (33, 10, 5), strides=[2], pads=[2, 1])
    layers.add("Conv", (1, 9, 14, 14), (21, 9, 3, 3), fed_weights=True, pads=[1, 1, 1, 1])
    assert {"conv.planar", "conv.direct", "conv.staged"} <= layers.check(exact=True)


def test_depthwise_and_transposed_convolutions_are_exact_on_whole_numbers():
    layers = Layers()
    for channels, size, taps, stride, dilation in [
        (70, 14, 3, 1, 1),
        (32, 37, 3, 2, 1),
        (5, 16, 5, 1, 1),
        (144, 9, 5, 2, 1),
        (20, 15, 7, 1, 1),
        (16, 21, 4, 3, 2),
    ]:
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [taps // 2, 1, 0, taps // 2]}
        layers.add("Conv", (2, channels, size + 3, size), (channels, 1, taps, taps), group=channels, **window)
    layers.add("Conv", (1, 40, 200), (40, 1, 9), group=40, pads=[8, 0])
    layers.add("Conv", (2, 70, 3001), (70, 1, 3), group=70, dilations=[150], pads=[150, 150])
    layers.add("Conv", (2, 20, 9, 1111), (20, 1, 3, 5), group=20, strides=[1, 2], pads=[1, 2, 1, 0])
    layers.add("ConvTranspose", (2, 20, 7, 9), (20, 12, 2, 2), strides=[2, 2])
    layers.add(
        "ConvTranspose", (1, 12, 8, 8), (12, 5, 3, 4), strides=[2, 3], pads=[1, 4, 0, 1], output_padding=[1, 2], group=2
    )
    layers.add("ConvTranspose", (1, 9, 11, 8), (9, 7, 3, 2), strides=[1, 2], dilations=[2, 3], pads=[5, 0, 1, 1])
    layers.add("ConvTranspose", (1, 16, 50), (16, 8, 16), strides=[8], pads=[4, 4])
    layers.add("Conv", (2, 6, 5, 7, 8), (10, 3, 3, 2, 3), group=2, strides=[2, 1, 1], pads=[1, 0, 1, 2, 1, 1])
    layers.add("ConvTranspose", (1, 8, 3, 4, 5), (8, 6, 2, 3, 2), strides=[2, 2, 2])
    chosen = layers.check(tolerance=1e-6)
    assert "conv.depthwise" in chosen
    assert not any(name.startswith("reduce") for name in chosen)


def test_depthwise_windows_that_are_wide_or_have_three_axes():
    layers = Layers()
    for taps in (2, 4, 9, 31):
        layers.add("Conv", (1, 20, 12, 19), (20, 1, 5, taps), group=20, pads=[2, taps // 2, 1, taps // 2])
    for window in [
        {"pads": [1] * 6},
        {"pads": [5, 0, 1, 4, 1, 1], "strides": [2, 1, 2]},
        {"pads": [3, 1, 1, 2, 1, 1], "dilations": [3, 1, 1]},
    ]:
        layers.add("Conv", (2, 70, 5, 9, 17), (70, 1, 3, 3, 3), group=70, **window)
    layers.add("Conv", (2, 16, 1, 9, 17), (16, 1, 1, 3, 5), group=16, pads=[1, 0, 0, 2, 0, 0])
    layers.add("ConvTranspose", (2, 24, 9, 11), (24, 1, 4, 5), group=24, strides=[2, 2], pads=[1] * 4)
    layers.add("ConvTranspose", (1, 16, 7, 6), (16, 1, 16, 16), group=16, strides=[8, 8], pads=[4] * 4)
    layers.add("ConvTranspose", (1, 9, 4, 7, 6), (9, 1, 4, 2, 4), group=9, strides=[2, 2, 2])
    assert {name for name in layers.check() if name.startswith(("conv", "reduce"))} == {"conv.depthwise"}


@pytest.mark.parametrize("size_limit", [1, float("inf")])
def test_winograd_of_every_tile_size(size_limit):
    layers = Layers(random)
    layers.add("Conv", (1, 32, 59, 61), (40, 32, 3, 3), pads=[1, 1, 1, 1])
    layers.add("Conv", (1, 100, 15, 16), (130, 100, 3, 3), pads=[1, 1, 1, 1])
    layers.add("Conv", (1, 256, 10, 10), (128, 256, 3, 3), pads=[0, 2, 1, 0])
    layers.add("Conv", (3, 19, 21, 18), (70, 19, 3, 3))
    layers.add("Conv", (1, 530, 8, 8), (81, 530, 3, 3), pads=[1, 1, 1, 1])
    layers.add("Conv", (2, 72, 30, 31), (69, 24, 3, 3), pads=[1, 1, 1, 1], group=3)
    layers.feeds["x4"][0, 300, 5, 5] = layers.feeds["x5"][1, 30, 5, 5] = np.nan  # their tiles are computed directly
    chosen = layers.check(tolerance=3e-5, size_limit=size_limit)
    assert {name for name in chosen if "conv" in name} == {"conv.winograd2x2", "conv.winograd4x4", "conv.winograd6x6"}


def test_winograd_stores_its_points_only_within_the_size_limit():
    nodes = [node("Conv", f"x{layer} w{layer}", f"x{layer + 1}", pads=[1] * 4) for layer in range(8)]
    constants = {f"w{layer}": random(128, 128, 3, 3, seed=layer) / 34 for layer in range(8)}
    source = model(nodes, {"x0": random(1, 128, 30, 30)}, "x8", constants)
    least, usual, double, most = (
        build(source, **limit).stat().st_size / source.ByteSize()
        for limit in ({"size_limit": 1}, {}, {"size_limit": 2}, {"size_limit": float("inf")})
    )
    assert least <= usual < 1.1 + 2**20 / source.ByteSize()
    assert least < 1.1 < double < 2.1 < 4 < most
    with pytest.raises(ingot.Error, match=r"--size-limit is 0\.5, but must be at least 1"):
        build(source, size_limit=0.5)


def test_winograd_with_a_dilation():
    layers = Layers(random)
    layers.add("Conv", (1, 32, 59, 61), (40, 32, 3, 3), dilations=[2, 2], pads=[2, 2, 2, 2])
    layers.add("Conv", (2, 64, 33, 29), (70, 64, 3, 3), dilations=[4, 1], pads=[1, 0, 4, 3])
    layers.add("Conv", (1, 48, 47, 45), (32, 48, 3, 3), dilations=[3, 12], pads=[3, 12, 3, 12])
    assert {name.rstrip("246x") for name in layers.check(tolerance=3e-5) if "conv" in name} == {"conv.winograd"}


def test_taps_in_the_padding_are_clipped():
    layers = Layers()
    for rate in (3, 12, 19, 20, 36):
        layers.add("Conv", (2, 33, 20, 21), (70, 33, 3, 3), dilations=[rate, rate], pads=[rate] * 4)
    layers.add("Conv", (1, 1100, 5, 6), (17, 1100, 2, 3), dilations=[4, 3], strides=[2, 3], pads=[9, 2, 1, 8])
    layers.add("Conv", (1, 32, 7, 300), (16, 32, 5, 2), dilations=[2, 140], pads=[4, 70, 4, 70], fed_weights=True)
    assert {name for name in layers.check(exact=True) if "conv" in name} == {"conv.clipped"}


def test_groups_of_two_four_and_eight_channels():
    layers = Layers()
    for width, groups in [(4, 32), (4, 3), (8, 13), (8, 2), (2, 19)]:
        channels = width * groups
        layers.add("Conv", (2, channels, 15, 14), (channels, width, 3, 3), group=groups, pads=[1, 1, 1, 1])
        layers.add(
            "Conv", (1, channels, 9, 23), (channels, width, 2, 5), group=groups, strides=[2, 2], pads=[1, 0, 0, 3]
        )
    layers.add("Conv", (1, 24, 90), (24, 8, 3), group=3, dilations=[4])
    layers.add("Conv", (2, 20, 5, 9, 11), (20, 4, 3, 3, 3), group=5, pads=[1] * 6, strides=[2, 1, 1])
    layers.feeds["x4"][0, 13, 5, 5] = layers.feeds["x8"][0, 13, 5, 5] = np.nan  # which must stay within its group
    assert {name for name in layers.check() if "conv" in name} == {"conv.narrow_groups"}


def test_filters_of_a_narrow_group_keep_their_own_scales_in_bytes():
    weights = np.sign(random(32, 4, 3, 3)) * np.float32([1, 2**-12] * 16)[:, None, None, None]
    feeds = {"x": whole(1, 32, 9, 9)}
    check(model([node("Conv", "x w", "y", group=8)], feeds, "y", {"w": weights}), feeds, tolerance=0, weights="int8")


@pytest.mark.parametrize("exact", [False, True])
def test_a_large_result_is_pooled_before_it_leaves_the_cache(exact):
    nodes, feeds, constants = [], {}, {}
    cases = [((2, 1, 61, 301), 9, 5, "MaxPool"), ((1, 24, 51, 47), 70, 3, "MaxPool")]
    cases += [((3, 16, 30, 40), 40, 3, "AveragePool"), ((1, 16, 90, 90), 24, 1, "AveragePool")]
    for number, (shape, filters, side, pool) in enumerate(cases):
        x, w, b, c, a, p, y = (f"{name}{number}" for name in "xwbcapy")
        feeds[x] = random(*shape)
        feeds[x][0, 0, 7, 7] = np.nan if pool == "AveragePool" else 0
        constants |= {w: random(filters, shape[1], side, side) / 9, b: random(filters)}
        nodes += [node("Conv", [x, w, b], c, pads=[side // 2] * 4), node(["Relu", "Abs"][number % 2], c, a)]
        nodes += [node(pool, a, p, kernel_shape=[2, 2], strides=[2, 2]), node("Neg", p, y)]
    chosen = kernels(check_every_set(model(nodes, feeds, "y0 y1 y2 y3", constants), feeds, 3e-5, exact=exact))
    assert sum(name.endswith(".pooled") for name in chosen) == len(cases)


def test_a_depthwise_layer_feeds_its_projection_band_by_band():
    nodes = [
        node("Conv", "x each b", "a", group=72, pads=[1] * 4),
        node("Relu", "a", "r"),
        node("Conv", "r mix", "m"),
        node("Add", "m skip", "y"),
    ]
    feeds = {"x": whole(2, 72, 45, 37), "skip": whole(2, 88, 45, 37)}
    source = model(nodes, feeds, "y", {"each": whole(72, 1, 3, 3), "b": whole(72), "mix": whole(88, 72, 1, 1)})
    assert "conv.depthwise.projected" in kernels(check_every_set(source, feeds, tolerance=0))


def test_an_inverted_bottleneck_is_one_kernel_for_any_number_of_threads():
    nodes = [
        node("Conv", "x grow b", "a"),
        node("Relu", "a", "r"),
        node("Conv", "r each b", "d", group=112, pads=[1] * 4),
        node("Conv", "d shrink", "m"),
        node("Add", "m x", "y"),
    ]
    feeds = {"x": whole(2, 16, 61, 27)}
    weights = {"grow": (112, 16, 1, 1), "each": (112, 1, 3, 3), "shrink": (16, 112, 1, 1), "b": (112,)}
    source = model(nodes, feeds, "y", {name: whole(*shape) for name, shape in weights.items()})
    library = check_every_set(source, feeds, tolerance=0)
    assert [name for name in kernels(library) if name.startswith("conv")] == ["conv.expand_depthwise.projected"]
    wanted = reference(source, feeds)
    for threads in 1, 3, 5, 20:
        assert_same(ingot.load(library, threads=threads).run(feeds), wanted, 0)


def test_a_first_layer_writes_the_copy_that_a_depthwise_layer_reads():
    """With rows longer than a block, pixels whose channels are neighbours, and filters that fill no vector."""
    nodes = [
        node("Conv", "planes stem b", "a", strides=[2, 2], pads=[0, 0, 1, 1]),
        node("Relu", "a", "r"),
        node("Conv", "r each", "d", group=32, pads=[1] * 4),
        node("Conv", "d shrink", "y"),
        node("Transpose", "pixels", "turned", perm=[0, 3, 1, 2]),
        node("Conv", "turned odd", "o", pads=[1] * 4),
        node("Abs", "o", "p"),
        node("Conv", "p odd_each", "z", group=21, strides=[2, 2], pads=[2] * 4),
    ]
    feeds = {"planes": whole(2, 3, 90, 86), "pixels": whole(1, 35, 301, 4)}
    weights = {"stem": (32, 3, 3, 3), "b": (32,), "each": (32, 1, 3, 3), "shrink": (32, 32, 1, 1)}
    weights |= {"odd": (21, 4, 3, 2), "odd_each": (21, 1, 5, 5)}
    source = model(nodes, feeds, "y z", {name: whole(*shape) for name, shape in weights.items()})
    chosen = {name for name in kernels(check_every_set(source, feeds, tolerance=0)) if name.startswith("conv")}
    assert chosen == {"conv.expand_depthwise.projected", "conv.expand_depthwise"}


def test_products_are_exact_on_whole_numbers():
    layers = Layers()
    for rows in (1, 2, 3, 5, 7, 8, 9, 49, 401):
        layers.add("MatMul", (rows, 67), (67, 64 + 13 * rows % 67))
    layers.add("MatMul", (2, 15, 2100), (2100, 70))
    layers.add("MatMul", (3, 1, 20, 30), (2, 30, 17), fed_weights=True)
    layers.add("MatMul", (40, 30), (3, 30, 32))
    layers.add("MatMul", (300, 40), (40,), fed_weights=True)
    assert "matmul.tiled" in layers.check()


def test_bias_residual_and_clamp_in_registers_keep_their_order_and_nan():
    """80 columns are whole tiles, and 84 end in one that the compiled epilogue finishes."""
    nodes, feeds, outputs = [], {}, []
    constants = {"low": np.float32(-4), "high": np.float32(9)}
    endings = [["Add", "Clip"], ["Clip"], ["Relu", "Add"], ["Add", "Add"], ["Min", "Relu"]]
    for index, (ending, (channels, group, taps)) in enumerate(product(endings, [(80, 1, 1), (84, 1, 1), (32, 32, 3)])):
        x, w, b, r, y = (f"{name}{index}" for name in "xwbry")
        feeds[x], feeds[r] = whole(2, channels, 19, 16, seed=index), whole(2, channels, 19, 16, seed=99)
        feeds[r][1, ::5, 3, 2:5] = [np.nan, np.inf, -np.inf]
        constants |= {w: whole(channels, channels // group, taps, taps), b: whole(channels)}
        nodes.append(node("Conv", [x, w, b], y, group=group, pads=[taps // 2] * 4))
        for op in ending:
            operands = {"Add": [r], "Clip": ["low", "high"], "Min": ["high"], "Relu": []}[op]
            nodes.append(node(op, [y, *operands], y := y + op))
        outputs.append(y)
    check_every_set(model(nodes, feeds, " ".join(outputs), constants), feeds, tolerance=0)


def network(nodes, weights, channels, **options):
    """Checks one instance on several batches and image sizes."""
    constants = {name: random(*shape) / np.float32(np.prod(shape[1:]) ** 0.5) for name, shape in weights.items()}
    source = model(nodes, [value("x", ["batch", channels, "height", "width"])], "y", constants)
    sizes = [(1, 40, 36), (3, 8, 6), (0, 10, 10), (1, 2, 300), (2, 130, 70), (1, 40, 36)]
    return kernels(check(source, *({"x": random(n, channels, h, w)} for n, h, w in sizes), tolerance=3e-5, **options))


SAME = {"pads": [1, 1, 1, 1]}


def test_residual_block_is_one_kernel_for_each_convolution():
    nodes = [
        node("Conv", "x stem", "a", **SAME),
        node("Conv", "a w1 b", "c", **SAME),
        node("BatchNormalization", "c b b b variance", "d"),
        node("Relu", "d", "e"),
        node("Conv", "e w2", "f"),
        node("Add", "f a", "g"),
        node("Relu", "g", "h"),
        node("Abs", "b", "variance"),
        node("GlobalAveragePool", "h", "y"),
    ]
    chosen = network(nodes, {"stem": (24, 3, 3, 3), "w1": (24, 24, 3, 3), "w2": (24, 24, 1, 1), "b": (24,)}, 3)
    assert [name.rstrip("246x") for name in chosen] == [
        "conv.planar",
        "conv.winograd",
        "conv.direct",
        "reduce.across_results",
    ]


def test_dilated_and_grouped_layers_at_several_sizes():
    nodes = [
        node("Conv", "x groups", "a", group=4, **SAME),
        node("Conv", "a w", "b", dilations=[2, 2], pads=[2] * 4),
        node("Conv", "b w", "y", dilations=[12, 12], pads=[12] * 4),
    ]
    chosen = network(nodes, {"groups": (32, 8, 3, 3), "w": (32, 32, 3, 3)}, 32)
    assert [name.rstrip("246x") for name in chosen[1:-1]] == ["conv.narrow_groups", "conv.winograd", "conv.clipped"]


def test_a_first_layer_runs_inside_the_depthwise_kernel_at_several_sizes():
    nodes = [node("Conv", "x stem b", "a", strides=[2, 2], **SAME), node("Conv", "a each b", "y", group=64, **SAME)]
    chosen = network(nodes, {"stem": (64, 3, 3, 3), "each": (64, 1, 3, 3), "b": (64,)}, 3)
    assert [name for name in chosen if name.startswith("conv")] == ["conv.expand_depthwise"]


def test_inverted_bottleneck_expands_inside_the_depthwise_kernel():
    nodes = [
        node("Conv", "x grow b", "a"),
        node("Sigmoid", "a", "s"),
        node("Mul", "a s", "c"),
        node("Conv", "c each b", "d", group=90, strides=[2, 2], **SAME),
        node("Conv", "d shrink", "y"),
    ]
    chosen = network(nodes, {"grow": (90, 12, 1, 1), "each": (90, 1, 3, 3), "shrink": (16, 90, 1, 1), "b": (90,)}, 12)
    assert [name for name in chosen if name.startswith("conv")] == ["conv.expand_depthwise.projected"]


@pytest.mark.parametrize("exact", [False, True])
def test_skip_connection_is_read_without_a_copy(exact):
    nodes = [
        node("Conv", "x stem", "a", **SAME),
        node("MaxPool", "a", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("ConvTranspose", "p up", "u", strides=[2, 2]),
        node("Concat", "a u", "both", axis=1),
        node("Conv", "both mix", "y", **SAME),
    ]
    chosen = network(nodes, {"stem": (20, 3, 3, 3), "up": (20, 13, 2, 2), "mix": (32, 33, 3, 3)}, 3, exact=exact)
    assert "copy" not in chosen
    assert any("winograd" in name for name in chosen) != exact


def test_results_do_not_depend_on_the_number_of_threads():
    nodes = [node("Conv", "x w", "a", **SAME), node("Conv", "a w", "y", strides=[2, 2])]
    feeds = {"x": random(1, 70, 45, 45)}
    source = model(nodes, feeds, "y", {"w": random(70, 70, 3, 3)})
    library = build(source)
    first, *others = (ingot.load(library, threads=threads).run(feeds) for threads in (1, 2, 5))
    assert_same(first, reference(source, feeds), 3e-5)
    for other in others:
        assert_same(other, first, 0)


def test_pools_with_padding_at_several_sizes():
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 0]}
    nodes = [
        node("MaxPool", "x", "a where", **window),
        node("AveragePool", "x", "b", **window),
        node("AveragePool", "x", "c", count_include_pad=1, ceil_mode=1, **window),
        node("LpPool", "x", "d", p=3, **window),
        node("GlobalMaxPool", "x", "e"),
    ]
    source = model(nodes, [value("x", ["n", 19, "h", "w"])], "a where b c d e", opset=19)
    check(source, *({"x": random(n, 19, h, w)} for n, h, w in [(1, 8, 9), (2, 1, 1), (3, 17, 4)]))


def test_squeeze_and_excite_scales_the_weights_of_the_next_layer():
    nodes = [
        node("Conv", "x w", "a"),
        node("GlobalAveragePool", "a", "mean"),
        node("Sigmoid", "mean", "gate"),
        node("Mul", "gate a", "scaled"),
        node("Conv", "scaled shrink", "y"),
    ]
    feeds = {"x": random(1, 8, 30, 30)}
    source = model(nodes, feeds, "y", {"w": random(40, 8, 1, 1), "shrink": random(20, 40, 1, 1)})
    layers = ingot.inspect(check(source, feeds))["models"][0]["layers"]
    assert [layer["result"] for layer in layers].count("float[1, 30, 30, 40]") == 1
