import numpy as np
import pytest
from graphs import check, kernels, load, model, node, random, value


def families(library):
    return [kernel.split(".")[0] for kernel in kernels(library)]


@pytest.mark.parametrize("optimize", [True, False])
def test_diamond_with_broadcast_at_several_sizes(optimize):
    nodes = [node("Add", "x bias", "t"), node("Sigmoid", "t", "s"), node("Tanh", "t", "u"), node("Mul", "s u", "y")]
    source = model(nodes, [value("x", ["n", "m", 37])], "y", {"bias": random(37)})
    library = check(source, *({"x": random(n, m, 37)} for n, m in [(1, 1), (0, 3), (40, 50)]), optimize=optimize)
    assert families(library) == ["map"] * (1 if optimize else 4)


def test_sizes_that_broadcast_only_at_run_time():
    nodes = [node("Sub", "a b", "t"), node("Abs", "t", "y")]
    source = model(nodes, [value("a", [None, None]), value("b", [None, None])], "y")
    shapes = [((3, 1), (1, 21)), ((3, 21), (3, 21)), ((1, 1), (2, 40)), ((0, 1), (1, 5))]
    assert families(check(source, *({"a": random(*a), "b": random(*b, seed=1)} for a, b in shapes))) == ["map"]


def test_product_with_epilogue():
    nodes = [node("Gemm", "x w b", "t", transB=1), node("Relu", "t", "y")]
    source = model(nodes, [value("x", ["n", 50])], "y", {"w": random(70, 50), "b": random(70)})
    assert kernels(check(source, {"x": random(33, 50)})) == ["matmul.tiled"]


def test_map_is_computed_inside_the_reduction_that_reads_it():
    nodes = [node("Exp", "x", "t"), node("ReduceSum", "t last", "s"), node("Log", "s", "y")]
    feeds = {"x": random(300, 70)}
    assert families(check(model(nodes, feeds, "y", {"last": [-1]}), feeds)) == ["reduce"]


@pytest.mark.parametrize(
    ("nodes", "outputs", "wanted"),
    [
        ([node("MatMul", "x w", "t"), node("Relu", "t", "y")], "t y", ["matmul", "map"]),
        ([node("MatMul", "x w", "t"), node("Transpose", "t", "u"), node("Add", "t u", "y")], "y", ["matmul", "map"]),
        ([node("Exp", "row", "t"), node("Add", "x t", "y")], "y", ["map", "map"]),
        ([node("Exp", "x", "t"), node("Abs", "t", "y"), node("Neg", "t", "z")], "y z", ["map"] * 3),
    ],
    ids=["an output", "read twice", "broadcast", "two users"],
)
def test_what_would_be_lost_or_computed_again_is_not_fused(nodes, outputs, wanted):
    feeds = {"x": random(96, 96), "row": random(96)}
    assert families(check(model(nodes, feeds, outputs, {"w": random(96, 96)}), feeds)) == wanted


def test_functions_keep_infinities_and_nan():
    special = [0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 100, -100, 1, -1]
    feeds = {"x": np.concatenate([np.array(special, np.float32), np.linspace(-9, 9, 5000, dtype=np.float32)])}
    names = ["Exp", "Log", "Erf", "Tanh", "Sigmoid", "Sqrt", "Abs"]
    nodes = [one for name in names for one in (node(name, "x", f"{name}0"), node("Neg", f"{name}0", name))]
    library = check(model(nodes, feeds, " ".join(names)), feeds, tolerance=1e-6, cpu="portable")
    assert kernels(library) == ["map.vector"] * len(names)


def test_mish_that_is_spelled_out_keeps_its_digits_and_its_ends():
    nodes = [node("Softplus", "x", "soft"), node("Tanh", "soft", "y")]
    x = np.float32([-np.inf, -60, -9, -1e-3, 0, 0.7, 19, 21, 1e30, np.inf, np.nan])
    got, soft = load(model(nodes, {"x": x}, "y soft")).run({"x": x})
    np.testing.assert_allclose(got, np.tanh(np.logaddexp(0, x.astype(np.float64))), rtol=1e-6)
    np.testing.assert_allclose(got, np.tanh(soft), rtol=1e-6)
