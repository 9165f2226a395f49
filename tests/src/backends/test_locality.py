"""Rounding aside, a result depends only on the inputs that its formula reads."""

import itertools

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, kernels, load, model, node, random, reference, value, whole
from instruction_sets import on_every_set


def convolved(x, weights, dilation=1):
    """3 x 3 in float64, keeping the size. No weight meets the padding."""
    height, width = x.shape[2:]
    sums = np.zeros((len(x), len(weights), height + 2 * dilation, width + 2 * dilation))
    with np.errstate(invalid="ignore"):
        for i, j in itertools.product(range(3), repeat=2):
            window = sums[..., (2 - i) * dilation :, (2 - j) * dilation :][..., :height, :width]
            window += np.einsum("nchw,fc->nfhw", x.astype(np.float64), weights[..., i, j].astype(np.float64))
    return sums[..., dilation:-dilation, dilation:-dilation]


def assert_convolved(got, x, weights, dilation=1):
    """Each result may be off by a small share of its own terms, so that one without any must be zero."""
    wanted, terms = convolved(x, weights, dilation), convolved(np.abs(x), np.abs(weights), dilation)
    finite = np.isfinite(wanted)
    np.testing.assert_array_equal(got[~finite], wanted[~finite])
    assert (np.abs(got[finite] - wanted[finite]) <= 3e-5 * terms[finite]).all()


def hard_pictures(channels, side):
    for odd in (np.nan, np.inf, -np.inf, 1e10, -9999, 1e30):
        x = random(1, channels, side, side)
        for number, (row, column) in enumerate([(0, 0), (5, 6), (side - 1, 3), (side // 2, side - 2)]):
            x[0, 7 * number % channels, row, column] = odd
        yield x
    for loud, quiet in [(1, 0), (1, 1e-6), (1e-25, 0), (1e25, 1), (0, 0)]:
        x = random(1, channels, side, side)
        gain = np.full((side, side), loud, np.float32)
        gain[3:6, 1:4] = gain[-2:, -2:] = gain[side // 2 :, 4:-3] = quiet
        yield x * gain


@pytest.mark.parametrize(("channels", "filters", "side", "tile"), [(19, 40, 47, 6), (100, 70, 15, 4), (256, 128, 9, 2)])
def test_winograd_keeps_odd_pixels_in_their_windows(channels, filters, side, tile):
    weights = random(filters, channels, 3, 3)
    nodes = [node("Conv", "x w", "y", pads=[1] * 4)]
    library, models = on_every_set(model(nodes, [value("x", [1, channels, side, side])], "y", {"w": weights}))
    assert f"conv.winograd{tile}x{tile}" in kernels(library)
    for x, loaded in itertools.product(hard_pictures(channels, side), models):
        assert_convolved(loaded.run({"x": x})[0], x, weights)


def test_winograd_with_a_dilation_and_a_concatenated_input():
    weights = random(32, 37, 3, 3)
    nodes = [node("Concat", "a b", "x", axis=1), node("Conv", "x w", "y", pads=[2] * 4, dilations=[2, 2])]
    inputs = [value("a", [1, 13, "h", "w"]), value("b", [1, 24, "h", "w"])]
    library = build(model(nodes, inputs, "y", {"w": weights}))
    assert any("winograd" in kernel for kernel in kernels(library))
    for x in hard_pictures(37, 27):
        assert_convolved(ingot.load(library).run({"a": x[:, :13], "b": x[:, 13:]})[0], x, weights, 2)


def test_loud_channel_with_small_weights_hides_no_outlier():
    x, weights = random(1, 16, 32, 32), random(16, 16, 3, 3)
    x[:, 3] *= 1e6
    weights[:, 3] /= 1e6
    x[0, 5, 10, 10] = 1e6
    library = build(model([node("Conv", "x w", "y", pads=[1] * 4)], {"x": x}, "y", {"w": weights}))
    assert any("winograd" in kernel for kernel in kernels(library))
    assert_convolved(ingot.load(library).run({"x": x})[0], x, weights)


def with_one_filter(weights):
    return np.concatenate([random(15, 16, 3, 3), np.broadcast_to(np.float32(weights), (1, 16, 3, 3))])


@pytest.mark.parametrize(
    "weights",
    [
        1000 * whole(16, 16, 3, 3) + 1,
        with_one_filter(np.outer([1, 2, 1], [1, 2, 1]) / 16),
        with_one_filter(np.float32(np.arange(16) == 3).reshape(16, 1, 1) * random(3, 3)),
    ],
    ids=["whole", "binomial", "one channel"],
)
def test_weights_with_exact_sums_get_them(weights):
    x = np.float32(random(1, 16, 32, 32) > 0)
    x[:, 3, 9:20, 9:20] = 0
    (got,) = load(model([node("Conv", "x w", "y", pads=[1] * 4)], {"x": x}, "y", {"w": weights})).run({"x": x})
    np.testing.assert_array_equal(got[:, -1, 10:19, 10:19], convolved(x, weights)[:, -1, 10:19, 10:19])


def test_masked_convolution_does_not_see_the_future():
    weights = random(32, 32, 3, 3) * np.float32(np.arange(9) < 4).reshape(3, 3)
    x = random(1, 32, 30, 30)
    loaded = load(model([node("Conv", "x w", "y", pads=[1] * 4)], {"x": x}, "y", {"w": weights}))
    (before,) = loaded.run({"x": x})
    x[..., 15, 15:] += 1
    np.testing.assert_array_equal(loaded.run({"x": x})[0][..., 15, :16], before[..., 15, :16])


def test_denormal_weights_count():
    feeds = {"x": 1e30 * random(1, 16, 20, 20)}
    constants = {"w": 1e-39 * random(16, 16, 3, 3), "m": 1e-39 * random(20, 20)}
    source = model([node("Conv", "x w", "y"), node("MatMul", "x m", "z")], feeds, "y z", constants)
    assert_same(load(source).run(feeds), reference(source, feeds))


def test_infinite_weight_does_not_meet_the_padding():
    x, weights = np.abs(random(1, 16, 20, 20)), random(16, 16, 3, 3)
    weights[2, 1, 0, 0], weights[4, 0, 2, 1] = np.inf, np.nan
    (got,) = load(model([node("Conv", "x w", "y", pads=[1] * 4)], {"x": x}, "y", {"w": weights})).run({"x": x})
    assert np.isfinite(got[0, 2, 0]).all()
    assert_convolved(got, x, weights)


def test_transposed_convolutions_keep_infinities_in_their_windows():
    nodes, constants = [], {}
    for taps, stride, dilation in [(3, 2, 1), (2, 3, 1), (5, 3, 1), (3, 2, 2), (4, 3, 2), (3, 4, 6), (5, 5, 3)]:
        name = f"y{len(nodes)}"
        constants[f"{name}w"] = np.abs(whole(8, 6, taps, 3)) + 1
        window = {"strides": [stride, 2], "dilations": [dilation, 1], "pads": [1, 0, 0, 2], "output_padding": [1, 1]}
        nodes.append(node("ConvTranspose", ["x", f"{name}w"], name, group=2, **window))
    source = model(nodes, [value("x", [2, 8, "h", 6])], " ".join(one.output[0] for one in nodes), constants)
    library = build(source)
    assert not any(kernel.startswith("reduce") for kernel in kernels(library))
    for height in (1, 7):
        x = whole(2, 8, height, 6)
        x[0, 0, height // 2, 2], x[1, 7, 0, 5] = np.inf, np.nan
        assert_same(ingot.load(library).run({"x": x}), reference(source, {"x": x}), 0)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resizing_reads_no_pixel_outside_its_filter(mode):
    nodes = [node("Resize", ["x", "", "", "size"], "y", mode=mode)]
    nodes.append(node("Resize", ["x", "", "scales"], "z", mode=mode, antialias=1))
    inputs = [value("x", [1, 2, "h", "w"]), value("size", [4], np.int64)]
    source = model(nodes, inputs, "y z", {"scales": np.float32([1, 1, 0.42, 0.77])})
    x = random(1, 2, 24, 26)
    x[0, 0, 11, 12], x[0, 1, 3, 20] = np.nan, np.inf
    feeds = {"x": x, "size": np.array(x.shape)}
    same, smaller = load(source).run(feeds)
    np.testing.assert_array_equal(same, x)
    assert np.isfinite(smaller[np.isfinite(reference(source, feeds)[1])]).all()


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("hiding", ["bool", "float", "causal", "length"])
def test_attention_does_not_read_what_its_mask_hides(hiding, optimize):
    feeds = {name: random(1, 2, 130, 16, seed=ord(name)) for name in "qkv"}
    visible = np.broadcast_to(np.arange(130) < 50, (130, 130))
    masks = {"bool": visible, "float": np.where(visible, 0, -np.inf).astype(np.float32), "length": np.array([50])}
    feeds |= {"mask": masks[hiding]} if hiding in masks else {}
    operands = ["q", "k", "v", "", "", "", "mask"] if hiding == "length" else list(feeds)
    source = model([node("Attention", operands, "y", is_causal=int(hiding == "causal"))], feeds, "y", opset=24)
    library = build(source, optimize=optimize)
    assert ("attention.blockwise" in kernels(library)) == optimize
    (wanted,) = reference(source, feeds)
    feeds["k"][:, :, 50::2], feeds["v"][:, :, 51::2], feeds["v"][:, :, 50] = np.nan, np.inf, np.nan
    (got,) = ingot.load(library).run(feeds)
    rows = 50 if hiding == "causal" else 130
    assert_same([got[:, :, :rows]], [wanted[:, :, :rows]])
    assert np.isnan(got[:, :, rows:]).all()


def test_attention_keeps_tiny_weights_and_huge_values():
    nodes = [node("MatMul", "q k", "products"), node("Add", "products bias", "scores")]
    nodes += [node("Softmax", "scores", "weights"), node("MatMul", "weights v", "y")]
    feeds = {"q": np.zeros((32, 4), np.float32), "k": random(4, 200), "v": np.zeros((200, 3), np.float32)}
    feeds["bias"] = np.where(np.arange(200) == 150, -85, 0).astype(np.float32)
    feeds["v"][150, 0] = 1e25
    library = build(model(nodes, feeds, "y"))
    assert "attention.blockwise" in kernels(library)
    for level in (1, 1e38):
        feeds["v"][:, 1] = level
        wanted = np.broadcast_to([1e25 * np.exp(-85) / 199, level, 0], (32, 3))
        np.testing.assert_allclose(ingot.load(library).run(feeds)[0], wanted, rtol=1e-4)
