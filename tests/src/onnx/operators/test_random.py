"""The random operators: their distributions, their ranges, and how a seed's stream goes on."""

import os
import threading

import gpus
import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import build, graph, load, model, node, random, value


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


def test_without_a_seed_the_child_of_a_fork_draws_anew():
    loaded = load(model([node("RandomUniform", "", "y", shape=[4])], [], "y"), threads=1)
    loaded.run({})
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.write(writing, loaded.run({})[0].tobytes())
        os._exit(0)
    os.waitpid(child, 0)
    assert os.read(reading, 16) != loaded.run({})[0].tobytes()


def test_each_operator_moves_on_and_starts_again_in_a_new_instance_on_any_threads():
    nodes = [
        *(node(op, "x", op, seed=7.0) for op in ("RandomUniformLike", "RandomNormalLike", "Bernoulli")),
        *(node(op, "", op, seed=7.0, shape=[50_000]) for op in ("RandomUniform", "RandomNormal")),
        node("Multinomial", "x", "Multinomial", seed=7.0, sample_size=8),
        node("Dropout", "x half training", "Dropout", seed=7),
    ]
    feeds = {"x": np.full((500, 100), 0.5, np.float32)}
    constants = {"half": np.float32(0.5), "training": np.array(True)}
    library = build(model(nodes, feeds, " ".join(each.output[0] for each in nodes), constants))
    instances = [ingot.load(library, threads=threads) for threads in (1, 3)]
    first, second = ([[y.tobytes() for y in loaded.run(feeds)] for _ in range(3)] for loaded in instances)
    assert first == second
    assert [len(set(draws)) for draws in zip(*first, strict=True)] == [3] * len(nodes)
    assert first[2][0] == first[2][3], "each node has a stream of its own"


def sampler():
    """Each iteration gives four numbers, through two layers that a device takes. A bad `row` then fails the run."""
    steps = [
        node("RandomUniform", "", "noise", shape=[1, 4], seed=7.0),
        node("MatMul", "noise wide", "a"),
        node("MatMul", "a square", "b"),
        node("MatMul", "b narrow", "out"),
        node("Identity", "go", "on"),
    ]
    body = graph(steps, [value("i", [], np.int64), value("go", [], bool)], "on out")
    nodes = [node("Loop", ["count", ""], "y", body=body), node("Gather", "y row", "chosen")]
    shapes = {"wide": (4, 256), "square": (256, 256), "narrow": (256, 4)}
    constants = {name: np.eye(*shape, dtype=np.float32) for name, shape in shapes.items()}
    return model(nodes, [value("count", [], np.int64), value("row", [], np.int64)], "y chosen", constants)


def steps(count, row=0):
    return {"count": np.array(count), "row": np.array(row)}


STREAM = np.random.RandomState(7).uniform(size=(5, 1, 4)).astype(np.float32)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_stream_goes_on_through_iterations_and_runs_but_not_through_a_failure(optimize):
    loaded, event = load(sampler(), optimize=optimize), threading.Event()
    np.testing.assert_array_equal(loaded.run(steps(3))[0], STREAM[:3])
    with pytest.raises(ingot.Error, match="out of range"):
        loaded.run(steps(2, row=9))
    threading.Timer(0.02, event.set).start()
    with pytest.raises(ingot.Error, match="cancelled"):
        loaded.run(steps(10**9), cancel=event)
    loaded.trim()
    np.testing.assert_array_equal(loaded.run(steps(2))[0], STREAM[3:])


def test_a_device_and_its_replayed_graphs_get_the_same_stream():
    library = build(sampler(), device="cuda,opencl")
    assert ingot.inspect(library)["models"][0]["gpu"]["replays"] > 0
    for device in "cuda:0", "opencl:0":
        first, second = gpus.run_on_stand_in(library, steps(3), steps(2), device=device)
        np.testing.assert_array_equal(np.concatenate([first[0], second[0]]), STREAM)


def test_a_uniform_number_lies_in_its_range_and_reaches_both_ends():
    """Each range has few values of its type, so rounding would often leave it."""
    cases = [  # the type, low, high, and the least and the greatest value
        (np.float16, 0, 1, None, 1 - 2**-11),
        (np.float16, -1.0037, -0.9991, -1 - 3 * 2**-10, -1 + 2**-11),
        (np.float16, 65000, 1e5, 65024, 65504),
        (np.float16, -(2**-22), 0, -(2**-22), -(2**-24)),
        (ml_dtypes.bfloat16, 0.99, 2, 1 - 2**-7, 2 - 2**-7),
        (np.float32, 2**24, 2**24 + 8, 2**24, 2**24 + 6),
        (np.float32, -(2**24) - 4, -(2**24), -(2**24) - 4, -(2**24) - 2),
        (np.float32, 5, 5, 5, 5),
        (np.float32, -3e38, 3e38, None, None),
        (np.float64, -2, 3, None, None),
    ]
    codes = [onnx.helper.np_dtype_to_tensor_dtype(np.dtype(case[0])) for case in cases]
    nodes = [
        node("RandomUniform", "", f"y{index}", shape=[100_000], seed=1.0, dtype=code, low=float(low), high=float(high))
        for index, (code, (_, low, high, _, _)) in enumerate(zip(codes, cases, strict=True))
    ]
    outputs = load(model(nodes, [], " ".join(each.output[0] for each in nodes), opset=22)).run({})
    for y, (dtype, low, high, least, greatest) in zip(outputs, cases, strict=True):
        assert y.dtype == dtype
        found = float(y.min()), float(y.max())
        assert low <= found[0] <= found[1] < high or low == high
        assert found == (least or found[0], greatest or found[1])
