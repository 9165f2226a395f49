"""Ranks and lengths that the file leaves open or that follow the data, and sizes that only share a name."""

import itertools

import gpus
import ingot
import numpy as np
import onnx
import pytest
from commands import ROOT, command, refusal
from graphs import assert_same, build, check, graph, kernels, load, model, node, random, value, whole
from test_control_flow import NUMBERS, branch, loop, squeeze_if_possible
from windows import run

F, INT = np.float32, np.int64


def shapes(name, *all_shapes):
    return [{name: random(*shape) if shape else np.array(2, F)} for shape in all_shapes]


def test_squeeze_without_axes_follows_every_dynamic_size():
    nodes = [
        node("Squeeze", "x", "y"),
        node("Shape", "y", "shape"),
        node("Sub", "y row", "moved"),
        node("Transpose", "moved", "turned"),
        node("Reshape", "turned flat", "listed"),
    ]
    source = model(nodes, [value("x", ["a", 1, "b", "c"])], "y shape turned listed", {"flat": INT([-1]), "row": F([3])})
    sizes = [*itertools.product([1, 2], [1], [1, 3], [1, 4]), (0, 1, 1, 4)]
    loaded = ingot.load(check(source, *shapes("x", *sizes)))
    assert [port.shape for port in loaded.outputs] == [None, (None,), None, (None,)]


def test_squeezed_head_costs_no_branch_and_no_copy():
    nodes = [node("MatMul", "x w", "score"), node("Squeeze", "score", "s"), node("Sigmoid", "s", "y")]
    source = model(nodes, [value("x", ["batch", 8])], "y", {"w": random(8, 1)})
    assert len(kernels(check(source, *shapes("x", (1, 8), (5, 8), (0, 8))))) <= 2


def test_layers_after_a_squeeze_are_compiled_once():
    nodes = [node("Squeeze", "x", "s"), node("MatMul", "s w", "t"), node("Relu", "t", "y")]
    source = model(nodes, [value("x", ["batch", 32, 1, 1])], "y", {"w": random(32, 16)})
    assert len(kernels(check(source, *shapes("x", (1, 32, 1, 1), (3, 32, 1, 1))))) == 1


def test_reductions_take_what_a_squeeze_leaves_of_one_element():
    nodes = [
        node("Squeeze", "x", "s"),
        node("ReduceL2", "s axis0", "norm", keepdims=0),
        node("ArgMax", "s", "best", axis=-1),
    ]
    check(model(nodes, [value("x", ["n", 1])], "norm best", NUMBERS), *shapes("x", (1, 1), (4, 1)))


def test_gemm_takes_what_a_squeeze_leaves_of_one_row():
    nodes = [node("Squeeze", "x", "s"), node("Gemm", "s w", "y", transB=1)]
    source = model(nodes, [value("x", ["batch", 32, 1, 1])], "y", {"w": random(16, 32)})
    assert len(kernels(check(source, *shapes("x", (1, 32, 1, 1), (3, 32, 1, 1))))) == 1


def test_output_of_open_rank_in_the_callers_memory():
    loaded = load(model([node("Squeeze", "x", "s"), node("Neg", "s", "y")], [value("x", ["n", 2])], "y"))
    for x in random(1, 2), random(3, 2):
        mine = np.empty(x.squeeze().shape, F)
        loaded.run({"x": x}, out=[mine])
        assert_same([mine], [-x.squeeze()])
    with pytest.raises(ingot.Error, match=r"output 'y' must have 1 axes, shape \[2\]"):
        loaded.run({"x": random(1, 2)}, out=[np.empty((1, 2), F)])


def test_branches_that_differ_in_rank_reach_the_outputs():
    nodes = [
        *squeeze_if_possible("x", "y"),
        branch("p", "z", [node("ReduceSum", "y", "total", keepdims=0)], [node("Unsqueeze", "y axis0", "more")]),
    ]
    source = model(nodes, [value("p", [], bool), value("x", [2, "frames", 4])], "y z", NUMBERS)
    check(source, *({"p": np.array(p), "x": whole(2, frames, 4)} for p in (True, False) for frames in (1, 3)))


def test_more_combinations_of_ranks_than_are_kept_apart():
    names = [f"x{k}" for k in range(7)]
    nodes = [step for name in names for step in squeeze_if_possible(name, f"s{name}")]
    nodes.append(node("Sum", [f"s{name}" for name in names], "y"))
    source = model(nodes, [value(name, [2, None, 2]) for name in names], "y", NUMBERS)
    feeds = [{name: whole(2, 1 + (bits >> k & 1), 2) for k, name in enumerate(names)} for bits in (0, 1, 42, 127)]
    check(source, *feeds)


@pytest.mark.parametrize("optimize", [True, False])
def test_carried_values_change_their_rank(optimize):
    steps = [
        node("Gather", "x i", "item"),
        node("Add", "total item", "next"),
        node("Unsqueeze", "nested axis0", "deeper"),
        node("ReduceSum", "shrinking", "smaller", keepdims=0),
    ]
    only = loop(
        ["trips", "", "nothing", "x", "x"], "a b c", steps, "i go total nested shrinking", "go next deeper smaller"
    )
    source = model([only], [value("trips", [], INT), value("x", ["n", 2])], "a b c", NUMBERS | {"nothing": F(0)})
    feeds = [{"trips": np.array(trips), "x": whole(7, 2)} for trips in (0, 1, 2, 6, 7)]
    loaded = ingot.load(check(source, *feeds[:-1], optimize=optimize))
    with pytest.raises(ingot.Error, match="has 9 axes, but may have at most 8"):
        loaded.run(feeds[-1])


def test_loop_that_is_sure_to_run_gives_the_rank_of_its_body():
    only = loop(["two", "", "nothing"], "y", [node("Add", "total x", "next")], "i go total", "go next")
    library = check(model([only], [value("x", [3, 2])], "y", NUMBERS | {"nothing": F(0)}), {"x": whole(3, 2)})
    assert len(ingot.load(library).outputs[0].shape) == 2


def test_scan_outputs_of_open_rank():
    steps = [node("Gather", "x i", "row"), node("Squeeze", "row", "a"), *squeeze_if_possible("row", "b")]
    nodes = [loop(["two", ""], "first second", steps, "i go", "go a b")]
    source = model(nodes, [value("x", [2, "rows", "columns"])], "first second", NUMBERS)
    check(source, *shapes("x", (2, 1, 1), (2, 3, 1), (2, 1, 4), (2, 3, 4)))


def test_scan_stacks_items_of_open_rank_along_any_axis():
    body = graph([node("Squeeze", "row", "item")], [value("row", None)], "item")
    only = node("Scan", "x", "y", body=body, num_scan_inputs=1, scan_output_axes=[-1], scan_output_directions=[1])
    loaded = load(model([only], [value("x", [3, "n", 2])], "y"))
    for x in random(3, 1, 2), random(3, 4, 2):
        assert_same(loaded.run({"x": x}), [np.stack([row.squeeze() for row in x[::-1]], -1)], 0)


def test_items_of_any_rank_are_taken_out_of_a_sequence():
    items = onnx.helper.make_tensor_sequence_value_info("items", onnx.TensorProto.FLOAT, None)
    double = graph([node("Add", "item item", "twice")], [value("item", None)], [value("twice", None)])
    nodes = [
        node("SequenceAt", "items one", "second"),
        node("SequenceMap", "items", "doubled", body=double),
        node("SequenceErase", "doubled zero", "rest"),
        node("ConcatFromSequence", "rest", "joined", axis=-1),
    ]
    loaded = load(model(nodes, [items], "second joined", NUMBERS))
    for given in [random(2), random(3, 1), random(3, 2)], [random(1, 2, 3), random(4)]:
        assert_same(loaded.run({"items": given}), [given[1], 2 * np.concatenate(given[1:], -1)], 0)
    with pytest.raises(ingot.Error, match="differ in their number of axes"):
        loaded.run({"items": [random(2), random(2), random(1, 2)]})


READERS = {
    "Conv": ([node("Relu", "x", "t"), node("Conv", "t filters", "y")], (None, 3, None, None), (2, 3, 5, 4)),
    "Gemm": ([node("Gemm", "matrix x", "y")], (5, None), (5, 2)),
    "MaxPool": ([node("MaxPool", "x", "y", kernel_shape=[2])], (None, None, None), (1, 2, 5)),
    "Transpose": ([node("Transpose", "x", "y", perm=[2, 0, 1])], (None, None, None), (2, 3, 4)),
    "RNN": ([node("RNN", "x cell cell", "y", hidden_size=3)], (None, None, 3), (4, 2, 3)),
}


@pytest.mark.parametrize("reader", READERS)
def test_input_without_a_shape_has_the_rank_that_its_reader_needs(reader):
    nodes, declared, shape = READERS[reader]
    weights = {"filters": random(4, 3, 2, 2), "matrix": random(3, 5), "cell": random(1, 3, 3)}
    library = check(model(nodes, [value("x", None)], "y", weights), {"x": random(*shape)})
    assert ingot.load(library).inputs[0].shape == declared


def test_inputs_without_a_shape_take_any_rank_that_the_graph_can():
    nodes = [
        node("Mul", "a b", "product"),
        node("Cast", "product", "half", to=onnx.TensorProto.FLOAT16),
        node("MatMul", "a w", "scores"),
        node("Softmax", "scores", "shares"),
    ]
    source = model(nodes, [value("a", None), value("b", None)], "half shares", {"w": whole(3, 4)})
    pairs = [((3,), ()), ((2, 3), (4, 1, 1)), ((1, 2, 1, 2, 1, 2, 1, 3), (3,)), ((0, 3), (1,))]
    feeds = [{"a": whole(*a), "b": np.array(whole(*b))} for a, b in pairs]
    loaded = ingot.load(check(source, *feeds))
    assert [port.shape for port in loaded.inputs] == [None, None]
    with pytest.raises(ingot.Error, match="'b' has 9 axes, but may have at most 8"):
        loaded.run({"a": whole(3), "b": whole(*[1] * 9)})
    with pytest.raises(ingot.Error, match="scalar"):
        loaded.run({"a": np.array(1, F), "b": whole(3)})


def open_at_both_ends():
    nodes = [node("MatMul", "x w", "scores"), node("Squeeze", "scores", "y")]
    return model(nodes, [value("x", None)], "y", {"w": whole(64, 32)})


def test_open_ranks_on_the_command_line(tmp_path):
    library = build(open_at_both_ends())
    np.save(tmp_path / "x.npy", whole(1, 2, 64))
    assert "y: float32 [2, 32]" in command("run", library, "-i", tmp_path / "x.npy").stdout
    assert "float32 [...]" in command("inspect", library).stdout
    assert "any number of axes; give a shape with --shape" in refusal("bench", library)


def test_open_ranks_in_c_and_cpp(tmp_path):
    flags = ("-std=c++17", "-Wall", "-Werror", f"-I{ROOT / 'include'}")
    run("g++", *flags, ROOT / "tests/programs/open_ranks.cpp", "-o", tmp_path / "program")
    assert run(tmp_path / "program", build(open_at_both_ends())).stdout == "-1 -1; 1: 32; 2: 3 32; 1: 32; "


def test_open_ranks_on_a_gpu():
    library = build(open_at_both_ends(), device="cuda")
    feeds = [{"x": whole(*shape)} for shape in [(64,), (1, 3, 1, 64)]]
    for got, given in zip(gpus.run_on_stand_in(library, *feeds), feeds, strict=True):
        assert_same(got, [(given["x"] @ whole(64, 32)).squeeze()])


def test_input_that_no_rank_suits():
    source = model([node("Conv", "x w", "y", group=3)], [value("x", None)], "y", {"w": random(4, 1, 2)})
    with pytest.raises(ingot.Error, match=r"\(Conv\).*'x' has no shape.*--shape"):
        build(source)
    with pytest.raises(ingot.Error, match="not a multiple of the 3 groups"):
        build(source, shape={"x": [1, 3, 5]})


@pytest.mark.parametrize(
    ("only", "operands"),
    [
        (node("Pad", "x a", "y"), [[[0, 1, 2, 0]]]),
        (node("Pad", ["x", "a", "", "b"], "y"), [[[1, 2], [1]], [[1, 0, 0, 2], [1, 0]]]),
        (node("Slice", "x a b", "y"), [[[1], [2]], [[0, 1], [1, 3]]]),
        (node("Tile", "x a", "y"), [[[2, 1]]]),
        (node("Split", "x a", "y z", axis=1), [[[1, 2]]]),
        (node("TopK", "x a", "y z"), [[[2]]]),
        (node("Reshape", "x a", "y"), [[[6]], [[0, 1, -1]]]),
        (node("Expand", "x a", "y"), [[[3]], [[4, 1, 1]]]),
        (node("ConstantOfShape", "a", "y"), [[[]], [[2, 0, 3]]]),
        (node("Unsqueeze", "x a", "y"), [[[0]], [[-1, 1]]]),
        (node("ReduceMax", "x a", "y", keepdims=0), [[[]], [[1]], [[1, 0]], [[0, -2]]]),
        (node("GatherND", "x a", "y"), [[[1]], [[1, 2]]]),
    ],
    ids=lambda part: getattr(part, "op_type", ""),
)
def test_size_operands_of_undeclared_length(only, operands):
    inputs = [value("x", [2, 3]), *(value(name, [None], INT) for name in "ab" if name in only.input)]
    feeds = [{"x": random(2, 3)} | dict(zip("ab", map(INT, lists), strict=False)) for lists in operands]
    loaded = ingot.load(check(model([only], inputs, " ".join(only.output)), *feeds))
    with pytest.raises(ingot.Error, match=r"must have \d+ elements|at most \d|given 3 axes"):
        loaded.run(feeds[0] | {"a": np.ones(20, INT)})


def test_resize_to_sizes_of_undeclared_length():
    loaded = load(model([node("Resize", ["x", "", "", "a"], "y")], [value("x", [2, 3]), value("a", [None], INT)], "y"))
    assert_same(loaded.run({"x": whole(2, 3), "a": INT([4, 3])}), [whole(2, 3).repeat(2, 0)], 0)


def test_one_element_stands_for_a_scalar():
    source = model([node("Mul", "x gain", "y")], [value("x", [3]), value("gain", [])], "y")
    loaded = ingot.load(check(source, {"x": random(3), "gain": F([2])}))
    with pytest.raises(ingot.Error, match="'gain' must have 0 axes"):
        loaded.run({"x": random(3), "gain": F([2, 3])})


def test_one_name_is_no_promise_that_sizes_are_equal():
    nodes = [node("Concat", "a b", "joined", axis=1), node("Add", "a c", "sum"), node("Transpose", "square", "turned")]
    inputs = [*(value(name, ["batch", "length"]) for name in "abc"), value("square", ["n", "n"])]
    source = model(nodes, inputs, "joined sum turned")
    feeds = {"a": random(2, 3), "b": random(2, 5), "c": random(1, 3), "square": random(2, 4)}
    with pytest.raises(ingot.Error, match=r"differ: 4 and 2|differ: 2 and 4"):
        ingot.load(check(source, feeds)).run(feeds | {"b": random(4, 5)})
    fixed = load(source, shape={"a": [2, 3], "b": [2, 5]}, dim={"n": 4})
    assert [port.shape for port in fixed.inputs] == [(2, 3), (2, 5), (2, "length"), (4, 4)]


def test_sizes_of_one_name_that_the_graph_ties_become_one():
    nodes = [node("Concat", "a b", "both", axis=1), node("ReduceSum", "both axis1", "sums"), node("Add", "sums a", "y")]
    source = model(nodes, [value(name, ["batch", 2, "width"]) for name in "ab"], "y", NUMBERS)
    loaded = ingot.load(check(source, {"a": whole(3, 2, 4), "b": whole(3, 2, 4, seed=1)}))
    with pytest.raises(ingot.Error, match="axis 2 of input 'b' is 5, but must equal 'width'"):
        loaded.run({"a": whole(3, 2, 4), "b": whole(3, 2, 5)})


def masked_attention(names):
    nodes = [
        node("Add", "x kinds", "tokens"),
        node("Transpose", "tokens", "keys", perm=[0, 2, 1]),
        node("MatMul", "tokens keys", "scores"),
        node("Unsqueeze", "mask axis1", "row"),
        node("Add", "scores row", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights tokens", "y"),
    ]
    inputs = [value("x", ["batch", "length", 16]), value("kinds", ["batch", "length", 16]), value("mask", names)]
    return model(nodes, inputs, "y", NUMBERS)


def test_sizes_of_one_name_that_meet_in_attention_become_one():
    feeds = {"x": random(2, 5, 16), "kinds": random(2, 5, 16, seed=1), "mask": random(2, 5)}
    library = check(masked_attention(["batch", "length"]), feeds)
    assert "attention.blockwise" in kernels(library)
    one_row = feeds | {"mask": random(1, 5)}
    with pytest.raises(ingot.Error, match="axis 0 of input 'mask' is 1, but must equal 'batch'"):
        ingot.load(library).run(one_row)
    check(masked_attention(["rows", "length"]), one_row)


def test_cache_and_mask_keep_their_own_lengths_under_one_name():
    nodes = [
        node("Concat", "past x", "all", axis=1),
        node("Transpose", "all", "keys", perm=[0, 2, 1]),
        node("MatMul", "x keys", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights all", "y"),
    ]
    inputs = [value(name, ["batch", "length", 16]) for name in ("x", "past")] + [value("mask", ["batch", 1, "length"])]
    steps = [((2, 3), (1, 0)), ((2, 1), (2, 3))]
    feeds = [
        {"x": random(*x, 16), "past": random(*past, 16), "mask": random(2, 1, x[1] + past[1])} for x, past in steps
    ]
    assert "attention.blockwise" in kernels(check(model(nodes, inputs, "y all"), *feeds))
