"""The kernels that only the matrix unit runs: on its portable twin, and on AMX where the processor has it."""

import hosts
import ingot
import numpy as np
import pytest
from differential.running import guarded
from graphs import assert_same, build, model, node, random, reference, value
from instruction_sets import WITH_MATRIX_UNIT, on_every_set

BFLOAT_ERROR = 8e-3  # of an output's largest number


def arithmetic_of(library):
    layers = ingot.inspect(library)["models"][0]["layers"]
    return {layer["name"]: layer["arithmetic"] for layer in layers if layer["operation"] != "map"}


def named(nodes):
    for each in nodes:
        each.name = each.output[0]
    return nodes


def without_tiles(library, loaded):
    return ingot.load(library, instruction_set=f"{loaded.instruction_set}-notile")


@pytest.mark.parametrize(("method", "arithmetic"), [("4x4", "int16/bfloat16"), ("6x6", "float/bfloat16")])
def test_winograds_weights_serve_a_direct_convolution(method, arithmetic):
    """Parts and filters that fill no tile, and images from one pixel to several blocks each way."""
    nodes = [
        node("Conv", "x first", "plain", pads=[1] * 4),
        node("Concat", "x plain", "both", axis=1),
        node("Conv", "both second bias", "joined", pads=[3, 0, 1, 4]),
        node("Conv", "x third", "sums", pads=[1] * 4),
        node("Add", "sums x", "residual"),
    ]
    constants = {"first": random(44, 42, 3, 3) / 15, "second": random(83, 86, 3, 3), "bias": random(83)}
    constants["third"] = random(42, 42, 3, 3)
    source = model(named(nodes), [value("x", ["n", 42, "h", "w"])], "joined residual", constants)
    library, models = on_every_set(source, WITH_MATRIX_UNIT, precision="bf16", prefer=f"conv.winograd{method}")
    assert list(arithmetic_of(library).values()) == [arithmetic] * 3
    for images, height, width in (1, 1, 1), (0, 5, 5), (3, 7, 7), (23, 9, 10), (1, 600, 2), (1, 19, 201):
        feeds = {"x": random(images, 42, height, width)}
        feeds["x"][-1:, 41, 4:5, -1] = np.inf
        wanted = reference(source, feeds)
        for loaded in models:
            got = loaded.run(feeds)
            assert_same(got, wanted, BFLOAT_ERROR)
            assert_same(ingot.load(library, threads=3, instruction_set=loaded.instruction_set).run(feeds), got, 0)
            assert images == 0 or not np.array_equal(without_tiles(library, loaded).run(feeds)[1], got[1], True)


def test_deep_windows_and_their_pool():
    nodes = [
        node("Conv", "x taps bias", "sums", pads=[1] * 4),
        node("Relu", "sums", "positive"),
        node("MaxPool", "positive", "y", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    feeds = {"x": random(2, 288, 13, 131)}
    taps = random(35, 288, 3, 3)
    taps[:, 256:] *= 3  # so their unit is another
    source = model(nodes, feeds, "y", {"taps": taps, "bias": random(35)})
    library, models = on_every_set(source, WITH_MATRIX_UNIT, precision="bf16")
    layers = ingot.inspect(library)["models"][0]["layers"]
    assert [layer["arithmetic"] for layer in layers if layer["kernel"].endswith(".pooled")] == ["int16/bfloat16"]
    for loaded in models:
        assert_same(loaded.run(feeds), reference(source, feeds), BFLOAT_ERROR)


def test_attention_of_sizes_that_fill_no_tile():
    inputs = [value("q", [1, 2, "queries", 70]), value("k", [1, 2, "keys", 70]), value("v", [1, 2, "keys", 37])]
    source = model([node("Attention", "q k v", "y")], inputs, "y", opset=23)
    library, models = on_every_set(source, WITH_MATRIX_UNIT, precision="bf16")
    for queries, keys in (24, 1), (41, 33), (59, 96), (600, 215):
        feeds = {"q": random(1, 2, queries, 70), "k": random(1, 2, keys, 70, seed=1), "v": random(1, 2, keys, 37)}
        feeds["v"][0, 1, -1, 36] = np.nan
        for loaded in models:
            got = loaded.run(feeds)
            assert_same(got, reference(source, feeds), BFLOAT_ERROR)
            assert not np.array_equal(without_tiles(library, loaded).run(feeds)[0], got[0], True)


def test_windows_and_attention_before_a_suppression_keep_their_digits():
    nodes = [
        node("Conv", "x taps", "features", pads=[1] * 4),
        node("Transpose", "features", "pixels", perm=[0, 2, 3, 1]),
        node("Reshape", "pixels heads", "tokens"),
        node("Attention", "tokens tokens tokens", "mixed"),
        node("Reshape", "mixed classes", "scores"),
        node("NonMaxSuppression", "boxes scores most", "kept"),
        node("Conv", "x other", "aside", pads=[1] * 4),
    ]
    feeds = {"x": random(1, 64, 16, 16), "boxes": random(1, 256, 4)}
    constants = {"taps": random(64, 64, 3, 3), "other": random(64, 64, 3, 3, seed=1), "most": np.int64([3])}
    constants |= {"heads": np.int64([1, 1, 256, 64]), "classes": np.int64([1, 64, 256])}
    library, _ = on_every_set(model(named(nodes), feeds, "kept aside", constants, opset=23), [], precision="bf16")
    found = arithmetic_of(library)
    assert [found[name] for name in ("features", "mixed", "aside")] == ["int16", "int16", "int16/bfloat16"]


def test_bytes_are_read_where_they_lie_and_no_further():
    """The lines of an image give evenly spaced rows, with gaps that are small or too large."""
    rng = np.random.default_rng(0)
    nodes = [node("Transpose", "x", "planes", perm=[0, 3, 1, 2])]
    windows = [(1, 1, 0), (1, 2, 0), (3, 1, 0), (3, 1, 1), (3, 2, 1)]
    constants = {"zero": np.uint8(77)}
    for n, (taps, stride, pad) in enumerate(windows):
        constants[f"w{n}"] = rng.integers(-128, 128, (83, 64, taps, taps), np.int8)
        nodes.append(node("ConvInteger", f"planes w{n} zero", f"y{n}", strides=[stride] * 2, pads=[pad] * 4))
    source = model(nodes, [value("x", ["n", "h", "w", 64], np.uint8)], "y0 y1 y2 y3 y4", constants)
    library, models = on_every_set(source, WITH_MATRIX_UNIT)
    for size in (1, 3, 5), (1, 3, 19), (1, 7, 7), (2, 14, 14), (1, 9, 37), (1, 3, 301), (1, 61, 59):
        feeds = {"x": rng.integers(0, 256, (*size, 64), np.uint8)}
        for loaded in models:
            assert loaded.matrix_unit
            wanted = without_tiles(library, loaded).run(feeds)
            assert_same(ingot.load(library, threads=5, instruction_set=loaded.instruction_set).run(feeds), wanted, 0)
            for at_end in False, True:
                assert_same(loaded.run(guarded(feeds, at_end)), wanted, 0)


def test_runs_of_odd_lengths_pass_the_sanitizers():
    nodes = [
        node("ConvInteger", "codes whole", "bytes", pads=[1] * 4),
        node("Conv", "x wide", "strided", pads=[1] * 4, strides=[2, 2]),
        node("Conv", "strided taps", "y", pads=[1] * 4),
    ]
    rng = np.random.default_rng(0)
    feeds = {"codes": rng.integers(0, 256, (1, 5, 9, 11), np.uint8), "x": random(1, 9, 45, 47)}
    constants = {"whole": rng.integers(-128, 128, (20, 5, 3, 3), np.int8)}
    source = model(nodes, feeds, "bytes y", constants | {"wide": random(40, 9, 3, 3), "taps": random(50, 40, 3, 3)})
    library = build(source, cpu="avx2x16", precision="bf16", sanitize="address")
    wanted = reference(source, feeds)
    assert_same(hosts.ADDRESS_SANITIZER.infer(library, list(feeds.values()), wanted)[0], wanted, BFLOAT_ERROR)
