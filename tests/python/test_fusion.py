import numpy as np
import pytest
from graphs import check, model, node, random, value


@pytest.mark.parametrize("optimize", [True, False])
def test_diamond_with_broadcast_at_several_sizes(optimize):
    nodes = [node("Add", "x bias", "t"), node("Sigmoid", "t", "s"), node("Tanh", "t", "u"), node("Mul", "s u", "y")]
    source = model(nodes, [value("x", ["n", "m", 37])], "y", {"bias": random(37)})
    check(source, *({"x": random(n, m, 37)} for n, m in [(1, 1), (0, 3), (40, 50)]), optimize=optimize)


def test_sizes_that_broadcast_only_at_run_time():
    source = model([node("Sub", "a b", "y")], [value("a", [None, None]), value("b", [None, None])], "y")
    shapes = [((3, 1), (1, 21)), ((3, 21), (3, 21)), ((1, 1), (2, 40)), ((0, 1), (1, 5))]
    check(source, *({"a": random(*a), "b": random(*b, seed=1)} for a, b in shapes))


def test_product_with_epilogue():
    nodes = [node("Gemm", "x w b", "t", transB=1), node("Relu", "t", "y")]
    check(model(nodes, [value("x", ["n", 50])], "y", {"w": random(70, 50), "b": random(70)}), {"x": random(33, 50)})


def test_functions_keep_infinities_and_nan():
    special = [0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 100, -100, 1, -1]
    feeds = {"x": np.concatenate([np.array(special, np.float32), np.linspace(-9, 9, 5000, dtype=np.float32)])}
    names = ["Exp", "Log", "Erf", "Tanh", "Sigmoid", "Sqrt", "Abs"]
    check(
        model([node(name, "x", name) for name in names], feeds, " ".join(names)), feeds, tolerance=1e-6, cpu="portable"
    )
