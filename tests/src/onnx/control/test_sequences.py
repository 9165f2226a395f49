"""Sequences and optionals, inside a model and as its inputs and outputs."""

import ctypes

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import assert_same, build, graph, load, model, node, random, reference, value
from ingot import _abi

INT = np.int64


def sequence(name, shape, dtype=np.float32):
    return onnx.helper.make_value_info(name, onnx.helper.make_sequence_type_proto(value("", shape, dtype).type))


def optional(content):
    return onnx.helper.make_value_info(content.name, onnx.helper.make_optional_type_proto(content.type))


def assert_same_values(got, wanted):
    assert [type(one) for one in got] == [type(one) for one in wanted]
    for ours, theirs in zip(got, wanted, strict=True):
        if theirs is not None:
            assert_same(*((ours, theirs) if isinstance(theirs, list) else ([ours], [theirs])), tolerance=0)


def check(source, *all_feeds):
    loaded = load(source)
    for feeds in all_feeds:
        assert_same_values(loaded.run(feeds), reference(source, feeds))
    return loaded


@pytest.fixture(scope="module")
def editor():
    nodes = [
        node("SequenceInsert", "items x at", "inserted"),
        node("SequenceErase", "inserted at", "erased"),
        node("SequenceAt", "inserted at", "found"),
        node("SequenceInsert", "erased x", "longer"),
        node("SequenceErase", "inserted", "shorter"),
        node("SequenceLength", "longer", "length"),
        node("ConcatFromSequence", "longer", "joined", axis=1),
    ]
    inputs = [sequence("items", ["rows", "columns", 2]), value("x", [None, None, 2]), value("at", [], INT)]
    source = model(nodes, inputs, "inserted erased found longer shorter length joined")
    return source, load(source)


def test_editing_at_every_position(editor):
    source, loaded = editor
    for widths in [], [3], [2, 0, 5, 1]:
        for at in range(-len(widths), len(widths) + 1):
            feeds = {"items": [random(3, width, 2) for width in widths], "x": random(3, 4, 2), "at": np.array(at)}
            assert_same_values(loaded.run(feeds), reference(source, feeds))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": np.array(2)}, "position 2 is out of range for a sequence of 1 items"),
        ({"at": np.array(-(2**63))}, "out of range"),
        ({"items": [random(2, 1, 2)]}, "differ in the size of axis 0"),
        ({"items": [random(3, 1, 2), random(3, 1, 3)]}, "item 1 of input 'items' must have shape"),
        ({"items": [random(3)]}, "item 0 of input 'items' must have 3 axes"),
        ({"items": [np.zeros((3, 1, 2))]}, "must be float32"),
        ({"items": random(1, 3, 1, 2)}, "must be a list"),
        ({"items": None}, "not optional"),
    ],
)
def test_unfit_inputs_are_named(editor, change, message):
    feeds = {"items": [random(3, 1, 2)], "x": random(3, 4, 2), "at": np.array(0)}
    with pytest.raises(ingot.Error, match=message):
        editor[1].run(feeds | change)
    assert editor[1].run(feeds)[5] == 2


def test_known_length_costs_nothing():
    nodes = [
        node("SequenceConstruct", "x y", "pair"),
        node("SequenceInsert", "pair z zero", "three"),
        node("SequenceErase", "three", "two"),
        node("SequenceAt", "two last", "chosen"),
        node("Neg", "chosen", "out"),
    ]
    feeds = {"x": random(2, 3), "y": random(4), "z": random(1, 1, 1)}
    library = build(model(nodes, feeds, "out", {"zero": INT(0), "last": INT(-1)}))
    assert_same(ingot.load(library).run(feeds), [-feeds["x"]])
    assert len(ingot.inspect(library)["models"][0]["layers"]) == 1


def test_every_way_to_split_and_join():
    nodes = [
        node("SplitToSequence", "x", "steps", axis=1, keepdims=0),
        node("SplitToSequence", "x", "rows", axis=-3),
        node("SplitToSequence", "x chunk", "chunks", axis=1),
        node("SplitToSequence", "x lengths", "pieces", axis=1),
        node("ConcatFromSequence", "steps", "stacked", axis=-1, new_axis=1),
        node("ConcatFromSequence", "steps", "wide", axis=1),
        node("ConcatFromSequence", "rows", "deep", axis=2, new_axis=1),
        node("ConcatFromSequence", "chunks", "again", axis=1),
    ]
    inputs = [value("x", [2, "t", 3]), value("chunk", [], INT), value("lengths", ["k"], INT)]
    source = model(nodes, inputs, "steps rows chunks pieces stacked wide deep again")
    feeds = [
        {"x": random(2, sum(lengths), 3), "chunk": np.array(chunk), "lengths": INT(lengths)}
        for chunk, lengths in [(2, [3, 0, 4]), (9, [1]), (3, [1] * 300)]
    ]
    loaded = check(source, *feeds)
    for change, message in [
        ({"lengths": INT([3, 5])}, "does not fit"),
        ({"lengths": INT([3, 3])}, "sum of the lengths"),
        ({"chunk": np.array(0)}, "must be positive"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            loaded.run(feeds[0] | change)


def test_loop_reads_one_sequence_and_builds_another():
    steps = [
        node("SequenceAt", "parts i", "part"),
        node("Mul", "part part", "square"),
        node("SequenceInsert", "before square", "after"),
    ]
    body = graph(steps, [value("i", [], INT), value("going", [], bool), sequence("before", None)], "going after")
    mapped = graph(
        [node("Add", "item offset", "sum"), node("Shape", "item", "size")],
        [value("item", None), value("offset", None)],
        [value("sum", None), value("size", None, INT)],
    )
    nodes = [
        node("SplitToSequence", "x lengths", "parts"),
        node("SequenceEmpty", "", "empty"),
        node("Loop", ["count", "", "empty"], "squares", body=body),
        node("SequenceMap", "squares bias", "sums sizes", body=mapped),
    ]
    constants = {"lengths": INT([1, 4, 2]), "bias": random(3)}
    source = model(nodes, [value("x", [7, 3]), value("count", [], INT)], "squares sums sizes", constants)
    loaded = check(source, *({"x": random(7, 3), "count": np.array(count)} for count in (3, 1)))
    assert loaded.run({"x": random(7, 3), "count": np.array(0)}) == [[], [], []]


def test_items_of_any_rank_pass_through():
    half = ml_dtypes.bfloat16
    inputs = [sequence("items", None, half), value("x", [], half)]
    loaded = load(model([node("SequenceInsert", "items x", "y")], inputs, "y"))
    assert loaded.inputs == [
        ingot.Port("items", np.dtype(half), None, is_sequence=True),
        ingot.Port("x", np.dtype(half), ()),
    ]
    items = [random(*shape).astype(half) for shape in [(2, 3), (0,), (1,) * 8]]
    assert_same_values(loaded.run({"items": items, "x": np.array(2, half)}), [[*items, np.array(2, half)]])
    with pytest.raises(ingot.Error, match="9 axes, but may have at most 8"):
        loaded.run({"items": [np.zeros((1,) * 9, half)], "x": np.array(2, half)})


def test_optionals_in_and_out():
    present = graph([node("OptionalGetElement", "x", "t"), node("Neg", "t", "u"), node("Optional", "u", "a")], [], "a")
    absent = graph([node("Optional", "", "b", type=value("", None).type)], [], "b")
    nodes = [node("OptionalHasElement", "x", "has"), node("If", "has", "y", then_branch=present, else_branch=absent)]
    loaded = load(model(nodes, [optional(value("x", ["n", 300])), optional(sequence("items", [2]))], "has y x items"))
    assert [(port.is_optional, port.is_sequence) for port in loaded.outputs] == [
        (False, False),
        (True, False),
        (True, False),
        (True, True),
    ]
    for x, items in [(random(2, 300), None), (None, [random(2)]), (random(0, 300), []), (None, None)]:
        wanted = [np.array(x is not None), None if x is None else -x, x, items]
        assert_same_values(loaded.run({"x": x, "items": items}), wanted)


def test_content_of_an_absent_optional_is_an_error():
    loaded = load(model([node("OptionalGetElement", "x", "y")], [optional(value("x", [4]))], "y"))
    with pytest.raises(ingot.Error, match="has no content"):
        loaded.run({"x": None})


def test_sequence_in_place_of_a_tensor_is_refused():
    with pytest.raises(ingot.Error, match="must be a tensor, not a sequence"):
        build(model([node("Relu", "x", "y")], [sequence("x", [4])], "y"))


def test_plain_run_function_points_to_the_general_one():
    library = ctypes.CDLL(build(model([node("SequenceEmpty", "", "nothing")], [], "nothing")))
    instance, output, error = ctypes.c_void_p(), _abi.Tensor(), _abi.Error()
    assert library.model_create(None, ctypes.byref(instance), None) == 0
    assert library.model_run(
        instance, None, ctypes.c_size_t(0), ctypes.byref(output), ctypes.c_size_t(1), ctypes.byref(error)
    )
    library.model_destroy(instance)
    assert error.message == b"output 'nothing' is a sequence or an optional; call model_run_values"
