"""A norm divides the rounding error of its mean by the root of epsilon, so that mean must have none."""

import numpy as np
import pytest
from graphs import load, model, node, random

LEVELS = np.float32([-23.025851, 200.7, 273.15, 1e-3, 1e30, np.finfo(np.float32).min])


@pytest.mark.parametrize("optimize", [True, False])
def test_norm_of_equal_values_is_its_bias(optimize):
    nodes = [
        node("LayerNormalization", "x row row", "layer mean", epsilon=1e-12),
        node("InstanceNormalization", "x bias bias", "instance"),
        node("GroupNormalization", "x bias bias", "group", num_groups=2),
        node("MeanVarianceNormalization", "x", "mvn", axes=[1, 2, 3]),
        node("Conv", "x same", "channels_last"),
        node("InstanceNormalization", "channels_last bias bias", "across_memory"),
        node("Transpose", "x", "by_channel", perm=[1, 0, 2, 3]),
        node("BatchNormalization", "by_channel bias bias bias bias", "trained m v", training_mode=1),
    ]
    constants = {"row": random(77), "bias": random(6), "same": np.eye(6, dtype=np.float32).reshape(6, 6, 1, 1)}
    levels, bias = LEVELS.reshape(6, 1, 1, 1), constants["bias"].reshape(6, 1, 1)
    x = np.broadcast_to(levels, (6, 6, 9, 77))
    source = model(nodes, {"x": x}, "layer mean instance group mvn across_memory trained", constants, opset=21)
    results = load(source, optimize=optimize).run({"x": x})
    for got, wanted in zip(results, [constants["row"], levels, bias, bias, 0, bias, bias], strict=True):
        np.testing.assert_array_equal(got, np.broadcast_to(wanted, got.shape))


def test_equal_values_less_their_mean_are_zero_in_any_spelling():
    nodes = [node("ReduceMean", "x last", "mean"), node("Sub", "x mean", "d"), node("Abs", "d", "size")]
    nodes += [node("ReduceMean", "size last", "spread"), node("Add", "spread eps", "s"), node("Div", "d s", "y")]
    x = np.repeat(LEVELS.reshape(-1, 1), 768, axis=1)
    source = model(nodes, {"x": x}, "y", {"last": [-1], "eps": np.float32(1e-9)})
    np.testing.assert_array_equal(load(source).run({"x": x})[0], 0)


@pytest.mark.parametrize("optimize", [True, False])
def test_outlier_costs_the_rest_of_its_row_no_digits(optimize):
    x = random(4, 4096)
    x[range(4), [0, 2048, 4095, 7]] = 1e6
    source = model([node("LayerNormalization", "x scale", "y")], {"x": x}, "y", {"scale": np.ones(4096, np.float32)})
    wide = x.astype(np.float64)
    wanted = (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)
    np.testing.assert_allclose(load(source, optimize=optimize).run({"x": x})[0], wanted, rtol=2e-5)
