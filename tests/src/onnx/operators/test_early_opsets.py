"""Operators as they were before opset 7, and the experimental ones that ONNX withdrew."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, check, load, model, node, random, reference, whole

F, INT = np.float32, np.int64


def everything(nodes, feeds, constants=None, opset=1):
    return model(nodes, feeds, " ".join(name for one in nodes for name in one.output), constants, opset)


@pytest.mark.parametrize("opset", [1, 6])
def test_broadcast_along_a_named_axis(opset):
    x, middle, last = whole(2, 3, 3), F([1, 2, 4]), whole(3, 3, seed=1)
    nodes = [node(op, "x middle", op, broadcast=1, axis=1) for op in ("Add", "Sub", "Mul", "Div", "Pow", "Less")]
    nodes += [
        node("Add", "x last", "suffix", broadcast=1),
        node("Mul", "x one", "scaled", broadcast=1, axis=2),
        node("Xor", "Less flags", "mixed", broadcast=1, axis=0),
        node("PRelu", "x middle", "leaky"),
    ]
    feeds = {"x": x, "middle": middle, "last": last, "one": F([[2]]), "flags": np.array([True, False])}
    b = middle[:, None]
    wanted = [x + b, x - b, x * b, x / b, x**b, x < b, x + last, x * 2, (x < b) ^ feeds["flags"][:, None, None]]
    assert_same(load(everything(nodes, feeds, opset=opset)).run(feeds), [*wanted, np.where(x < 0, x * b, x)])


def test_forms_of_opset_1():
    x = random(2, 2, 2, 3)
    hint = {"consumed_inputs": [0]}
    nodes = [
        node("Reshape", "x", "reshaped", shape=[0, -1], **hint),
        node("Pad", "x", "padded", paddings=[0, 0, 1, 0, 0, 0, 0, 2], value=5.0),
        node("Cast", "x", "cast", to="INT32"),
        node("Cast", "x", "numbered", to=11),
        node("Concat", "x x", "joined"),
        node("Tile", "x two three", "tiled"),
        node("Split", "x parts", "left right", axis=3),
        node("Upsample", "x", "larger", height_scale=2.0, width_scale=1.0),
        node("Clip", "x", "clipped", min=0.0, max=0.5, **hint),
        node("Sum", "x x", "twice", **hint),
        node("Dropout", "x", "kept", is_test=1, ratio=0.5),
        node("GlobalLpPool", "x", "norms", p=1.5),
        node("Gemm", "x w bias", "dense", transB=1, broadcast=1),
    ]
    constants = {"two": F(2), "three": F(3), "parts": F([1, 2]), "w": random(4, 12), "bias": random(4)}
    wanted = [
        x.reshape(2, 12),
        np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=5),
        x.astype(np.int32),
        x.astype(np.float64),
        np.concatenate([x, x], 1),
        np.tile(x, [1, 1, 1, 2]),
        *np.split(x, [1], 3),
        x.repeat(2, 2),
        x.clip(0, 0.5),
        x + x,
        x,
        (np.abs(x) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5),
        x.reshape(2, 12) @ constants["w"].T + constants["bias"],
    ]
    assert_same(load(everything(nodes, {"x": x}, constants)).run({"x": x}), wanted)


def test_layers_of_opset_6_are_those_of_opset_7():
    def layers(opset, norm, cell):
        nodes = [
            node("BatchNormalization", "x gain gain gain gain", "normed", **norm),
            node("LSTM", "x w w", "steps last", hidden_size=3, **cell),
        ]
        return everything(nodes, feeds, {"gain": F([1, 2, 3]), "w": random(1, 12, 3)}, opset)

    feeds = {"x": random(2, 3, 3)}
    got = load(layers(6, {"is_test": 1, "spatial": 1}, {"output_sequence": 1})).run(feeds)
    assert_same(got, reference(layers(7, {}, {}), feeds))


def test_file_from_before_opsets():
    source = everything([node("Relu", "x", "y", consumed_inputs=[0])], {"x": F([0, 0])})
    source.ir_version = 2
    del source.opset_import[:]
    assert_same(load(source).run({"x": F([-1, 2])}), [F([0, 2])])


def test_batch_norm_exported_while_training():
    feeds = {"x": random(4, 3, 5)}
    only = node("BatchNormalization", "x gain bias bias gain", "y mean variance saved_mean saved_variance")
    check(everything([only], feeds, {"gain": F([1, 2, 3]), "bias": random(3)}, opset=12), feeds)


def test_experimental_operators_as_onnx_runtime_runs_them():
    nodes = [
        node("Affine", "x", "affine", alpha=2.0, beta=-1.0),
        node("Scale", "x", "scaled", scale=0.25),
        node("ScaledTanh", "x", "tanh", alpha=2.0, beta=0.5),
        node("ParametricSoftplus", "x", "soft", alpha=2.0, beta=3.0),
        node("ThresholdedRelu", "x", "cut", alpha=0.5),
        node("ImageScaler", "x", "image", scale=0.5, bias=[1.0, 2.0, 3.0]),
        node("Crop", "x", "inner", border=[1, 0, 2, 1]),
        node("Crop", "x", "window", border=[2, 1, 0, 0], scale=[2, 3]),
        node("DynamicSlice", "x start end axis", "part"),
        *(
            node(
                "MeanVarianceNormalization",
                "x",
                f"norm{across}{scale}",
                across_channels=across,
                normalize_variance=scale,
            )
            for across in (0, 1)
            for scale in (0, 1)
        ),
    ]
    feeds = {"x": random(2, 3, 4, 5), "start": INT([1]), "end": INT([-1]), "axis": INT([3])}
    check(everything(nodes, feeds, opset=8), feeds)


def test_fills():
    nodes = [
        node("ConstantFill", "shape", "state", input_as_shape=1, extra_shape=[2], value=3.0, dtype=6),
        node("ConstantFill", "x", "zeros"),
        node("GivenTensorFill", "", "given", shape=[2, 1], values=[4.0, 5.0]),
    ]
    feeds = {"x": random(2, 3), "shape": INT([1, 4])}
    wanted = [np.full((1, 4, 2), 3, np.int32), np.zeros((2, 3), F), F([[4], [5]])]
    assert_same(load(everything(nodes, feeds, opset=8)).run(feeds), wanted, 0)


def test_operator_that_its_opset_does_not_have():
    only, feeds = node("Erf", "x", "y", name="early"), {"x": random(2)}
    with pytest.raises(ingot.Error, match=r"'early'.*opset 8.*opset 9 or later"):
        build(everything([only], feeds, opset=8))
    check(everything([only], feeds, opset=9), feeds)
