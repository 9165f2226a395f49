"""Running totals, determinants, Fourier transforms and random numbers."""

import ingot
import numpy as np
from graphs import assert_same, build, load, model, node, random, value
from instruction_sets import VARIANTS


def test_long_running_totals_keep_their_digits():
    nodes = [node("CumSum", "x one", "sums"), node("LogCumSumExp", "x", "soft", axis=1)]
    loaded = load(model(nodes, [value("x", ["a", "b", "c"])], "sums soft", {"one": np.array(1)}, opset=29))
    for shape in [(1, 200_000, 1), (3, 5, 150), (2, 3, 600), (11, 7, 1), (2, 0, 3)]:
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


def test_every_kind_of_length_in_every_variant():
    nodes = [node("DFT", "x", "both"), node("DFT", "x", "half", onesided=1)]
    library = build(model(nodes, [value("x", ["signals", "n", 1])], "both half"), cpu=VARIANTS)
    # Short ones, factors whose sum is near the limit of the passes, and primes on each side of a padded length.
    lengths = [*range(1, 70), 7 * 53, 13 * 53, 127, 131, 157, 163, 191, 193, 2 * 1009, 4096, 4099, 100_003]
    for variant in VARIANTS:
        loaded = ingot.load(library, threads=2, instruction_set=variant)
        for length in lengths:
            x = random(19 if length < 5000 else 1, length, 1)
            spectrum = pairs(np.fft.fft(x[..., 0].astype(np.float64))).astype(np.float32)
            assert_same(loaded.run({"x": x}), [spectrum, spectrum[:, : length // 2 + 1]], 2e-7)


def test_signals_that_share_a_vector_do_not_mix():
    x = random(9, 67, 2)
    loaded = load(model([node("DFT", "x", "y")], {"x": x}, "y"))
    (clean,) = loaded.run({"x": x})
    x[2, 5], x[4, 0] = np.nan, 1e30
    np.testing.assert_array_equal(np.delete(loaded.run({"x": x})[0], [2, 4], 0), np.delete(clean, [2, 4], 0))


def test_short_time_transform_of_a_dynamic_signal():
    constants = {"step": np.array(160), "window": np.hanning(400).astype(np.float32)}
    loaded = load(model([node("STFT", "x step window", "y")], [value("x", [2, "samples", 1])], "y", constants))
    for x in [random(2, 400, 1), random(2, 1999, 1)]:
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160] * constants["window"]
        assert_same(loaded.run({"x": x}), [pairs(np.fft.rfft(frames))])
