"""What a damaged or hostile model can cost, and sizes at the ends of their types. See docs/reference/limits.md."""

import itertools
import re
import resource

import ingot
import numpy as np
import onnx
import pytest
from commands import command, refusal
from graphs import assert_same, build, graph, kernels, load, model, node, value, whole

INT = np.int64


def field(number, content):
    """Of a protocol buffer. The onnx package is too slow to write these files, or refuses to."""
    size, digits = len(content), b""
    while size >= 128:
        size, digits = size >> 7, digits + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + digits + bytes([size]) + content


def with_graph(content):
    return field(7, content) + field(8, b"\x10\x12")


def nested_graphs():
    content = b""
    for _ in range(5000):
        content = field(1, field(5, field(6, content)))
    return with_graph(content)


def functions(depth, calls, last):
    """Each function calls the next one that many times."""
    source = model([node("f0", "x", "y", domain="own")], [value("x", [1])], "y")
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("own", 1)]
    names = ["x", *(f"t{call}" for call in range(calls - 1)), "y"]
    for level in range(depth + 1):
        body = [node(f"f{level + 1}", [a], [b], domain="own", name="f") for a, b in itertools.pairwise(names)]
        body = body if level < depth else [last]
        source.functions.append(onnx.helper.make_function("own", f"f{level}", ["x"], ["y"], body, opsets))
    return source


def one_node(op, shape, *operands):
    constants = {f"c{position}": INT(operand) for position, operand in enumerate(operands)}
    return model([node(op, ["x", *constants], "y")], [value("x", shape)], "y", constants)


def nested_loops(depth):
    """The carried shape grows in each, so each body is imported more than once."""
    nodes = [node("Concat", f"in{depth} in{depth}", f"out{depth}", axis=0)]
    for level in range(depth, 0, -1):
        inputs = [value(f"i{level}", [], INT), value(f"c{level}", [], bool), value(f"in{level}", None)]
        body = graph(nodes, inputs, f"c{level} out{level}")
        nodes = [
            node("Slice", f"in{level - 1} zero one", f"first{level}"),
            node("Loop", ["trips", "", f"first{level}"], f"out{level - 1}", body=body),
        ]
    return model(nodes, [value("in0", [1]), value("trips", [], INT)], "out0", {"zero": [0], "one": [1]})


def shortened(times):
    nodes = [node("MaxPool", f"t{step}", f"t{step + 1}", kernel_shape=[2]) for step in range(times)]
    return model(nodes, [value("t0", [1, 1, "n"])], f"t{times}")


def sum_of_unrelated_sizes(count):
    inputs = [value(f"x{term}", [f"n{term}"]) for term in range(count)]
    return model([node("Sum", [one.name for one in inputs], "y")], inputs, "y")


NEGATION = node("Neg", "x", "y")
BEYOND = {
    "nested more than 64 deep": nested_graphs,
    "nested more than 128 deep": lambda: functions(200, 1, NEGATION),
    "must not call itself": lambda: functions(1, 1, node("f0", "x", "y", domain="own")),
    "nested too deeply": lambda: nested_loops(24),
    "more than 250000 nodes": lambda: with_graph(field(1, b"") * 5_000_000),
    "more than 500000 attributes": lambda: with_graph(field(1, field(5, b"") * 5_000_000)),
    "functions expand to more than": lambda: functions(40, 2, NEGATION),
    "200 MB of names and attributes": lambda: functions(12, 2, node("Constant", "", "y", value_ints=range(100_000))),
    "more than 32 axes": lambda: one_node("Neg", [1] * 33),
    r"\(Reshape\).*more than 32 axes": lambda: one_node("Reshape", [1], [1] * 4000),
    r"\(Unsqueeze\).*more than 32 axes": lambda: one_node("Unsqueeze", [1], range(4000)),
    "limit is 4096": lambda: model([node("Reshape", "x s", "y")], [value("x", [1]), value("s", [2**40], INT)], "y"),
    "more than 4096 factors": lambda: one_node("Pad", [f"n{axis}" for axis in range(30)], [1] * 60),
    "nested more than 1024 deep": lambda: shortened(5000),
    "more than 256 different sizes": lambda: sum_of_unrelated_sizes(5000),
    "does not fit in 64 bits": lambda: one_node("Expand", [1], [2**40, 2**40]),
}


def within_a_gigabyte():
    """The limit on processor time only catches what would never end."""
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def saved(source, folder):
    (folder / "model.onnx").write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("words", BEYOND)
def test_beyond_a_limit_a_model_is_refused(tmp_path, words):
    message = refusal(
        "compile", saved(BEYOND[words](), tmp_path), "-o", tmp_path / "m.so", preexec_fn=within_a_gigabyte
    )
    assert re.search(words, message)


def test_the_most_axes_work():
    x = whole(2, *[1] * 29, 3, 2)
    nodes = [node("Transpose", "x", "t"), node("ReduceSum", "t last", "y")]
    assert_same(load(model(nodes, {"x": x}, "y", {"last": [-1]})).run({"x": x}), [x.T.sum(-1, keepdims=True)])


def doubling():
    nodes = [node("Concat", f"t{step} t{step}", f"t{step + 1}", axis=0) for step in range(38)]
    return model([*nodes, node("Add", "t38 x", "y")], [value("x", [1])], "y", {"t0": whole(1)})


def repeated_weights():
    nodes = [node("Expand", "w shape", "wide"), node("MatMul", "x wide", "y")]
    return model(nodes, [value("x", [1, 2**19])], "y", {"w": whole(2), "shape": [2**19, 2**19, 2]})


def squared_sizes():
    nodes = [node("Mul", f"t{step} t{step}", f"t{step + 1}") for step in range(40)]
    return model([node("Size", "x", "t0"), *nodes], [value("x", ["n"])], "t40")


@pytest.mark.parametrize("make", [doubling, repeated_weights, squared_sizes])
def test_folding_leaves_to_the_run_what_would_outgrow_the_file(tmp_path, make):
    library = tmp_path / "model.so"
    command("compile", saved(make(), tmp_path), "-o", library, "--cpu=baseline", preexec_fn=within_a_gigabyte)
    assert library.stat().st_size < 40_000_000


def test_a_tensor_beyond_memory_is_an_error_of_the_run():
    loaded = load(model([node("ConstantOfShape", "shape", "y")], [value("shape", [2], INT)], "y"))
    with pytest.raises(ingot.Error, match="out of memory"):
        loaded.run({"shape": INT([2**24, 2**24])})
    with pytest.raises(ingot.Error, match="cannot exist"):
        loaded.run({"shape": INT([2**32, 2**32])})
    assert_same(loaded.run({"shape": INT([2, 1])}), [np.zeros((2, 1), np.float32)])


@pytest.mark.parametrize(
    ("op", "good", "count", "wrapping"),
    [
        ("Tile", [1, 3], 3 * 2**16, [1, 2**48]),
        ("Expand", [3, 1, 1, 1], 3 * 2**16, [2**24, 2**24, 1, 1]),
        ("Pad", [0, 1, 0, 2], 2**16 + 3, [0, 2**63 - 1, 0, 2**63 - 1]),
    ],
)
def test_a_size_that_would_wrap_is_an_error_even_if_nothing_is_allocated(op, good, count, wrapping):
    inputs, x = [value("x", [1, "n"]), value("sizes", [len(good)], INT)], whole(1, 2**16)
    loaded = load(model([node(op, "x sizes", "large"), node("Size", "large", "y")], inputs, "y"))
    assert loaded.run({"x": x, "sizes": INT(good)})[0] == count
    with pytest.raises(ingot.Error, match=r"64 bits|larger than any tensor"):
        loaded.run({"x": x, "sizes": INT(wrapping)})


def test_tensors_past_2_to_the_31_elements():
    """The pages of the input that are never written cost nothing."""
    rows, columns = 2**16 + 1, 2**15
    x = np.zeros((rows, columns), np.uint8)
    x[-1, -3:], x[5, 7] = [1, 2, 3], 9
    nodes = [
        node("Cast", "x", "wide", to=onnx.TensorProto.INT32),
        node("ReduceSum", "wide last", "sums", keepdims=0),
        node("Reshape", "x last", "flat"),
        node("Gather", "flat places", "picked"),
        node("Slice", "x last end", "bottom"),
    ]
    places = INT([rows * columns - 2, -1, 5 * columns + 7])
    library = build(model(nodes, {"x": x, "places": places}, "sums picked bottom", {"last": [-1], "end": [rows]}))
    sums, picked, bottom = ingot.load(library).run({"x": x, "places": places})
    assert "reduce.along_terms" in kernels(library)
    assert (list(np.flatnonzero(sums)), sums[-1], list(picked)) == ([5, rows - 1], 6, [2, 3, 9])
    assert_same([bottom], [x[-1:]])
