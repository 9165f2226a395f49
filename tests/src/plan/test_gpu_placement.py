"""What runs on the device and what on the host, and what passes between them."""

import gpus
import ingot
import numpy as np
import onnx
import pytest
from commands import command, refusal
from differential.cases import generate, side_by_side
from differential.judging import Judge
from graphs import assert_same, build, graph, model, new_folder, node, reference, value, whole

INT = np.int64
WEIGHTS = {"w": whole(16, 16), "v": whole(16, 16, seed=1)}


def on_gpu(library):
    return ingot.inspect(library)["models"][0]["gpu"]


def route(library):
    """The places that a run passes through, with each transfer."""
    steps = [layer["kernel" if layer["place"] == "transfer" else "place"] for layer in on_gpu(library)["layers"]]
    return " ".join(now for now, before in zip(steps, ["", *steps], strict=False) if now != before or "load" in now)


def check(source, *all_feeds, device="cuda"):
    library = build(source, "baseline", device=device)
    runs = [gpus.run_on_stand_in(library, *all_feeds)]
    if "opencl" in device:
        runs.append(map(ingot.load(library, device="opencl:0").run, all_feeds))
    for outputs in runs:
        for feeds, got in zip(all_feeds, outputs, strict=True):
            assert_same(got, reference(source, feeds))
    return library


def test_a_fixed_model_is_one_graph_and_shares_its_weights():
    nodes = [node("MatMul", "x w", "a"), node("LogSoftmax", "a", "b"), node("MatMul", "b big", "y")]
    feeds = {"x": whole(3, 16)}
    source = model(nodes, feeds, "y", {"w": WEIGHTS["w"], "big": whole(16, 4096)})
    library = check(source, feeds, {"x": whole(3, 16, seed=1)})
    assert (route(library), on_gpu(library)["replays"]) == ("upload device", 1)
    described, plain = ingot.inspect(library), ingot.inspect(build(source, "baseline"))
    assert described["weight_bytes"] == plain["weight_bytes"] == on_gpu(library)["weight_bytes"]
    assert (described["devices"], plain["devices"], plain["models"][0]["gpu"]) == (["cpu", "cuda"], ["cpu"], None)
    text = command("inspect", library).stdout.split("On a GPU")[1]
    assert [line.split()[-1] for line in text.splitlines() if "normalize" in line] == ["device"]


def test_small_work_between_two_kernels_of_the_host_stays_there():
    nodes = [
        node("MatMul", "x w", "a"),
        node("CumSum", "a one", "b"),
        node("Neg", "b", "c"),
        node("CumSum", "c one", "d"),
        node("Cast", "d", "wide", to=onnx.TensorProto.DOUBLE),
        node("Sqrt", "wide", "root"),
        node("MatMul", "d v", "y"),
    ]
    feeds = {"x": whole(3, 16)}
    library = check(model(nodes, feeds, "y root", WEIGHTS | {"one": INT(1)}), feeds)
    assert route(library) == "upload device download host upload device"


def test_a_loop_keeps_its_values_on_the_device():
    step = [node("MatMul", "state w", "grown"), node("Tanh", "grown", "next"), node("Identity", "going", "still")]
    step += [node("Neg", "next", "item")]
    declared = [value("i", [], INT), value("going", [], bool), value("state", None)]
    branches = {
        "then_branch": graph([node("MatMul", "last v", "t")], [], "t"),
        "else_branch": graph([node("Identity", "x", "e")], [], "e"),
    }
    nodes = [
        node("Loop", ["count", "", "x"], "last items", body=graph(step, declared, "still next item")),
        node("If", "flag", "y", **branches),
    ]
    inputs = [value("x", ["n", 16]), value("count", [], INT), value("flag", [], bool)]
    all_feeds = [
        {"x": whole(n, 16), "count": np.array(count, INT), "flag": np.array(flag)}
        for n, count, flag in [(3, 9, True), (70, 1, False)]
    ]
    source = model(nodes, inputs, "y items", {name: weights / 16 for name, weights in WEIGHTS.items()})
    transfers = [step for step in route(check(source, *all_feeds, device="cuda,opencl")).split() if "load" in step]
    assert transfers == ["upload"]


def test_a_bad_index_on_the_device_names_its_node_and_spoils_nothing():
    nodes = [node("Gather", "w first", "a", name="left"), node("MatMul", "a v", "b")]
    nodes += [node("Gather", "b second", "y", name="right")]
    feeds = {"first": INT([1, 2, 3]), "second": INT([0, -1])}
    source = model(nodes, feeds, "y", WEIGHTS)
    library = build(source, "baseline", device="opencl")
    assert "host" not in route(library)
    on_cpu, on_opencl = ingot.load(library), ingot.load(library, device="opencl:0")
    for name, wrong in ("left", {"first": INT([1, 16, 3])}), ("right", {"second": INT([-4, 0])}):
        messages = []
        for loaded in on_cpu, on_opencl:
            with pytest.raises(ingot.Error, match=name) as raised:
                loaded.run(feeds | wrong)
            messages.append(str(raised.value))
        assert messages[0] == messages[1]
    assert_same(on_opencl.run(feeds), reference(source, feeds))


def test_generated_graphs():
    cases = [generate(seed) for seed in range(20)]
    together = side_by_side(cases)
    library = build(together.model, "baseline", device="cuda")
    assert {"host", "device"} <= set(route(library).split())
    ways = {
        "cuda": [
            dict(zip(together.outputs, got, strict=True)) for got in gpus.run_on_stand_in(library, *together.feeds)
        ]
    }
    assert [complaint for case in cases if (complaint := Judge(case).complaint(ways))] == []


def test_several_models_share_one_library():
    folder, feeds = new_folder(), {"x": whole(3, 16)}
    sources = {name: model([node("MatMul", ["x", name], "y")], feeds, "y", {name: WEIGHTS[name]}) for name in WEIGHTS}
    for name, source in sources.items():
        onnx.save(source, folder / f"{name}.onnx")
    library = build([folder / f"{name}.onnx" for name in sources], "baseline", device="opencl")
    for name, source in sources.items():
        assert_same(ingot.load(library, model=name, device="opencl:0").run(feeds), reference(source, feeds))


def test_flags_that_make_no_sense():
    compile_with = ("compile", "model.onnx", "-o", new_folder() / "model.so")
    assert "when the model is loaded" in refusal(*compile_with, "--device", "cuda:1")
    assert "add --device cuda" in refusal(*compile_with, "--device", "opencl", "--precision", "tf32", status=2)
    assert "tf32 or f16" in refusal(*compile_with, "--device", "cuda", "--precision", "f8", status=2)


def test_float64_does_not_join_an_epilogue_on_the_device():
    nodes = [node("MatMul", "x w", "p"), node("Cast", "p", "codes", to=3), node("Cast", "codes", "back", to=1)]
    nodes += [node("Sqrt", "s", "root"), node("Cast", "root", "factor", to=1), node("Mul", "back factor", "y")]
    feeds = {"x": whole(32, 16), "s": np.array(4.0)}
    check(model(nodes, feeds, "y", {"w": WEIGHTS["w"]}), feeds)
