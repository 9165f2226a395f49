"""Masks that let attention skip blocks of keys: skipping must change no result, and no formula is stored."""

import ingot
import numpy as np
import pytest
from graphs import assert_same, build, kernels, model, node, random, reference, value
from instruction_sets import VARIANTS
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

LOWEST = np.finfo(np.float32).min
DEPTH = 5
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "two": np.int64(2), "span": np.int64(70), "columns": [1]}
CONSTANTS |= {"never": np.float32(-np.inf), "low": np.float32(-1e4), "lowest": LOWEST}
CONSTANTS |= {"free": np.float32(0), "unit": np.float32(1)}
POSITIONS = [node("Shape", "q", "q_shape"), node("Gather", "q_shape two", "m")]
POSITIONS += [node("Shape", "k", "k_shape"), node("Gather", "k_shape two", "n"), node("Sub", "n m", "past")]
POSITIONS += [node("Range", "past n one", "rows"), node("Unsqueeze", "rows columns", "i")]
POSITIONS += [node("Range", "zero n one", "j"), node("Sub", "i j", "behind"), node("LessOrEqual", "j i", "causal")]
WINDOW = [node("Abs", "behind", "far"), node("Less", "far span", "near")]
MINUS_INFINITY = helper.make_tensor("", TensorProto.FLOAT, [1], [-np.inf])

# Each makes the scores `s` from the products `qk`.
FORMULAS = {
    "choice": [node("Where", "causal qk never", "s")],
    "added window": [*WINDOW, node("Where", "near free low", "mask"), node("Add", "qk mask", "s")],
    "causal and padded": [
        node("And", "causal real", "seen"),
        node("Cast", "seen", "ones", to=TensorProto.FLOAT),
        node("Sub", "unit ones", "hidden"),
        node("Mul", "hidden lowest", "mask"),
        node("Add", "qk mask", "s"),
    ],
    "triangle": [
        node("Shape", "qk", "square", start=2),
        node("ConstantOfShape", "square", "full", value=MINUS_INFINITY),
        node("Trilu", "full one", "mask"),
        node("Add", "qk mask", "s"),
    ],
    "chunks with a slope and a cap": [
        node("Div", "i span", "own"),
        node("Div", "j span", "other"),
        node("Equal", "own other", "same"),
        node("Cast", "behind", "slope", to=TensorProto.FLOAT),
        node("Tanh", "qk", "capped"),
        node("Sub", "capped slope", "biased"),
        node("Where", "same biased lowest", "s"),
    ],
    "positions that are data": [
        node("Gather", "places rows", "own"),
        node("Unsqueeze", "own columns", "down"),
        node("Sub", "down places", "apart"),
        node("Greater", "apart span", "hidden"),
        node("Where", "hidden never qk", "s"),
    ],
}
STORED = {"floats": [node("Add", "qk bias", "s")], "bools": [node("Where", "allowed qk low", "s")]}


def spelled(scores):
    nodes = [*POSITIONS, node("Transpose", "k", "kt", perm=[0, 1, 3, 2]), node("MatMul", "q kt", "qk"), *scores]
    nodes += [node("Softmax", "s", "p"), node("MatMul", "p v", "y")]
    inputs = [value("q", [1, 2, "m", DEPTH]), *(value(name, [1, 2, "n", DEPTH]) for name in "kv")]
    inputs += [value("real", ["n"], bool), value("places", ["n"], np.int64)]
    return model(nodes, [*inputs, value("bias", ["m", "n"]), value("allowed", ["m", "n"], bool)], "y", CONSTANTS)


def operands(queries, keys):
    return {"q": random(1, 2, queries, DEPTH), **{name: random(1, 2, keys, DEPTH, seed=ord(name)) for name in "kv"}}


def feeds_for(queries, keys):
    allowed = np.abs(np.arange(keys - queries, keys)[:, None] - np.arange(keys)) < 40
    places = np.arange(keys) + np.where(np.arange(keys) > 400, 2**62, 0)
    masks = {"real": np.arange(keys) >= keys // 4, "places": places, "allowed": allowed}
    return operands(queries, keys) | masks | {"bias": np.where(allowed, random(queries, keys), LOWEST)}


def spoiled(feeds):
    """Feeds in which something behind the mask shows through it, in the second head alone."""
    changes = [("k", 3, np.nan), ("k", -2, np.inf), ("v", 3, np.inf), ("v", -2, np.nan), ("k", 3, 1e6), ("q", 7, 1e6)]
    for name, row, number in changes:
        changed = feeds[name].copy()
        changed[0, 1, row, 2] = number
        yield feeds | {name: changed}
    bias = feeds["bias"].copy()
    bias[5, -1], bias[-1, 0], bias[100] = np.nan, 50, LOWEST
    yield feeds | {"bias": bias}


@pytest.mark.parametrize("name", FORMULAS | STORED)
def test_skipping_changes_no_result(name):
    source = spelled((FORMULAS | STORED)[name])
    library = build(source)
    layers = ingot.inspect(library)["models"][0]["layers"]
    assert kernels(library)[-1] == "attention.blockwise"
    assert any(layer["result"].count("?") > 1 for layer in layers) == (name in STORED)
    loaded, evaluator = ingot.load(library, threads=2), ReferenceEvaluator(source)
    for feeds in [feeds_for(1, 300), feeds_for(50, 500), feeds_for(610, 610), *spoiled(feeds_for(339, 339))]:
        with np.errstate(all="ignore"):
            assert_same(loaded.run(feeds), evaluator.run(None, feeds), 3e-5)


class RandomScores:
    """Scores whose mask is a random formula of the positions, of vectors that are data, and of constants."""

    def __init__(self, seed):
        self.random, self.nodes = np.random.default_rng(seed), []

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(node(kind, list(inputs), f"t{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, number):
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(number)))

    def integer(self, depth):
        if depth == 0:
            return self.pick("i", "j", "behind", "behind", "places")
        kind, inner = self.pick("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Abs", "Neg"), self.integer(depth - 1)
        if kind in ("Abs", "Neg"):
            return self.op(kind, inner)
        is_plain = kind in ("Mul", "Div", "Mod") or self.pick(True, False)
        return self.op(kind, inner, self.constant(self.pick(-150, -3, 2, 110)) if is_plain else self.integer(0))

    def condition(self, depth):
        if depth > 0 and (kind := self.pick("And", "Or", "Xor", None)):
            return self.op(kind, self.condition(depth - 1), self.condition(depth - 1))
        sides = [self.integer(self.pick(0, 1, 2)), self.pick("j", self.constant(self.pick(-100, 0, 1, 200)))]
        if self.pick(True, False, False):
            sides = [self.op("Cast", side, to=TensorProto.FLOAT) for side in sides]
        return self.op(self.pick("Less", "GreaterOrEqual", "Greater", "Equal"), *sides)

    def scores(self):
        condition, low = self.condition(1), self.pick("never", "lowest")
        sides = self.pick(["qk", low], [low, "qk"])
        if self.pick(True, False):
            return self.op("Where", condition, *sides)
        return self.op("Add", "qk", self.op("Where", condition, *(side.replace("qk", "free") for side in sides)))


@pytest.mark.parametrize("seed", range(12))
def test_random_masks(seed):
    made = RandomScores(seed)
    scores = node("Identity", made.scores(), "s")
    source = spelled([*made.nodes, scores])
    feeds = feeds_for(420, 530) | {"places": np.arange(530) // 7 * 5}
    assert_same(ingot.load(build(source)).run(feeds), reference(source, feeds))


def test_neither_threads_nor_variants_change_what_is_skipped():
    source, feeds = spelled(FORMULAS["added window"]), feeds_for(700, 750)
    library = build(source, cpu=VARIANTS)
    for variant in VARIANTS:
        one, three = (ingot.load(library, threads=count, instruction_set=variant).run(feeds) for count in (1, 3))
        np.testing.assert_array_equal(one[0], three[0])
        assert_same(one, ReferenceEvaluator(source).run(None, feeds))


@pytest.mark.parametrize("optimize", [True, False])
def test_window_of_the_operator(optimize):
    attention = node("Attention", ["q", "k", "v", "mask", "", "", "valid"], "y", is_causal=1, left_window_size=100)
    inputs = [value("q", [1, 2, "m", DEPTH]), *(value(name, [1, 2, "n", DEPTH]) for name in "kv")]
    source = model([attention], [*inputs, value("mask", ["n"]), value("valid", [1], np.int64)], "y", opset=25)
    library = build(source, optimize=optimize)
    assert not optimize or not [kernel for kernel in kernels(library) if kernel.startswith("reduce")]
    loaded = ingot.load(library, threads=2)
    for queries, keys, valid in [(1, 700, 450), (3, 700, 700), (500, 600, 400), (420, 420, 420)]:
        # The queries near the gap see no key at all.
        mask = np.where((np.arange(keys) < 150) | (np.arange(keys) > 290), random(keys), -np.inf).astype(np.float32)
        feeds = operands(queries, keys) | {"mask": mask, "valid": np.array([valid])}
        with np.errstate(all="ignore"):
            wanted = ReferenceEvaluator(source).run(None, feeds)
        feeds["k"][:, :, valid:] = feeds["v"][:, :, valid:] = feeds["v"][:, :, 200] = np.nan
        assert_same(loaded.run(feeds), wanted)


def test_query_whose_products_are_minus_infinity_is_not_blind():
    feeds = {name: np.abs(array) for name, array in operands(20, 20).items()}
    feeds["q"][0, 0, 4] = -np.inf
    (got,) = ingot.load(build(model([node("Attention", "q k v", "y", is_causal=1)], feeds, "y", opset=23))).run(feeds)
    np.testing.assert_array_equal(np.isnan(got), np.isinf(feeds["q"]))
