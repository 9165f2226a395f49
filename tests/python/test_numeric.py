"""Running totals, determinants, Fourier transforms and random numbers."""

import numpy as np
from graphs import assert_same, load, model, node, random, value


def test_long_running_totals_keep_their_digits():
    nodes = [node("CumSum", "x one", "sums"), node("LogCumSumExp", "x", "soft", axis=1)]
    loaded = load(model(nodes, [value("x", ["a", "b", "c"])], "sums soft", {"one": np.array(1)}, opset=29))
    for shape in [(1, 200_000, 1), (3, 5, 150), (2, 0, 3)]:
        x = random(*shape) + np.float32(100)
        exact = [x.astype(np.float64).cumsum(1), np.logaddexp.accumulate(x.astype(np.float64), 1)]
        assert_same(loaded.run({"x": x}), [one.astype(np.float32) for one in exact], 2e-7)


def test_determinants_of_any_order():
    loaded = load(model([node("Det", "x", "y")], [value("x", ["batch", "n", "n"])], "y"))
    swapped, singular = np.float32([[[0, 1], [1, 0]]]), np.float32([[[0, 1], [0, 2]]])
    for x in [random(3, 1, 1), random(40, 9, 9), random(2, 0, 0), random(0, 3, 3), swapped, singular]:
        assert_same(loaded.run({"x": x}), [np.linalg.det(x.astype(np.float64)).astype(np.float32)], 1e-6)


def pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def test_fourier_transforms_of_any_length():
    nodes = [
        node("DFT", "x n axis", "forward"),
        node("DFT", "x n axis", "backward", inverse=1),
        node("DFT", "x n axis", "real", inverse=1, onesided=1),
    ]
    inputs = [value("x", ["a", "b", 2], np.float64), value("n", [], np.int64), value("axis", [], np.int64)]
    loaded = load(model(nodes, inputs, "forward backward real", opset=20))
    for stored, length, axis in [(1, 1, 1), (8, 8, 0), (30, 7, 1), (50, 97, 0), (400, 400, -2), (9, 2**15, 1)]:
        x = random(*((stored, 3) if axis == 0 else (3, stored)), 2).astype(np.float64)
        signal, along = x[..., 0] + 1j * x[..., 1], min(abs(axis), 1)
        wanted = [pairs(np.fft.fft(signal, length, along)), pairs(np.fft.ifft(signal, length, along))]
        wanted.append(np.fft.irfft(signal, length, along)[..., None])
        assert_same(loaded.run({"x": x, "n": np.array(length), "axis": np.array(axis)}), wanted, 1e-13)


def test_short_time_transform_of_a_dynamic_signal():
    constants = {"step": np.array(160), "window": np.hanning(400).astype(np.float32)}
    loaded = load(model([node("STFT", "x step window", "y")], [value("x", [2, "samples", 1])], "y", constants))
    for x in [random(2, 400, 1), random(2, 1999, 1)]:
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160] * constants["window"]
        assert_same(loaded.run({"x": x}), [pairs(np.fft.rfft(frames))])


def test_random_numbers_have_their_distributions():
    count, shares = 100_000, np.float32([[0.2, 0, 0.5, 0.3]])
    nodes = [
        node("RandomUniformLike", "p", "uniform", low=-1.0, high=3.0, seed=1.0),
        node("RandomNormal", "", "normal", shape=[count], mean=2.0, scale=3.0, seed=2.0),
        node("Bernoulli", "p", "coins", seed=3.0),
        node("Log", "shares", "logits"),
        node("Multinomial", "logits", "classes", sample_size=count, seed=4.0),
    ]
    feeds = {"p": np.full(count, 0.25, np.float32), "shares": shares}
    uniform, normal, coins, classes = load(model(nodes, feeds, "uniform normal coins classes")).run(feeds)
    np.testing.assert_array_equal(uniform, np.random.RandomState(1).uniform(-1, 3, count).astype(np.float32))
    np.testing.assert_allclose(np.quantile(normal, [0.0228, 0.1587, 0.5, 0.8413, 0.9772]), [-4, -1, 2, 5, 8], atol=0.1)
    np.testing.assert_allclose(np.bincount(coins.astype(int)) / count, [0.75, 0.25], rtol=0.03)
    np.testing.assert_allclose(np.bincount(classes[0]) / count, shares[0], rtol=0.03)


def test_without_a_seed_each_node_and_each_run_draws_anew():
    nodes = [node("RandomUniformLike", "x", name) for name in "ab"]
    feeds = {"x": random(8)}
    loaded = load(model(nodes, feeds, "a b"))
    assert len({array.tobytes() for _ in range(2) for array in loaded.run(feeds)}) == 4
