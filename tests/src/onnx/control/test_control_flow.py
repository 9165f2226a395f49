"""If, Loop, Scan and the model's own functions."""

import itertools

import ingot
import numpy as np
import onnx
import pytest
from graphs import assert_same, build, check, graph, kernels, load, model, node, random, value, whole

INT = np.int64
NUMBERS = {"zero": INT(0), "one": INT(1), "two": INT(2), "axis0": INT([0]), "axis1": INT([1])}


def branch(flag, outputs, then, otherwise):
    """Each branch is a list of nodes, and gives the outputs of its last one."""
    then, otherwise = (graph(nodes, [], " ".join(nodes[-1].output)) for nodes in (then, otherwise))
    return node("If", [flag], outputs, then_branch=then, else_branch=otherwise)


def loop(inputs, outputs, nodes, parameters, results):
    """`parameters` are the iteration, the condition and the carried values, which are floats."""
    iteration, going, *carried = parameters.split()
    declared = [value(iteration, [], INT), value(going, [], bool), *(value(name, None) for name in carried)]
    return node("Loop", inputs, outputs, body=graph(nodes, declared, results))


def squeeze_if_possible(source, result):
    """What PyTorch writes for `source.squeeze(1)`."""
    return [
        node("Shape", [source], f"{result}_size", start=1, end=2),
        node("Equal", f"{result}_size axis1", f"{result}_flag"),
        branch(
            f"{result}_flag",
            result,
            [node("Squeeze", [source, "axis1"], f"{result}_a")],
            [node("Identity", [source], f"{result}_b")],
        ),
    ]


@pytest.mark.parametrize("optimize", [True, False])
def test_nested_branches_read_outer_values_and_differ_in_size(optimize):
    inner = branch("q", "t", [node("Concat", "r r", "u", axis=0)], [node("MatMul", "r w", "u")])
    nodes = [
        node("Relu", "x", "r"),
        branch("p", "y", [inner], [node("Identity", "w", "t")]),
        node("Add", "y y", "z"),
    ]
    inputs = [value("p", [], bool), value("q", [1], bool), value("x", ["n", 5])]
    feeds = [
        {"p": np.array(p), "q": np.array([q]), "x": random(n, 5)}
        for p, q, n in itertools.product([True, False], [True, False], [3, 0, 20])
    ]
    check(model(nodes, inputs, "y z", {"w": random(5, 7)}), *feeds, optimize=optimize)


def test_constant_condition_leaves_one_branch():
    nodes = [branch("yes", "y", [node("Neg", "x", "a")], [node("MatMul", "x x", "b")])]
    feeds = {"x": random(4, 4)}
    assert len(kernels(check(model(nodes, feeds, "y", {"yes": np.array(True)}), feeds))) == 1


def test_branch_that_cannot_run_fails_only_when_taken():
    nodes = [branch("p", "y", [node("Neg", "x", "a")], [node("MatMul", "x x", "b", name="misfit")])]
    loaded = load(model(nodes, [value("p", [], bool), value("x", [2, 3])], "y"))
    with pytest.raises(ingot.Error, match=r"branch that cannot run.*'misfit'"):
        loaded.run({"p": np.array(False), "x": random(2, 3)})
    assert_same(loaded.run({"p": np.array(True), "x": random(2, 3)}), [-random(2, 3)])


def test_branches_of_different_types_are_refused():
    nodes = [branch("p", "y", [node("Identity", "x", "a")], [node("Shape", "x", "b")])]
    with pytest.raises(ingot.Error, match="float32 on one path and a tensor of int64"):
        build(model(nodes, [value("p", [], bool), value("x", [2])], "y"))


def test_ranks_that_differ_until_later_nodes_make_them_agree():
    nodes = [
        *squeeze_if_possible("x", "s"),
        node("Relu", "x", "apart"),
        node("ReduceSum", "s axis1", "sums"),
        node("Shape", "s", "shape"),
        node("Expand", "ten shape", "tens"),
        node("Add", "sums tens", "t"),
        node("Flatten", "t", "y"),
    ]
    source = model(nodes, [value("x", [2, "frames", 4])], "y apart", NUMBERS | {"ten": np.float32(10)})
    check(source, *({"x": random(2, frames, 4)} for frames in (1, 3)))


def test_rank_that_a_later_node_cannot_take_becomes_a_check():
    nodes = [*squeeze_if_possible("x", "s"), node("Gemm", "s w", "t"), node("Relu", "t", "y")]
    source = model(nodes, [value("x", ["n", "frames", 4])], "y", NUMBERS | {"w": whole(4, 3)})
    loaded = load(source)
    assert_same(loaded.run({"x": whole(5, 1, 4)}), [np.maximum(whole(5, 1, 4)[:, 0] @ whole(4, 3), 0)])
    with pytest.raises(ingot.Error, match=r"cannot run.*frames"):
        loaded.run({"x": whole(5, 2, 4)})


def test_many_changes_of_rank_in_a_row_are_joined():
    """Twelve independent conditions make 4,096 paths, but only thirteen ranks."""
    count = 12
    nodes = [
        branch(f"p{k}", f"x{k + 1}", [node("Unsqueeze", f"x{k} axis0", f"a{k}")], [node("Neg", f"x{k}", f"b{k}")])
        for k in range(count)
    ]
    nodes += [node("Shape", f"x{count}", "shape"), node("Reshape", f"x{count} flat", "y")]
    inputs = [value("x0", [3]), *(value(f"p{k}", [], bool) for k in range(count))]
    loaded = load(model(nodes, inputs, "y shape", NUMBERS | {"flat": INT([-1])}))
    for flags in [np.zeros(count, bool), np.ones(count, bool), *(random(6, count) > 0)]:
        got = loaded.run({"x0": random(3)} | {f"p{k}": flag for k, flag in enumerate(flags)})
        assert_same(got, [random(3) * (-1) ** int(count - flags.sum()), INT([1] * flags.sum() + [3])])


def test_ranks_may_differ_across_the_end_of_a_branch():
    nodes = [branch("p", "s", squeeze_if_possible("x", "t"), [node("Neg", "x", "u")]), node("Flatten", "s", "y")]
    source = model(nodes, [value("p", [], bool), value("x", [2, "frames", 4])], "y", NUMBERS)
    check(source, *({"p": np.array(p), "x": random(2, frames, 4)} for p in (True, False) for frames in (1, 3)))


@pytest.mark.parametrize("optimize", [True, False])
def test_loop_with_values_that_grow_swap_and_are_collected(optimize):
    nodes = [
        node("Concat", "grown x", "grown2", axis=1),
        node("MatMul", "a w", "product"),
        node("ReduceSum", "grown2", "total"),
        node("Less", "i stop", "again"),
    ]
    parameters, results = "i going grown a b", "again grown2 b product total a"
    only = loop("trips start x x ones", "wide a_last b_last totals all_a", nodes, parameters, results)
    inputs = [value("trips", [], INT), value("stop", [], INT), value("start", [], bool), value("x", [2, 3])]
    source = model([only], inputs, "wide a_last b_last totals all_a", {"w": whole(3, 3), "ones": whole(2, 3, seed=1)})
    fixed = {"start": np.array(True), "x": whole(2, 3)}
    feeds = [fixed | {"trips": np.array(trips), "stop": np.array(stop)} for trips, stop in [(5, 9), (9, 2), (1, 0)]]
    loaded = ingot.load(check(source, *feeds, optimize=optimize))
    for change in [{"trips": np.array(0)}, {"trips": np.array(-4)}, {"start": np.array(False)}]:
        nothing = [np.zeros((0, 1, 1), np.float32), np.zeros((0, 2, 3), np.float32)]
        assert_same(loaded.run(feeds[0] | change), [whole(2, 3), whole(2, 3), whole(2, 3, seed=1), *nothing])


def test_nested_loops_whose_inner_length_depends_on_the_outer_iteration():
    inner = loop(["count", "", "sum"], "sum2 steps", [node("Add", "s x", "s2")], "j going2 s", "going2 s2 s")
    nodes = [node("Add", "i one", "count"), inner, node("Concat", "all steps", "all2", axis=0)]
    outer = loop(["trips", "", "x", "none"], "y history", nodes, "i going sum all", "going sum2 all2")
    constants = NUMBERS | {"none": np.zeros((0, 3), np.float32)}
    source = model([outer], [value("trips", [], INT), value("x", [3])], "y history", constants)
    check(source, *({"trips": np.array(trips), "x": whole(3)} for trips in (1, 4, 60)))


def test_scan_output_whose_size_is_found_in_the_body():
    nodes = [node("Gather", "sizes i", "size"), node("Expand", "x size", "item")]
    source = model(
        [loop(["two", ""], "y", nodes, "i going", "going item")],
        [value("sizes", [2, 1], INT), value("x", [])],
        "y",
        NUMBERS,
    )
    loaded = ingot.load(check(source, {"sizes": INT([[3], [3]]), "x": np.array(7, np.float32)}))
    with pytest.raises(ingot.Error, match="scan output changes from 3 to 4"):
        loaded.run({"sizes": INT([[3], [4]]), "x": np.array(7, np.float32)})


def test_scan_along_any_axis_in_either_direction():
    nodes = [node("Mul", "a b", "t"), node("Add", "s t", "s2"), node("Neg", "s2", "u")]
    body = graph(nodes, [value(name, None) for name in "sab"], "s2 u t")
    inputs = {"scan_input_axes": [1, -1], "scan_input_directions": [0, 1]}
    outputs = {"scan_output_axes": [-1, 1], "scan_output_directions": [1, 0]}
    scan = node("Scan", "s0 x z", "last us ts", body=body, num_scan_inputs=2, **inputs, **outputs)
    source = model([scan], [value("s0", [2, 3]), value("x", [2, "t", 3]), value("z", [2, 3, "t"])], "last us ts")
    check(source, *({"s0": random(2, 3), "x": random(2, t, 3), "z": random(2, 3, t)} for t in (1, 5)))


@pytest.mark.parametrize("lengths", ["lengths", ""])
def test_scan_of_opset_8(lengths):
    nodes = [node("Mul", "a b", "t"), node("Add", "s t", "s2")]
    body = graph(nodes, [value(name, [2]) for name in "sab"], [value("s2", [2]), value("t", [2])])
    scan = node("Scan", [lengths, "s0", "x", "x"], "last all", body=body, num_scan_inputs=2, directions=[0, 1])
    feeds = {"lengths": INT([2, 4, 1]), "s0": whole(3, 2), "x": whole(3, 4, 2)}
    loaded = ingot.load(check(model([scan], feeds, "last all", opset=8), feeds))
    if lengths:
        with pytest.raises(ingot.Error, match="a sequence length is 5, but the input has 4 steps"):
            loaded.run(feeds | {"lengths": INT([2, 5, 1])})


def function(name, inputs, outputs, nodes, **options):
    opsets = [onnx.helper.make_opsetid("", 11), onnx.helper.make_opsetid("local", 1)]
    return onnx.helper.make_function("local", name, inputs.split(), outputs.split(), nodes, opsets, **options)


def with_functions(nodes, inputs, outputs, functions):
    source = model(nodes, inputs, outputs)
    source.opset_import.append(onnx.helper.make_opsetid("local", 1))
    source.functions.extend(functions)
    return source


def referring(target, **references):
    for name, outer in references.items():
        target.attribute.add(name=name, ref_attr_name=outer, type=onnx.AttributeProto.FLOAT)
    return target


def test_functions_with_references_defaults_overloads_and_their_own_opset():
    default = [onnx.helper.make_attribute("slope", 0.5)]
    leaky = function(
        "Leaky", "x", "y", [referring(node("LeakyRelu", "x", "y"), alpha="slope")], attribute_protos=default
    )
    other = function("Leaky", "x", "y x", [node("Unsqueeze", "x", "y", axes=[0])], overload="other")
    passing = [referring(node("Leaky", "x", "t", domain="local"), slope="gain"), node("Clip", "t low", "y")]
    outer = function("Outer", "x low", "y", passing, attributes=["gain"])
    nodes = [
        node("Outer", "x", "y", domain="local", gain=0.25),
        node("Outer", "x floor", "t", domain="local"),
        node("Leaky", "x", "raised same", domain="local", overload="other"),
    ]
    feeds = {"x": np.float32([-8, -2, 4]), "floor": np.array(-3, np.float32)}
    got = load(with_functions(nodes, feeds, "y t raised same", [leaky, other, outer])).run(feeds)
    assert_same(got, [np.float32([-2, -0.5, 4]), np.float32([-3, -1, 4]), feeds["x"][None], feeds["x"]])


def test_functions_that_never_end_are_refused():
    def call(name, inputs, outputs):
        return node(name, inputs, outputs, domain="local")

    selfish = [function("F0", "x", "y", [call("F0", "x", "y")])]
    with pytest.raises(ingot.Error, match="must not call itself"):
        build(with_functions([call("F0", "x", "y")], [value("x", [1])], "y", selfish))
    doubling = [
        function(f"F{k}", "x", "y", [call(f"F{k + 1}", "x", "t"), call(f"F{k + 1}", "t", "y")]) for k in range(20)
    ]
    doubling.append(function("F20", "x", "y", [node("Neg", "x", "y")]))
    with pytest.raises(ingot.Error, match="expand to more than"):
        build(with_functions([call("F0", "x", "y")], [value("x", [1])], "y", doubling))
