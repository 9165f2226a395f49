"""Ingot's own kernels make no denormals that would slow the next one down."""

import numpy as np
import pytest
from graphs import assert_same, load, model, node, random, reference

TINY = np.finfo(np.float32).tiny


def has_denormals(array):
    return ((array != 0) & (np.abs(array) < np.finfo(array.dtype).tiny)).any()


@pytest.mark.parametrize(("axis", "dtype", "spread"), [(1, np.float32, 20), (0, np.float32, 20), (1, np.float64, 200)])
def test_softmax_rounds_them_to_zero_and_keeps_all_else(axis, dtype, spread):
    x = np.round(random(100, 101) * spread * 8).astype(dtype) / 8
    x[:30, :30] = x.max()  # so that the division makes some too
    (got,) = load(model([node("Softmax", "x", "y", axis=axis)], {"x": x}, "y")).run({"x": x})
    powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    wanted = (powers / powers.sum(axis, keepdims=True)).astype(dtype)
    assert has_denormals(wanted)
    assert not has_denormals(got)
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=np.finfo(dtype).tiny * 1.001)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_states_fade_to_zero_in_silence(op, gates):
    constants = {"w": random(1, gates * 24, 4), "r": random(1, gates * 24, 24) / 20}
    feeds = {"x": np.concatenate([random(3, 1, 4), np.zeros((600, 1, 4), np.float32)])}
    source = model([node(op, "x w r", "y h", hidden_size=24)], feeds, "y h", constants)
    y, last = load(source).run(feeds)
    assert_same([y], reference(source, feeds)[:1])
    assert not has_denormals(y)
    assert np.abs(y[y != 0]).min() < 4 * TINY
    assert not last.any()
