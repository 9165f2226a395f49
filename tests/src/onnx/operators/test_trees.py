"""Tree ensembles: each way of running them, against the definition."""

import random

import forests
import ingot
import numpy as np
import onnx
import pytest
from forests import MEMBER, Branch, Leaf
from graphs import assert_same, build, check, kernels, load, model, node, value
from instruction_sets import VARIANTS

ML = "ai.onnx.ml"
EDGES = [0.0, -0.0, 1e-45, -1e-45, np.inf, -np.inf, np.nan, 3.4028234663852886e38, 0.1, 1 + 2.0**-40]


def with_trees(op, attributes, features, dtype=np.float32, opset=3, outputs="y"):
    source = model([node(op, "x", outputs, domain=ML, **attributes)], [value("x", ["n", features], dtype)], outputs)
    source.opset_import.add(domain=ML, version=opset)
    return source


def regressor(trees, features, targets=1, dtype=np.float32, thresholds=np.float64, **more):
    attributes = forests.named_attributes(trees, "target", thresholds) | {"n_targets": targets} | more
    return with_trees("TreeEnsembleRegressor", attributes, features, dtype)


def by_definition(trees, rows, targets, combine=sum):
    reached = [[forests.weights_reached(tree, row) for tree in trees] for row in rows]
    results = [
        [combine([leaf[t] for leaf in leaves if t in leaf] or [0]) for t in range(targets)] for leaves in reached
    ]
    return np.float32(results).reshape(len(rows), targets)


@pytest.mark.parametrize(
    ("dtype", "targets", "combine"),
    [(np.float32, 1, sum), (np.float32, 6, min), (np.float64, 3, max), (np.float64, 2, sum)],
)
def test_each_way_of_running_follows_the_definition(dtype, targets, combine):
    """Few rows walk, and many are sifted, but not through the large trees. A feature has more thresholds than a byte
    can count, and rows lie on and next to them. float32 cannot hold some."""
    chance = random.Random(targets)
    thresholds = EDGES * 20 + [chance.randint(-900, 900) / 8 for _ in range(1500)]

    def weigh():
        return forests.sixteenths(chance, chance.sample(range(targets), chance.randint(1, min(targets, 2))))()

    trees = [forests.grow(chance, leaves, 3, thresholds, weigh) for leaves in [1, 700, 2, 300, *[30] * 57]]
    with np.errstate(all="ignore"):
        rows = np.array([chance.choice(thresholds) for _ in range(900)], dtype).reshape(-1, 3)
        rows[::4], rows[1::4] = np.nextafter(rows[::4], dtype(np.inf)), np.nextafter(rows[1::4], dtype(-np.inf))
    wanted = by_definition(trees, rows, targets, combine)
    source = regressor(trees, 3, targets, dtype, aggregate_function=combine.__name__.upper())
    tuned, general = build(source, cpu=VARIANTS), build(source, optimize=False)
    assert "trees.packed" in kernels(tuned) and "trees.general" in kernels(general)
    for loaded in [ingot.load(general), *(ingot.load(tuned, threads=2, instruction_set=name) for name in VARIANTS)]:
        for count in 0, 1, 3, 128, 129, 300:
            np.testing.assert_array_equal(loaded.run({"x": rows[:count]})[0], wanted[:count])


def test_a_row_gets_the_same_bits_alone_and_in_a_batch():
    chance = random.Random(0)
    trees = [forests.grow(chance, leaves, 4, [0, 0.5, 1], lambda: {0: chance.random()}) for leaves in [9, 400, 20] * 20]
    run, rows = load(regressor(trees, 4)).run, np.random.default_rng(0).random((128, 4), np.float32)
    np.testing.assert_array_equal(run({"x": rows})[0], np.concatenate([run({"x": row[None]})[0] for row in rows]))


def test_sets_of_the_newest_operator_may_hold_any_numbers():
    chance, members = random.Random(1), [0.5, -3, 1e9, 33, -np.inf, 0]
    trees = [forests.grow(chance, 6, 2, members, forests.sixteenths(chance, [1]), [MEMBER]) for _ in range(9)]
    rows = np.float32([[a, b] for a in [*members, np.nan, 0.25, 33.5] for b in [*members, np.nan]])
    source = with_trees("TreeEnsemble", forests.numbered_attributes(trees) | {"n_targets": 2}, 2, opset=5)
    np.testing.assert_array_equal(load(source).run({"x": rows})[0], by_definition(trees, rows, 2))


@pytest.mark.parametrize(("transform", "scores"), [(1, [0.5, -2]), (2, [0.5, -2]), (2, [-2])])
def test_numbered_transforms_are_those_of_the_standard(transform, scores):
    """ONNX Runtime swaps the two numbers, and leaves one target as it is."""
    trees = [Branch(0, 0, [0.5], False, Leaf({target: one}), Leaf({target: 0})) for target, one in enumerate(scores)]
    attributes = forests.numbered_attributes(trees) | {"n_targets": len(scores), "post_transform": transform}
    got = load(with_trees("TreeEnsemble", attributes, 1, opset=5)).run({"x": np.float32([[0]])})
    powers = np.exp(np.float32([scores]))
    assert_same(got, [powers / (powers.sum() if transform == 1 else 1 + powers)])


def test_integer_features():
    chance = random.Random(2)
    trees = [
        forests.grow(chance, 12, 2, [-1, 0.5, 2], forests.sixteenths(chance, [0, 1, 2]), range(6)) for _ in range(4)
    ]
    attributes = forests.named_attributes(trees, "class") | {"classlabels_strings": ["a", "b", "c"]}
    source = with_trees("TreeEnsembleClassifier", attributes, 2, np.int64, outputs="label y")
    check(source, {"x": np.random.default_rng(0).integers(-2, 4, (50, 2))})


def test_two_classes_that_both_have_weights_give_the_higher_one():
    """ONNX Runtime gives 1 for both rows, which is not even a label."""
    tree = Branch(0, 0, [0.5], False, Leaf({0: 0.75, 1: 0.25}), Leaf({0: 0.25, 1: 0.75}))
    attributes = forests.named_attributes([tree], "class") | {"classlabels_int64s": [5, 7]}
    got = load(with_trees("TreeEnsembleClassifier", attributes, 1, outputs="label y")).run(
        {"x": np.float32([[0], [1]])}
    )
    assert_same(got, [np.int64([5, 7]), np.float32([[0.75, 0.25], [0.25, 0.75]])])


def test_a_tree_may_be_one_long_chain():
    count = 50_000
    steps = np.arange(count)
    attributes = {
        **dict.fromkeys(["nodes_featureids", "nodes_falseleafs"], [0] * count),
        **{"nodes_trueleafs": [1] * count, "nodes_truenodeids": steps, "nodes_falsenodeids": steps + 1},
        **{"tree_roots": [0], "n_targets": 1, "leaf_targetids": [0] * (count + 1)},
        "nodes_modes": onnx.numpy_helper.from_array(np.zeros(count, np.uint8)),
        "nodes_splits": onnx.numpy_helper.from_array(np.float32(steps)),
        "leaf_weights": onnx.numpy_helper.from_array(np.arange(count + 1, dtype=np.float32)),
    }
    attributes["nodes_falseleafs"] = [0] * (count - 1) + [1]
    (got,) = load(with_trees("TreeEnsemble", attributes, 1, opset=5)).run({"x": np.float32([[-1], [777.5], [1e9]])})
    assert got.ravel().tolist() == [0, 778, count]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "leads back to itself"),
        ({"nodes_falsenodeids": [0, 0, 0], "nodes_modes": ["BRANCH_EQ", "LEAF", "LEAF"]}, "leads back to itself"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "tree 0 has no node 9"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes with the number 1"),
        ({"nodes_featureids": [2, 0, 0]}, "read 3 features, but a row has 2"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature -1"),
        ({"nodes_featureids": [0]}, "'nodes_featureids' has 1 entries, but needs 3"),
        ({"target_ids": [0, 4]}, "weighs target 4, but there are 1"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "the mode 'BRANCH'"),
    ],
)
def test_damaged_trees_are_refused(change, message):
    with pytest.raises(ingot.Error, match=message):
        build(regressor([Branch(0, 0, [0.5], False, Leaf({0: 1}), Leaf({0: 2}))], 2, **change))
