"""Values that share memory: edits of carried values, scatters, slices and the parts of concatenations."""

import ctypes
import itertools

import gpus
import ingot
import numpy as np
import onnx
import pytest
from graphs import assert_same, build, check, graph, kernels, model, new_folder, node, random, reference, value, whole
from ingot import _abi

INT = np.int64
ROWS = ["rows", 8]
NUMBERS = {"zero": 0, "one": 1, "three": 3, "last": -1, "zeros": [0], "ones": [1], "twos": [2], "pair": [1, 1]}
CONSTANTS = NUMBERS | {"end": [2**62], "row_shape": [1, 8], "half": np.float32(0.5)}


def nodes(text):
    """One node for each `outputs = Operator inputs attribute=number`, with semicolons between them."""
    made = []
    for statement in filter(str.strip, text.split(";")):
        outputs, (op, *words) = (side.split() for side in statement.split(" = "))
        attributes = {key: int(number) for key, number in (word.split("=") for word in words if "=" in word)}
        made.append(node(op, [word for word in words if "=" not in word], outputs, **attributes))
    return made


def loop(starts, ends, body, carried, results, trips="count", step="step"):
    """The body also has `STEP_at` and `STEP_place`, which are its step as a vector and as a matrix."""
    start = nodes(
        f"{step}_on = Identity {step}_go; {step}_at = Reshape {step} ones; {step}_place = Reshape {step} pair"
    )
    inputs = [
        value(step, [], INT),
        value(f"{step}_go", [], bool),
        *(onnx.ValueInfoProto(name=n) for n in carried.split()),
    ]
    return node("Loop", [trips, "", *starts.split()], ends, body=graph(start + body, inputs, f"{step}_on {results}"))


def branch(results, then, then_results, otherwise, other_results, step="step"):
    test = results.split()[0]
    bodies = {"then_branch": graph(then, [], then_results), "else_branch": graph(otherwise, [], other_results)}
    condition = nodes(f"{test}_rest = Mod {step} three; {test}_if = Cast {test}_rest to=9")
    return [*condition, node("If", f"{test}_if", results, **bodies)]


def over_rows(body, shape=ROWS):
    """The body makes `new` from `old`, and a `seen` to collect."""
    edit = loop("x", "y all", body, "old", "new seen")
    return model([edit], [value("count", [], INT), value("x", shape)], "y all", CONSTANTS)


def over_list(body):
    edit = loop("list", "rest all", body, "old", "new seen")
    first = nodes("doubled = Concat x x x axis=0; list = SplitToSequence doubled keepdims=0")
    last = nodes("y = ConcatFromSequence rest axis=0 new_axis=1")
    return model([*first, edit, *last], [value("count", [], INT), value("x", ROWS)], "y all", CONSTANTS)


def feeds_for(count):
    return {"count": np.array(count), "x": random(count + 2, 8)}


def operations(library, feeds):
    """What the kernels of one run say that they do."""

    class Event(ctypes.Structure):
        _fields_ = (("layer", ctypes.c_int32), ("names", ctypes.c_char_p * 2), ("operations", ctypes.c_int64))

    counts = []
    record = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(Event))(lambda _, e: counts.append(e[0].operations))
    profiler = (ctypes.c_void_p * 2)(ctypes.cast(record, ctypes.c_void_p))
    loaded = ingot.load(library, threads=1)
    loaded._call._settings = lambda *_: (_abi.Setting * 1)(_abi.Setting(b"profiler", ctypes.addressof(profiler)))
    loaded.run(feeds)
    return sum(counts)


READ = "row = GatherND old step_place; seen = Tanh row;"
WRITE = "new = ScatterND old step_place seen;"
NEXT = "next = Add step_at ones; next_place = Reshape next pair;"
TOP = "seen = SequenceAt old last;"
INNER = nodes("got = GatherND mine step_place; more = Add got half; yours = ScatterND mine step_place more")

EDITS = {
    "row": over_rows(nodes(READ + WRITE)),
    "elements": over_rows(nodes(READ + "spread = Expand step_place row_shape; new = ScatterElements old spread seen")),
    "swap": over_rows(
        nodes(
            NEXT + "a = GatherND old step_place; b = GatherND old next_place; between = ScatterND old step_place b;"
            "seen = Neg a; new = ScatterND between next_place seen"
        )
    ),
    "old row read afterwards": over_rows(
        nodes("fresh = GatherND x step_place; bent = Tanh fresh; new = ScatterND old step_place bent;" + READ)
    ),
    "old and new row together": over_rows(
        nodes(
            "a = Gather old step; fresh = GatherND x step_place; bent = Tanh fresh;"
            "new = ScatterND old step_place bent; b = Gather new step; seen = Sub a b"
        )
    ),
    "slices around a row": over_rows(
        nodes(
            READ
            + NEXT
            + "head = Slice old zeros step_at; tail = Slice old next end; new = Concat head seen tail axis=0"
        )
    ),
    "slice as PyTorch assigns it": over_rows(
        nodes(
            READ + NEXT + "sizes = Shape old; size = Gather sizes zero; every = Range zero size one;"
            "some = Slice every step_at next; places = Unsqueeze some ones; new = ScatterND old places seen"
        )
    ),
    "row of float16": model(
        [
            *nodes("narrow = Cast x to=10"),
            loop("narrow", "z all", nodes("row = GatherND old step_place; seen = Neg row;" + WRITE), "old", "new seen"),
            *nodes("y = Cast z to=1"),
        ],
        [value("count", [], INT), value("x", ROWS)],
        "y",
        CONSTANTS,
    ),
    "two appends": over_rows(nodes(READ + "longer = Concat old seen axis=0; new = Concat longer row axis=0")),
    "append of its own row": over_rows(
        nodes(NEXT + "seen = Slice old step_at next; new = Concat old seen axis=0"),
    ),
    "row under nested ifs": over_rows(
        nodes(READ)
        + branch(
            "new",
            branch("inner", nodes("a = ScatterND old step_place seen"), "a", nodes("b = Identity old"), "b", "count"),
            "inner",
            nodes("c = ScatterND old step_place row"),
            "c",
        )
    ),
    "row in an inner loop": over_rows([*nodes(READ), loop("old", "new", INNER, "mine", "yours", "three", "turn")]),
    "pop": over_list(nodes(TOP + "new = SequenceErase old")),
    "pop before the look": over_list(nodes("new = SequenceErase old last;" + TOP)),
    "stack machine": over_list(
        nodes(
            "a = SequenceAt old last; less = SequenceErase old; b = SequenceAt less last; least = SequenceErase less;"
            "sum = Add a b; new = SequenceInsert least sum; bottom = SequenceAt new zero; seen = Mul a bottom"
        )
    ),
    "insert before the last": over_list(nodes(TOP + "bent = Tanh seen; new = SequenceInsert old bent last")),
    "push or pop": over_list(
        nodes(TOP) + branch("new", nodes("a = SequenceInsert old seen"), "a", nodes("b = SequenceErase old"), "b")
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_the_work_of_an_edit_does_not_grow_with_the_carried_value(name):
    sources = new_folder()
    library = check(EDITS[name], feeds_for(1), feeds_for(7), feeds_for(40), emit_source=sources)
    assert operations(library, feeds_for(400)) < 11 * operations(library, feeds_for(40))
    plan = next(sources.rglob("plan.txt")).read_text()
    for line in plan.splitlines():
        # Whatever a loop's body copies without a kernel stays within one buffer.
        if " = copy of " in line and line.startswith(" " * 8):
            assert line.split()[0].split("+")[0] == line.split(" bytes of ")[1].split("+")[0]


HAZARDS = {
    "updates from itself": over_rows(
        nodes(
            "size = Shape old end=1; top = Squeeze size; back = Sub top one; order = Range back last last;"
            "places = Unsqueeze order ones; new = ScatterND old places old; seen = Gather new step"
        )
    ),
    "whole old value collected": over_rows(
        nodes("row = GatherND old step_place; bent = Tanh row; new = ScatterND old step_place bent; seen = Sub new old")
    ),
    "rotation": over_rows(
        nodes(READ + "head = Slice old zeros ones; tail = Slice old ones end; new = Concat tail head axis=0")
    ),
    "overlapping parts": over_rows(
        nodes(READ + "head = Slice old zeros twos; tail = Slice old ones end; new = Concat head seen head tail axis=0")
    ),
    "tail that moves both ways": over_rows(
        nodes(
            READ + "odd = Mod step_at twos; from = Add odd odd; head = Slice old zeros ones; tail = Slice old from end;"
            "new = Concat head tail axis=0"
        )
    ),
    "start that the inner loop also reads": over_rows(
        [
            *nodes(READ),
            loop(
                "old",
                "new",
                nodes("a = GatherND old step_place; b = GatherND mine step_place; c = Add a b;")
                + nodes("yours = ScatterND mine step_place c"),
                "mine",
                "yours",
                "three",
                "turn",
            ),
        ]
    ),
    "branch that returns both": over_rows(
        nodes("row = GatherND old step_place; bent = Tanh row")
        + branch(
            "new seen",
            nodes("a = ScatterND old step_place bent; b = Identity old"),
            "a b",
            nodes("c = Identity old; d = Identity old"),
            "c d",
        )
    ),
    "middle of a list": over_list(
        nodes("seen = SequenceAt old step; less = SequenceErase old one; new = SequenceInsert less seen step")
    ),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_an_edit_spares_what_is_still_read(name):
    check(HAZARDS[name], feeds_for(1), feeds_for(9))


def test_edits_on_a_gpu():
    for name in "slices around a row", "row in an inner loop", "push or pop":
        [got] = gpus.run_on_stand_in(build(EDITS[name], "baseline", device="cuda"), feeds_for(7))
        assert_same(got, reference(EDITS[name], feeds_for(7)))


class Program:
    """Random edits and reads of any state that there has been, old or new."""

    def __init__(self, seed):
        self.random, self.names = np.random.default_rng(seed), (f"v{number}" for number in itertools.count())

    def pick(self, items):
        return items[-1] if self.random.random() < 0.6 else items[self.random.integers(len(items))]

    def steps(self, tables, rows, count, depth):
        made = []
        for _ in range(count):
            name, table, row = next(self.names), self.pick(tables), self.pick(rows)
            at, after = [("zeros", "ones"), ("ones", "twos"), ("step_at", "next")][self.random.integers(3)]
            kind = self.random.integers(7 if depth < 2 else 5)
            if kind == 0:
                made += nodes(f"{name} = Slice {table} {at} {after}")
            elif kind == 1:
                made += nodes(f"{name}_row = Gather {table} {at}; {name} = Sub {name}_row {row}")
            elif kind in (2, 3):
                made += nodes(f"{name}_place = Reshape {at} pair; {name} = ScatterND {table} {name}_place {row}")
            elif kind == 4:
                made += nodes(f"{name}_head = Slice {table} zeros {at}; {name}_tail = Slice {table} {after} end")
                made += nodes(f"{name} = Concat {name}_head {row} {name}_tail axis=0")
            elif kind == 5:
                made += branch(name, *self.body(tables, rows, depth), *self.body(tables, rows, depth))
            else:
                body, result = self.body([*tables, f"{name}_own"], rows, depth)
                made.append(loop(table, name, body, f"{name}_own", result, "three", f"{name}_turn"))
            (rows if kind < 2 else tables).append(name)
        return made

    def body(self, tables, rows, depth):
        tables, result = list(tables), next(self.names)
        made = self.steps(tables, list(rows), self.random.integers(3), depth + 1)
        return made + nodes(f"{result} = Identity {self.pick(tables)}"), result


@pytest.mark.parametrize("seed", range(8))
def test_random_edits(seed):
    program, tables, rows = Program(seed), ["x", "other", "old"], ["first"]
    body = nodes(NEXT + "first = Gather x step_at") + program.steps(tables, rows, 10, 0)
    body += nodes(f"new = Identity {tables[-1]}; another = Identity {program.pick(tables[:3] + tables[:2])}")
    body += nodes(f"seen = Sum {' '.join(rows)}")
    start = nodes("minus = Neg x")
    edit = loop("x minus", "y z all", body, "old other", "new another seen")
    source = model(
        [*start, edit], [value("count", [], INT), value("x", [6, 8] if seed % 2 else ROWS)], "y z all", CONSTANTS
    )
    check(source, {"count": np.array(4), "x": whole(6, 8)}, tolerance=0)


@pytest.mark.parametrize("rows", [6, "rows"])
def test_scatters_onto_a_value_that_dies_copy_nothing(rows):
    inputs = [value("x", [rows, 8]), value("at", [2, 1], INT), value("u", [2, 8])]
    chain = (
        "a = Neg x; b = ScatterND a at u; v = Abs u; y = ScatterND b at v; c = Abs x; d = ScatterND c at u; z = Neg d"
    )
    feeds = {"x": random(6, 8), "at": np.array([[4], [1]]), "u": random(2, 8)}
    source = model(nodes(chain), inputs, "y z")
    library = check(source, feeds, tolerance=0)
    assert "copy" not in kernels(library)
    given = [np.empty((6, 8), np.float32) for _ in range(2)]
    ingot.load(library).run(feeds, out=given)
    assert_same(given, reference(source, feeds), tolerance=0)

    kept = "a = Neg x; b = ScatterND a at u; y = Concat a b axis=0; z = ScatterND x at u"
    check(model(nodes(kept), inputs, "y z"), feeds, tolerance=0)
    assert np.array_equal(feeds["x"], random(6, 8))


@pytest.mark.parametrize("rows", [5, "rows"])
def test_parts_are_computed_inside_an_output(rows):
    joins = "a = Neg x; b = Abs x; inner = Concat a b axis=0; c = Tanh inner; y = Concat c inner axis=0; z = Mul a b"
    source = model(nodes(joins), [value("x", [rows, 3])], "y z")
    all_feeds = [{"x": random(count, 3)} for count in ([5] if rows == 5 else [5, 0, 700])]
    assert "copy" not in kernels(check(source, *all_feeds))


def test_a_part_is_copied_if_the_size_of_the_whole_is_not_known_yet():
    joins = "a = Neg x; found = NonZero x; flat = Reshape found all; b = Cast flat to=1; y = Concat a b axis=0"
    source = model(nodes(joins), [value("x", ["count"])], "y", {"all": [-1]})
    assert kernels(check(source, {"x": whole(9)}, {"x": whole(500)})).count("copy") == 1


def test_parts_that_do_not_fit_together_are_refused_before_they_overflow():
    source = model(nodes("a = Neg x; b = Neg w; y = Concat a b axis=0"), [value(n, [None, None]) for n in "xw"], "y")
    loaded = ingot.load(check(source, {"x": random(2, 3), "w": random(4, 3)}))
    with pytest.raises(ingot.Error, match="differ"):
        loaded.run({"x": random(2, 3), "w": random(400, 3000)})


@pytest.mark.parametrize("rows", [6, "rows"])
def test_the_pieces_of_a_split_are_read_where_they_lie(rows):
    pieces = "t = Tanh x; a b c = Split t axis=0 num_outputs=3; p = CumSum b one; q = CumSum c one; r = CumSum a one"
    source = model(nodes(pieces), [value("x", [rows, 8])], "p q r", CONSTANTS)
    layers = kernels(check(source, {"x": random(6, 8)}))
    assert sum(kernel.startswith("map") for kernel in layers) == 1


def distinct_kernels(source, feeds):
    sources = new_folder()
    check(source, feeds, emit_source=sources)
    return sum(
        path.read_text().count("const Task& task, i64 begin")
        for path in sources.rglob("*.cpp")
        if "kernels-" not in path.name
    )


@pytest.mark.parametrize("batch", [3, "batch"])
def test_unrolled_steps_share_their_kernels(batch):
    def count_for(steps):
        text = "h0 = Neg h;"
        for t in range(steps):
            text += f"x{t} = Gather x t{t} axis=1; p{t} = MatMul x{t} w; q{t} = MatMul h{t} w; s{t} = Add p{t} q{t};"
            text += f"e{t} = Gather e t{t}; m{t} = Mul s{t} e{t}; h{t + 1} = Tanh m{t};"
        text += f"y = Concat {' '.join(f'h{t + 1}' for t in range(steps))} axis=1"
        inputs = [value("x", [batch, steps, 64]), value("e", [steps, batch, 64]), value("h", [batch, 64])]
        constants = {f"t{t}": t for t in range(steps)} | {"w": random(64, 64) / 8}
        feeds = {"x": random(3, steps, 64), "e": random(steps, 3, 64) / 2, "h": random(3, 64)}
        return distinct_kernels(model(nodes(text), inputs, "y", constants), feeds)

    assert 0 < count_for(4) == count_for(12)


def test_columns_with_their_own_scales_share_a_kernel():
    def count_for(columns):
        text = "".join(f"a{k} = Sub x{k} mean{k}; b{k} = Div a{k} scale{k};" for k in range(columns))
        text += f"y = Concat {' '.join(f'b{k}' for k in range(columns))} axis=1"
        constants = {
            f"{name}{k}": random(1, seed=2 * k + n) for k in range(columns) for n, name in enumerate(["mean", "scale"])
        }
        source = model(nodes(text), [value(f"x{k}", ["rows", 1]) for k in range(columns)], "y", constants)
        return distinct_kernels(source, {f"x{k}": random(5, 1, seed=k) for k in range(columns)})

    assert 0 < count_for(12) == count_for(80)


def test_a_long_schedule_keeps_its_sizes_and_messages():
    names = [f'"x{k}\\' for k in range(120)]
    joins = [node("Concat", names[:60], "y", axis=0), node("Concat", names[60:], "z", axis=1)]
    inputs = [value(name, [None, 2] if k < 60 else ["rows", 1]) for k, name in enumerate(names)]
    feeds = {name: random(*((k % 4, 2) if k < 60 else (3, 1)), seed=k) for k, name in enumerate(names)}
    sources = new_folder()
    loaded = ingot.load(check(model(joins, inputs, "y z"), feeds, tolerance=0, emit_source=sources))
    assert "kRows" in (sources / "model_schedule.cpp").read_text()
    with pytest.raises(ingot.Error, match=r"axis 0 of input '\"x97\\+' is 4, but .* is 3"):
        loaded.run(feeds | {names[97]: random(4, 1)})


@pytest.mark.parametrize("rows", [40, "rows"])
def test_a_long_schedule_on_a_gpu(rows):
    text = "".join(
        f"c{k} = Mul v{k} half; p{k} = MatMul c{k} w; v{k + 1} = Gather p{k} order axis=1;" for k in range(60)
    )
    constants = {"half": np.float32(0.5), "w": 2 * np.eye(8, dtype=np.float32), "order": [3, 0, 1, 2, 7, 4, 6, 5]}
    source, feeds, sources = (
        model(nodes(text), [value("v0", [rows, 8])], "v60", constants),
        {"v0": whole(40, 8)},
        new_folder(),
    )
    [got] = gpus.run_on_stand_in(build(source, "baseline", device="cuda", emit_source=sources), feeds)
    assert_same(got, reference(source, feeds), tolerance=0)
    assert "run.gpu->launch(n[" in (sources / "model_schedule.cpp").read_text()
