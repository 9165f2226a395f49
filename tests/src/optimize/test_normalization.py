import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, kernels, load, model, node, random, value, whole
from onnx.reference import ReferenceEvaluator


def outputs_of(nodes):
    return " ".join(name for one in nodes for name in one.output)


@pytest.mark.parametrize(("opset", "optimize"), [(11, True), (13, True), (13, False)])
def test_softmax_along_every_axis(opset, optimize):
    nodes = [node(op, "x", f"{op}{axis}", axis=axis) for op in ("Softmax", "LogSoftmax") for axis in (0, 1, -1)]
    source = model(nodes, [value("x", ["a", "b", "c"])], outputs_of(nodes), opset=opset)
    shapes = [(1, 1, 1), (2, 3, 5), (3, 4, 16), (2, 9, 77), (1, 2, 5000), (0, 2, 3)]
    check(source, *({"x": 30 * random(*shape)} for shape in shapes), optimize=optimize)


@pytest.mark.parametrize("optimize", [True, False])
def test_softmax_of_masked_rows(optimize):
    x = random(5, 21)
    x[0, 1:] = x[1, :20] = x[2] = -np.inf
    x[3, 16], x[4, 2] = np.nan, np.inf
    wanted = np.full_like(x, np.nan)
    wanted[:2] = np.isfinite(x[:2])
    (got,) = load(model([node("Softmax", "x", "y")], {"x": x}, "y"), optimize=optimize).run({"x": x})
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("optimize", [True, False])
def test_normalization_operators(optimize):
    nodes = [
        node("LayerNormalization", "x row row", "layer mean factor"),
        node("LayerNormalization", "x plane", "planes", axis=2, epsilon=0.1),
        node("RMSNormalization", "x row", "rms"),
        node("InstanceNormalization", "x scale bias", "instance"),
        node("GroupNormalization", "x scale bias", "group", num_groups=2),
        node("LpNormalization", "x", "l1", axis=1, p=1),
        node("LpNormalization", "x", "l2"),
        node("MeanVarianceNormalization", "x", "mvn"),
        node("LRN", "x", "lrn", size=3, alpha=0.5),
    ]
    constants = {"row": random(19), "plane": random(5, 19), "scale": random(6), "bias": random(6, seed=1)}
    source = model(nodes, [value("x", ["n", 6, 5, 19])], outputs_of(nodes), constants, opset=23)
    check(source, {"x": random(1, 6, 5, 19)}, {"x": random(9, 6, 5, 19) + 1}, optimize=optimize)


def test_layer_normalization_keeps_its_digits_far_from_zero():
    x = whole(3, 64) + 4096
    source = model([node("LayerNormalization", "x scale", "y")], {"x": x}, "y", {"scale": np.ones(64, np.float32)})
    wanted = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.astype(np.float64).var(-1, keepdims=True) + 1e-5)
    assert_same(load(source).run({"x": x}), [wanted.astype(np.float32)])


def test_lp_normalization_of_extreme_rows():
    feeds = {"x": np.array([[0, 0], [3e30, -4e30], [3e-30, 4e-30]], np.float32)}
    source = model([node("LpNormalization", "x", "y")], feeds, "y")
    assert_same(load(source).run(feeds), ReferenceEvaluator(source).run(None, feeds))


def test_scale_bias_and_activation_are_in_the_row_kernel():
    nodes = [node("LayerNormalization", "x scale bias", "t"), node("Relu", "t", "u"), node("Softmax", "u", "y")]
    source = model(nodes, [value("x", ["n", 40])], "y", {"scale": random(40), "bias": random(40, seed=1)})
    library = check(source, {"x": random(7, 40)}, cpu="portable")
    assert kernels(library) == ["normalize.standard_score", "normalize.softmax"]


def test_scale_of_the_wrong_length_is_refused():
    source = model([node("LayerNormalization", "x scale", "y")], [value("x", [2, 8])], "y", {"scale": random(7)})
    with pytest.raises(ingot.Error, match="size 7 of its scale or bias cannot be broadcast to 8"):
        build(source)


def spelled_out(name, centre, inverse, mean_axes="last"):
    nodes = [node("ReduceMean", ["x", mean_axes], f"{name}_m"), node("Sub", f"x {name}_m", f"{name}_d")] * centre
    terms = f"{name}_d" if centre else "x"
    nodes += [node("Mul", [terms, terms], f"{name}_s"), node("ReduceMean", f"{name}_s last", f"{name}_v")]
    nodes += [node("Add", f"eps {name}_v", f"{name}_e"), node("Sqrt", f"{name}_e", f"{name}_r")]
    if inverse:
        return [*nodes, node("Reciprocal", f"{name}_r", f"{name}_i"), node("Mul", [f"{name}_i", terms], name)]
    return [*nodes, node("Div", [terms, f"{name}_r"], name)]


def test_spelled_out_normalization_is_recognised():
    nodes = spelled_out("a", centre=False, inverse=True) + spelled_out("b", centre=True, inverse=False)
    # This one is centred along another axis, so only its second half is a normalization.
    nodes += spelled_out("c", centre=True, inverse=True, mean_axes="first")
    source = model(nodes, [value("x", ["n", "m"])], "a b c", {"last": [-1], "first": [0], "eps": np.float32(0.01)})
    chosen = kernels(check(source, {"x": random(5, 5) + 1}, {"x": random(3, 70)}))
    assert [kernel.removeprefix("normalize.") for kernel in chosen if kernel.startswith("normalize.")] == [
        "root_mean_square",
        "standard_score",
        "root_mean_square",
    ]
