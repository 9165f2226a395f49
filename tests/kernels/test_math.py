"""The accuracy of the mathematical functions, against NumPy in higher precision."""

import math

import ingot
import numpy as np
import onnx
import pytest
from graphs import build, kernels, load, model, node, value

# The operator, its definition, and the error that it may have in units of the last place.
FUNCTIONS = {
    "Exp": (np.exp, 3),
    "Expm1": (np.expm1, 4),
    "Log": (np.log, 2),
    "Log1p": (np.log1p, 4),
    "Sin": (np.sin, 4),
    "Cos": (np.cos, 4),
    "Tan": (np.tan, 6),
    "Asin": (np.arcsin, 5),
    "Acos": (np.arccos, 5),
    "Atan": (np.arctan, 3),
    "Sinh": (np.sinh, 6),
    "Cosh": (np.cosh, 6),
    "Tanh": (np.tanh, 4),
    "Asinh": (np.arcsinh, 5),
    "Acosh": (np.arccosh, 5),
    "Atanh": (np.arctanh, 5),
    "Erf": (np.vectorize(math.erf), 4),
    "Softplus": (lambda x: np.logaddexp(x, 0), 5),
}
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 2.5, 1e30, -1e30, np.inf, -np.inf, np.nan]


def arguments(dtype):
    """Every magnitude that the type has, and densely the ranges where the formulas change or overflow."""
    generator = np.random.default_rng(0)
    anything = np.frombuffer(generator.bytes(20000 * np.dtype(dtype).itemsize), dtype)
    spread = [generator.uniform(-limit, limit, 5000) for limit in (1, 4, 100, 750, 3e7)]
    near_one = 1 + np.outer([-1, 1], 0.7 ** np.arange(100)).ravel()
    parts = [SPECIAL, anything[np.isfinite(anything)], *spread, near_one, np.arange(2000) * np.pi / 2]
    return np.concatenate(parts).astype(dtype)


def assert_within(got, exact, allowed, name):
    wanted = exact.astype(got.dtype)
    ordinary = np.isfinite(wanted) & (exact != 0)
    np.testing.assert_array_equal(got[~ordinary], wanted[~ordinary], name)
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(wanted[exact == 0]), name)
    errors = np.abs(got[ordinary] - exact[ordinary]) / np.spacing(np.abs(wanted[ordinary]))
    assert errors.max() <= allowed, f"{name} is {errors.max()} units off at {exact[ordinary][errors.argmax()]}"


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("dtype", "optimize"), [(np.float32, True), (np.float32, False), (np.float64, True), (np.float64, False)]
)
def test_functions_are_accurate_over_the_whole_range(dtype, optimize):
    nodes = [node(name, "x", name) for name in FUNCTIONS]
    x = arguments(dtype)
    library = build(model(nodes, {"x": x}, " ".join(FUNCTIONS), opset=29), optimize=optimize)
    for got, (name, (definition, allowed)) in zip(ingot.load(library).run({"x": x}), FUNCTIONS.items(), strict=True):
        long_series = name == "Erf" and dtype == np.float64
        assert_within(got, definition(x.astype(np.longdouble)), 32 if long_series else allowed, name)
    in_scalars = {"map.general"} if dtype == np.float64 else set()  # such as Sin and Erf
    assert set(kernels(library)) == ({"map.vector"} | in_scalars if optimize else {"map.general"})


@pytest.mark.parametrize(("dtype", "allowed"), [(np.float32, 1), (np.float64, 32)])
def test_powers_are_accurate_and_have_the_special_cases_of_c(dtype, allowed):
    constants = {f"c{index}": dtype(number) for index, number in enumerate([0, 1, 2, 3, 0.5, -0.5, -1, 7, 0.3])}
    nodes = [node("Pow", ["x", name], f"{name}_power") for name in ["y", *constants]]
    bases = np.abs(arguments(dtype))
    limit = np.log(np.finfo(dtype).max) * 1.2
    exponents = np.random.default_rng(1).uniform(-limit, limit, bases.size) / np.log(bases)
    whole_x, whole_y = (grid.ravel() for grid in np.meshgrid(range(-9, 10), range(8)))
    x = np.concatenate([whole_x, np.repeat(SPECIAL, len(SPECIAL)), bases]).astype(dtype)
    y = np.concatenate([whole_y, np.tile(SPECIAL, len(SPECIAL)), exponents]).astype(dtype)
    feeds = {"x": x, "y": y}
    general, *simple = load(model(nodes, feeds, " ".join(one.output[0] for one in nodes), constants)).run(feeds)
    np.testing.assert_array_equal(general[: whole_x.size], whole_x**whole_y)
    assert_within(general, np.power(x.astype(np.longdouble), y), allowed, "Pow")
    for got, exponent in zip(simple, constants.values(), strict=True):
        exact = np.power(x.astype(np.longdouble), np.full_like(x, exponent))
        assert_within(got, exact, max(allowed, 2), f"Pow to {exponent}")


def test_integer_arithmetic_is_exact_and_never_traps():
    nodes = [node("Pow", "a b", "power"), node("Mod", "a b", "floored"), node("Mod", "a b", "cut", fmod=1)]
    feeds = {"a": np.array([3, -1, 2, -(2**63), -7, 7, 5]), "b": np.array([39, -3, -1, -1, 2, -2, 0])}
    power, floored, cut = load(model(nodes, feeds, "power floored cut")).run(feeds)
    assert power.tolist() == [3**39, -1, 0, 0, 49, 0, 1]
    assert floored.tolist() == [3, -1, 0, 0, 1, -1, 0]
    assert cut.tolist() == [3, -1, 0, 0, -1, 1, 0]


@pytest.mark.parametrize(("target", "suffix"), [("windows-x64", "dll"), ("linux-arm64", "so")])
def test_the_functions_link_without_a_runtime_library(target, suffix, tmp_path):
    """They use 128-bit integers, the processor's clock and masks of lanes, all of which differ between targets."""
    nodes = [node("Sin", "wide", "sine"), node("Pow", "x x", "power"), node("RandomNormalLike", "x", "noise")]
    nodes.append(node("Cast", "x", "half", to=onnx.TensorProto.FLOAT16))
    source = model(nodes, [value("wide", [3], np.float64), value("x", [5000])], "sine power noise half")
    assert ingot.compile(source, tmp_path / f"model.{suffix}", target=target).stat().st_size > 0
