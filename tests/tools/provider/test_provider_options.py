"""Each option of the execution provider."""

import hashlib
import json
import os
import subprocess
import sys

import ingot
import pytest
from graphs import assert_same, kernels, model, new_folder, node, random, reference, value, whole
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from sessions import check, layer, layer_feeds, logged, saved, session
from windows import run


def compiled_with(source, feeds, **options):
    """The library that the provider makes."""
    cache = options.setdefault("cache_dir", new_folder())
    earlier = set(cache.rglob("*.so"))
    check(source, feeds, options=options)
    [library] = set(cache.rglob("*.so")) - earlier
    return library


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 2}, "unknown option 'thread'; the options are cache_dir, "),
        ({"threads": -1}, "threads must be a whole number from 0 to 1024, not '-1'"),
        ({"denormals": "flush"}, "denormals must be keep or zero, not 'flush'"),
        ({"opt_level": "high"}, "opt_level must be a whole number from 0 to 4"),
        ({"freeze_weights": "maybe"}, "freeze_weights must be True or False, not 'maybe'"),
        ({"input_names": "x", "input_shapes": "[3 32"}, "input_shapes is malformed"),
        ({"input_names": "x", "input_shapes": "3 32]"}, "input_shapes is malformed"),
        ({"input_names": "x", "input_shapes": "[3 x]"}, "input_shapes is malformed"),
        ({"input_names": "x", "input_shapes": "[0 32]"}, "the size 0, but each must be at least 1"),
        ({"input_names": "x", "input_shapes": "[-1 32]"}, "the size -1, but each must be at least 1"),
        ({"input_names": "x"}, "do not pair up: they have 1 names and 0 shapes"),
        ({"input_names": "x z", "input_shapes": "[3 32]"}, "do not pair up: they have 2 names and 1 shapes"),
        ({"input_shapes": "[3 32] [1]"}, "do not pair up with the model's inputs 'x'"),
        ({"input_names": "x x", "input_shapes": "[3 32] [3 32]"}, "input_names has 'x' twice"),
        ({"input_names": "z", "input_shapes": "[3 32]"}, "input_names has 'z', but the model's inputs are 'x'"),
        ({"input_names": "x", "input_shapes": "[32]"}, "gives 'x' 1 axes, but it has 2"),
        ({"input_names": "x", "input_shapes": "[3 31]"}, "makes axis 1 of 'x' 31, but it must be 32"),
        ({"target": "vulkan"}, "target is 'vulkan', but must begin with one of llvm, cpu, cuda, opencl"),
        ({"target_host": "cuda"}, "target_host is 'cuda', but must begin with one of llvm, cpu"),
        ({"target": "llvm -mtriple=riscv64-linux-gnu"}, "no code for -mtriple='riscv64-linux-gnu'"),
        ({"target": "llvm -mtriple=x86_64-pc-windows-msvc"}, "good only for making an EPContext model"),
        ({"device": "tpu"}, "unknown device 'tpu'"),
        ({"device": "cuda:x"}, "unknown device 'cuda:x'"),
        ({"device": "cpu", "target": "cuda"}, "device is 'cpu' but target is cuda"),
        ({"device_id": 1}, "device_id is 1, which does not fit the device 'cpu'"),
        ({"device": "cuda:0", "device_id": 1}, "device_id is 1, which does not fit the device 'cuda:0'"),
        ({"tuning_file_path": "/no/such/record"}, "cannot read '/no/such/record'"),
        ({"so_folder": "/no/such/folder"}, "cannot read so_folder '/no/such/folder'"),
        ({"so_folder": ".", "check_hash": True}, "check_hash needs the model's file"),
    ],
)
def test_bad_option_fails_the_session(options, message):
    with pytest.raises(Fail, match=message):
        session(layer(), options, alone=False)


def test_options_of_the_tvm_provider_work_as_they_are(capfd):
    options = {
        "executor": "vm",
        "so_folder": "",
        "check_hash": False,
        "hash_file_path": "",
        "target": "llvm -libs=cblas",
        "target_host": "llvm",
        "opt_level": 3,
        "freeze_weights": True,
        "to_nhwc": False,
        "tuning_type": "AutoTVM",
        "tuning_file_path": "",
        "input_names": "",
        "input_shapes": "",
        "device": "cpu",
        "device_id": 0,
    }
    check(layer(), layer_feeds(), options=options)
    log = logged(capfd)
    for name in "executor", "to_nhwc", "tuning_type":
        assert f"the option {name} has no effect" in log
    assert "'-libs=cblas' in the option target has no effect" in log


@pytest.mark.parametrize("options", [{"input_names": "b", "input_shapes": "[3 2]"}, {"input_shapes": "[3] [3, 2]"}])
def test_input_shapes_fix_sizes_in_all_inputs(options):
    inputs = [value("a", ["n"]), value("b", ["n", "m"])]
    made = check(model([node("MatMul", "a b", "y")], inputs, "y"), {"a": whole(3), "b": whole(3, 2)}, options=options)
    with pytest.raises(InvalidArgument, match=r"input 'a' must have shape \[3\]"):
        made.run(None, {"a": whole(4), "b": whole(4, 2)})


@pytest.mark.parametrize(
    ("options", "wanted"),
    [({"target": "llvm -mcpu=core-avx2"}, "avx2"), ({"target_host": "llvm -mcpu=core2"}, "baseline")],
)
def test_target_chooses_the_instruction_set(options, wanted):
    assert ingot.inspect(compiled_with(layer(), layer_feeds(), **options))["instruction_sets"] == [wanted]


CONVOLUTION = model([node("Conv", "x w", "y")], [value("x", [1, 32, 26, 26])], "y", {"w": random(32, 32, 3, 3)})


def convolution_kernels(**options):
    return " ".join(kernels(compiled_with(CONVOLUTION, {"x": random(1, 32, 26, 26)}, **options)))


def test_opt_level_chooses_the_kernels():
    general, exact, full = (convolution_kernels(opt_level=level) for level in (0, 2, 3))
    assert len({general, exact, full}) == 3
    assert "winograd" in full and "winograd" not in general + exact


def test_tuning_record_is_replayed(tmp_path):
    record = tmp_path / "record.json"
    for tile in 2, 4:
        layers = {"conv 1x26x26x32 weights 32x32x3x3 strides 1x1 dilations 1x1": {"winograd_tile": tile}}
        record.write_text(json.dumps({"ingot_tuning_version": 1, "layers": layers}))
        assert f"winograd{tile}x{tile}" in convolution_kernels(tuning_file_path=record, cache_dir=tmp_path)
    check(layer(), layer_feeds(), options={"tuning_file_path": record})  # it may be for another group
    record.write_text("a log of TVM's")
    with pytest.raises(Fail, match="is not a tuning record"):
        session(CONVOLUTION, {"tuning_file_path": record})


def test_without_freeze_weights_one_library_serves_any_weights(tmp_path):
    for seed in 1, 2:
        check(layer(seed), layer_feeds(), options={"freeze_weights": False, "cache_dir": tmp_path})
    [library] = tmp_path.rglob("*.so")
    assert [port["name"] for port in ingot.inspect(library)["models"][0]["inputs"]] == ["w", "x"]


@pytest.fixture(scope="module")
def precompiled():
    """A model with an input that nothing reads, and the folder of its library."""
    source, folder = layer(), new_folder()
    source.graph.input.append(value("unread", ["rows"]))
    ingot.compile(saved(source, folder), folder / "layer.so", cpu="native")
    return source, folder


FEEDS = {**layer_feeds(), "unread": whole(3)}


def test_so_folder_needs_no_compiler(precompiled, monkeypatch, capfd):
    source, folder = precompiled
    monkeypatch.setenv("INGOT_COMPILER", "/no/such/ingot")
    made = session(folder / "model.onnx", {"so_folder": folder, "check_hash": True})
    assert_same(made.run(None, FEEDS), reference(source, FEEDS))
    assert "from so_folder" in logged(capfd)


def test_so_folder_of_another_model_is_refused(precompiled, tmp_path, capfd):
    source, folder = precompiled
    with pytest.raises(Fail, match="so_folder does not fit this model: the library's inputs are 'x', 'unread'"):
        session(layer(), {"so_folder": folder})
    retrained = layer(seed=1)
    retrained.graph.input.append(source.graph.input[1])
    for options in {}, {"check_hash": True}:
        with pytest.raises(Fail, match="compiled from a file with another SHA-256"):
            session(saved(retrained, tmp_path), {"so_folder": folder, **options})
    session(tmp_path / "model.onnx", {"so_folder": folder, "check_hash": False})
    assert "is used because check_hash is False" in logged(capfd)
    with pytest.raises(Fail, match=r"has 0 \.so files"):
        session(source, {"so_folder": tmp_path})


def test_library_that_replaces_a_loaded_one_is_used(tmp_path):
    still_open = []
    for seed in 1, 2:
        ingot.compile(layer(seed), tmp_path / "layer.so", cpu="native")
        still_open.append(check(layer(seed), layer_feeds(), options={"so_folder": tmp_path, "check_hash": False}))


def test_hash_file_must_have_the_models_sha256(precompiled, tmp_path):
    _, folder = precompiled
    options = {"so_folder": folder, "check_hash": True, "hash_file_path": tmp_path / "hash"}
    digest = hashlib.sha256((folder / "model.onnx").read_bytes()).hexdigest()
    (tmp_path / "hash").write_text(f"{digest.upper()}  model.onnx\r\n")
    session(folder / "model.onnx", options)
    (tmp_path / "hash").write_text(64 * "0")
    with pytest.raises(Fail, match=f"is {digest}, but .* has '0000"):
        session(folder / "model.onnx", options)
    session(folder / "model.onnx", {**options, "check_hash": False})


@pytest.mark.parametrize(
    ("options", "device"), [({"target": "opencl"}, "opencl:0"), ({"device": "opencl", "device_id": 1}, "opencl:1")]
)
def test_device_is_chosen(options, device):
    program = f"import sessions as s; s.check(s.layer(), s.layer_feeds(), options={options})"
    environment = {**os.environ, "POCL_DEVICES": "pthread pthread"}  # read once in a process
    done = run(sys.executable, "-c", program, env=environment)
    assert f"it runs on {device}" in done.stderr


def test_missing_device_is_an_error():
    with pytest.raises(Fail, match="cuda:7"):
        session(layer(), {"target": "cuda", "device_id": 7})


@pytest.mark.parametrize(
    ("options", "config", "is_kept"),
    [
        ({}, {}, True),
        ({"denormals": "zero"}, {}, False),
        ({}, {"session.set_denormal_as_zero": 1}, False),
        ({"denormals": "keep"}, {"session.set_denormal_as_zero": 1}, True),
    ],
)
def test_denormals(options, config, is_kept):
    # In a process of its own, since ONNX Runtime's switch stays on in the thread that makes the first session.
    script = f"""
import numpy as np
from graphs import model, node, value
from sessions import session
feeds = {{"x": np.float32([1e-40])}}
source = model([node("Mul", "x large", "y")], feeds, [value("y", [1])], {{"large": np.float32(1e30)}})
print(session(source, {options}, {config}).run(None, feeds)[0][0] != 0)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == str(is_kept)
