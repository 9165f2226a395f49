"""EPContext models: made by the provider, and run without a compiler."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime_ep_ingot
import pytest
import windows
from graphs import assert_same, new_folder, reference
from hosts import PROGRAMS, ROOT
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from sessions import CACHE, NAME, layer, layer_feeds, saved, session, split_model

BUILD = Path(onnxruntime_ep_ingot.__file__).parents[2]
RELEASES = ROOT / "tests" / "releases"
AVX2 = {"target": "llvm -mcpu=core-avx2"}


def make_context(source, embedded, options=AVX2):
    path = new_folder() / "context.onnx"
    config = {"ep.context_enable": 1, "ep.context_embed_mode": int(embedded), "ep.context_file_path": path}
    session(source, options, config, alone=False)
    return path


def changed(path, **attributes):
    source = onnx.load(path)
    for attribute in source.graph.node[0].attribute:
        if attribute.name in attributes:
            attribute.s = attributes[attribute.name]
    return saved(source, path.parent, "changed.onnx")


@pytest.mark.parametrize("embedded", [True, False])
def test_context_runs_elsewhere_without_a_compiler(embedded, tmp_path, monkeypatch):
    made = make_context(split_model(), embedded)
    assert [node.op_type for node in onnx.load(made).graph.node] == ["EPContext", "Inverse", "EPContext"]
    assert len(list(made.parent.iterdir())) == (1 if embedded else 3)
    moved = shutil.move(made.parent, tmp_path / "moved")
    monkeypatch.setenv("INGOT_COMPILER", "/no/such/ingot")
    loaded = session(moved / made.name, {"cache_dir": tmp_path / "cache"}, alone=False)
    assert_same(loaded.run(None, layer_feeds()), reference(split_model(), layer_feeds()))


def test_context_is_portable_and_goes_beside_its_source_by_default(tmp_path):
    session(saved(layer(), tmp_path), config={"ep.context_enable": 1})
    [library] = tmp_path.glob("model_ingot_*.so")
    assert b'"instruction_sets":["baseline","avx2","avx512"]' in library.read_bytes()
    content = (tmp_path / "model_ctx.onnx").read_bytes()
    with pytest.raises(Fail, match=r"given as bytes, so set ep\.context_file_path"):
        session(content)
    loaded = session(content, config={"ep.context_file_path": tmp_path / "model_ctx.onnx"})
    assert_same(loaded.run(None, layer_feeds(9)), reference(layer(), layer_feeds(9)))


def test_model_compiler_makes_a_context(tmp_path):
    onnxruntime_ep_ingot.register()
    options = onnxruntime.SessionOptions()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    options.add_provider_for_devices(devices, {"cache_dir": str(CACHE), **AVX2})
    onnxruntime.ModelCompiler(options, saved(layer(1), tmp_path)).compile_to_file(str(tmp_path / "compiled.onnx"))
    assert len(list(tmp_path.glob("compiled_ingot_*.so"))) == 1
    assert_same(session(tmp_path / "compiled.onnx").run(None, layer_feeds()), reference(layer(1), layer_feeds()))


def test_library_of_another_model_is_refused():
    first, second = (make_context(layer(seed), embedded=False) for seed in (1, 2))
    [library], [other] = first.parent.glob("*.so"), second.parent.glob("*.so")
    other.replace(library)
    with pytest.raises(Fail, match="is damaged, or belongs to another model"):
        session(first)
    with pytest.raises(Fail, match=rf"cannot read '.*{other.name}'"):
        session(second)


@pytest.mark.parametrize(
    ("embedded", "attributes", "message"),
    [
        (True, {"ep_cache_context": b"\x7fELF"}, "its library is damaged, or belongs to another model"),
        (True, {"notes": b""}, "'notes' is missing or damaged"),
        (True, {"notes": b"ingot-context 2 0", "ep_sdk_version": b"9.0"}, "made by Ingot '9.0', in a format that"),
        (True, {"hardware_architecture": b"linux-arm64"}, "made for 'linux-arm64', but this machine is linux-x64"),
        (False, {"ep_cache_context": b"../model.so"}, "must be given by a relative path and lie under"),
    ],
)
def test_context_that_does_not_belong_is_refused(embedded, attributes, message):
    with pytest.raises(Fail, match=f"cannot use the EPContext node .*{message}"):
        session(changed(make_context(layer(1), embedded), **attributes))


def test_context_in_a_node_of_other_types_is_refused():
    source = onnx.load(make_context(layer(1), embedded=True))
    source.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT32
    with pytest.raises(Fail, match="the library's input 'x' has another type than the model's"):
        session(source)


@pytest.mark.parametrize("name", ["embedded.onnx", "beside.onnx"])
@pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.glob("[0-9]*")))
def test_contexts_of_earlier_releases_still_run(release, name):
    """Never make these files again."""
    x = np.arange(-4, 4, dtype=np.float32).reshape(4, 2)
    wanted = np.maximum(x @ np.float32([[1, -2, 3], [4, 5, -6]]), 0)
    assert_same(session(RELEASES / release / name).run(None, {"x": x}), [wanted])


def sign(library):
    """Changes what a signing tool does: the header's checksum, the entry for the certificates, and the file's end."""
    content = bytearray(library.read_bytes())
    optional_header = int.from_bytes(content[0x3C:0x40], "little") + 24
    struct.pack_into("<I", content, optional_header + 64, 0x12345)
    struct.pack_into("<II", content, optional_header + 144, len(content), 16)
    library.write_bytes(content + struct.pack("<IHH8s", 16, 0x200, 2, b"signed"))


@pytest.mark.parametrize("form", ["embedded", "embedded, as bytes", "beside", "beside, signed"])
def test_c_host_runs_a_context_on_windows(form, tmp_path):
    path = make_context(layer(), "embedded" in form, {"target": "llvm -mtriple=x86_64-pc-windows-msvc -mcpu=core-avx2"})
    with pytest.raises(Fail, match="made for 'windows-x64', but this machine is linux-x64"):
        session(path)
    if "signed" in form:
        sign(*path.parent.glob("*.dll"))
    headers = BUILD / "provider" / "dependencies" / "include"
    host = windows.mingw(tmp_path / "host.exe", PROGRAMS / "onnxruntime_host.c", "-municode", "-isystem", headers)
    site = BUILD / "provider-windows" / "site"
    libraries = site / "onnxruntime/capi/onnxruntime.dll", site / "onnxruntime_ep_ingot/onnxruntime_ep_ingot.dll"
    x = layer_feeds(40)["x"]
    x.tofile(tmp_path / "x")
    arguments = [*map(windows.windows_path, (*libraries, path, tmp_path / "cache", tmp_path / "x", tmp_path / "y"))]
    arguments[3] = "-" if "bytes" in form else arguments[3]
    (temporary := tmp_path / "temporary").mkdir()
    folders = {"INGOT_CACHE_DIR": windows.windows_path(temporary)}
    # ONNX Runtime's search for devices starts Wine's desktop, which would keep a pipe open.
    with open(tmp_path / "log", "w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        status = subprocess.call(
            ["wine", host, *arguments], env=windows.wine_environment(64) | folders, timeout=600, **streams
        )
    assert status == 0, (tmp_path / "log").read_text(errors="replace")
    assert os.listdir(temporary) == []
    assert_same([np.fromfile(tmp_path / "y", np.float32).reshape(40, 48)], reference(layer(), {"x": x}))
