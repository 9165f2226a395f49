"""Maps and reductions whose lanes do not simply follow the last axis, on every instruction set."""

from itertools import product

import numpy as np
import pytest
from graphs import assert_same, check, kernels, model, node, random, value, whole
from instruction_sets import check_every_set, on_every_set


def side_by_side(cases, **options):
    """Each case is an operator, its input, its constants and its attributes. Returns the kernels."""
    nodes, feeds, constants = [], {}, {}
    for number, (op, x, operands, attributes) in enumerate(cases):
        named = {f"c{number}_{position}": operand for position, operand in enumerate(operands)}
        nodes.append(node(op, [f"x{number}", *named], f"y{number}", **attributes))
        feeds[f"x{number}"] = x
        constants |= named
    source = model(nodes, feeds, " ".join(one.output[0] for one in nodes), constants)
    return kernels(check_every_set(source, feeds, **options))


def test_short_last_axes_and_shuffles_are_interleaved():
    cases = [("Transpose", whole(count, 8209), [], {}) for count in (2, 3, 5)]
    cases += [("Transpose", whole(3, 6007) > 0, [], {}), ("Transpose", whole(3, 6007).astype(np.int8), [], {})]
    cases += [("Add", whole(2801, 3), [whole(3)], {}), ("Mul", whole(1401, 2, 3), [whole(1401, 1, 1)], {})]
    cases += [("DepthToSpace", whole(1, 3 * side**2, 37, 41), [], {"blocksize": side}) for side in (2, 3, 4)]
    assert set(side_by_side(cases, tolerance=0)) == {"map.vector"}


def test_an_axis_is_cut_where_its_index_is_divided():
    assert side_by_side([("Tile", whole(30, 21), [[3, 5]], {})], tolerance=0) == ["map.vector"]


def test_narrow_integers_are_turned_and_reduced_in_lanes():
    codes = np.random.default_rng(0).integers(0, 256, (70, 131))
    cases = [("Transpose", codes.astype(dtype), [], {}) for dtype in (np.uint8, np.int8, np.int16, np.int32)]
    for dtype, axis in product((np.uint8, np.int8), (0, 1)):
        cases += [("ArgMax", codes.astype(dtype), [], {"axis": axis}), ("ReduceMin", codes.astype(dtype), [[axis]], {})]
    assert not any(name.endswith("general") for name in side_by_side(cases))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.float32])
def test_an_extreme_is_found_in_every_lane(dtype):
    cases = []
    for length in 16, 19, 64, 131, 260:
        peaks = (np.eye(length) * 50 + np.arange(length) % 7).astype(dtype)
        cases += [("ArgMax", peaks, [], {"axis": 1}), ("ArgMin", 100 - peaks, [], {"axis": 1, "select_last_index": 1})]
        cases += [("ReduceMax", peaks, [[1]], {}), ("ReduceMin", 100 - peaks, [[1]], {})]
    assert "reduce.along_terms" in side_by_side(cases)


def test_padding_along_the_lanes_is_left_to_the_margins():
    pads = [[0, 0, 3, 0, 0, 1], [0, 2, 0, 0, 1, 16], [0, 0, 5, 0, 0, -2]]
    cases = [("Pad", whole(3, 9, 131), [each], {"mode": mode}) for each in pads for mode in ("constant", "edge")]
    cases += [("Pad", whole(2, 5, 9001), [[0, 1, 7, 0, 1, 7]], {"mode": "reflect"})]
    window = {"kernel_shape": [3, 4], "pads": [1, 2, 1, 1]}
    cases += [("MaxPool", whole(1, 3, 20, 101), [], window | {"strides": [step, step]}) for step in (1, 2)]
    cases += [("Conv", whole(2, 3, 9, 150), [whole(3, 1, 3, 11)], {"group": 3, "pads": [1, 5, 1, 5]})]
    cases += [("Conv", whole(1, 1, 3001), [whole(1, 1, 127)], {"pads": [126, 3]})]
    cases += [("Conv", whole(1, 5, 9, 150), [whole(2, 5, 3, 3)], {"dilations": [1, 4], "pads": [1, 4, 0, 2]})]
    assert set(side_by_side(cases, tolerance=0)) == {"map.vector", "reduce.across_results"}


def test_a_few_filters_over_many_planes_put_the_channels_last():
    found = side_by_side([("Conv", whole(1, 64, 9, 150), [whole(3, 64, 3, 3)], {"pads": [1] * 4})], tolerance=0)
    assert [name for name in found if not name.startswith("map")] == ["conv.thin"]


def test_margins_hold_at_any_width():
    nodes = [node("Conv", "x w", "blurred", group=3, pads=[0, 4, 0, 4]), node("Pad", "blurred pads", "y")]
    source = model(nodes, [value("x", [1, 3, "h", "w"])], "y", {"w": whole(3, 1, 1, 9), "pads": [0, 0, 0, 6] * 2})
    library = check(source, *({"x": whole(1, 3, 2, width)} for width in (1, 3, 8, 9, 13, 700)), tolerance=0)
    assert kernels(library) == ["reduce.across_results", "map.vector"]


@pytest.mark.parametrize(("op", "last", "dtype"), [*product(["ArgMax", "ArgMin"], [0, 1], ["f4"]), ("ArgMax", 0, "f8")])
def test_positions_take_ties_and_nan_as_numpy_does(op, last, dtype):
    feeds, nodes, wanted = {}, [], []
    for number, (shape, axis) in enumerate([((19, 1003), 0), ((301, 19), 1), ((9, 5003), 1), ((3, 7, 700), 1)]):
        x = feeds[f"x{number}"] = whole(*shape).astype(dtype)
        x.flat[:: x.size // 7] = np.nan
        x.flat[5 :: x.size // 5] = [np.inf, -np.inf][number % 2]
        nodes.append(node(op, f"x{number}", f"y{number}", axis=axis, keepdims=0, select_last_index=last))
        found = getattr(np, op.lower())(np.flip(x, axis) if last else x, axis)
        wanted.append(shape[axis] - 1 - found if last else found)
    library, models = on_every_set(model(nodes, feeds, " ".join(one.output[0] for one in nodes)))
    assert set(kernels(library)) == {"reduce.across_results", "reduce.along_terms"}
    for loaded in models:
        assert_same(loaded.run(feeds), wanted)


def test_every_choice_of_reduced_axes():
    choices = [[0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]]
    cases = [("ReduceSum", whole(*shape), [axes], {}) for shape in [(41, 47, 43), (5, 4999, 3)] for axes in choices]
    cases += [("ReduceMax", whole(count), [[0]], {}) for count in (65_537, 70_000)]
    cases += [("ReduceSum", whole(90, 201).astype(np.float64), [[axis]], {}) for axis in (0, 1)]
    cases += [("ReduceMin", whole(300, 301).astype(np.int32), [[axis]], {}) for axis in (0, 1)]
    side_by_side(cases, tolerance=0)


def test_a_reduction_to_few_results_has_two_stages():
    source = model([node("ReduceMean", "x axes", "y")], [value("x", ["h", "w", 24])], "y", {"axes": [0, 1]})
    assert len(kernels(check(source, *({"x": whole(h, w, 24)} for h, w in [(90, 70), (1, 1), (3, 500)])))) == 2


def test_large_windows_are_pooled_axis_by_axis():
    window = {"kernel_shape": [9, 7], "pads": [4, 3, 2, 1], "strides": [2, 1]}
    x = random(2, 3, 30, 45)
    cases = [("MaxPool", x, [], window | {"dilations": [1, 2]}), ("LpPool", x, [], window | {"p": 3})]
    cases += [("AveragePool", x, [], window | {"count_include_pad": counts, "ceil_mode": 1}) for counts in (0, 1)]
    assert sum(name.startswith("reduce") for name in side_by_side(cases)) == 2 * len(cases)


def test_softmax_over_few_classes():
    cases = [(op, random(2100, count) * 9, [], {}) for op in ("Softmax", "LogSoftmax") for count in (2, 3, 7)]
    assert not any(name.startswith("normalize") for name in side_by_side(cases))


def test_a_long_formula_of_one_number_compiles():
    """Clang puts it inside a loop over the one row, where interleaving that would take for ever."""
    nodes = [node("Gelu", f"x{number}", f"x{number + 1}") for number in range(8)]
    feeds = {"x0": np.float32([1.5])}
    check(model(nodes, feeds, "x8", opset=20), feeds)
