"""Whatever the texts in a model hold, they stay text; and a model reaches no file outside its folder."""

import json
import os

import ingot
import numpy as np
import onnx
import pytest
from commands import command, report
from graphs import assert_same, build, model, node, value, whole
from ingot._vision_library import cached_library
from test_file_corners import DATA, put, with_data_at
from windows import run

BREAKOUT = "\n#error escaped\n"
TEXTS = [
    f"*/{BREAKOUT}/*",
    f'";{BREAKOUT}"',
    f')"{BREAKOUT}',
    f"*\\\n/{BREAKOUT}",
    f"*??/\n/{BREAKOUT}",
    "\r#error escaped\r",
    "ends the line with \\",
    "{} {0} { %s %n",
    '")\nmessage(FATAL_ERROR escaped)\n${CMAKE_COMMAND}',
    "\x7fIngot description\x1a0000000000000002{}",
    "\x1b[2J\u202e\u2028",
    "linux",
    "NULL",
    "error",
    "../../escaped",
]


@pytest.fixture(scope="module")
def library():
    """Each text is a name of an input, an output and a node, a doc string, a key and a value."""
    nodes = [node("Gather", [text, "at"], [text + "'"], name=text, doc_string=text) for text in TEXTS]
    inputs = [value("at", [], np.int64), *(value(text, [3]) for text in TEXTS)]
    source = model(nodes, inputs, [onnx.ValueInfoProto(name=text + "'", doc_string=text) for text in TEXTS])
    onnx.helper.set_model_props(source, {text: text for text in TEXTS})
    source.doc_string = source.producer_name = source.graph.name = "".join(TEXTS)
    return build(source, cpu="baseline")


def test_texts_come_back_from_the_library_unchanged(library):
    loaded, feeds = ingot.load(library), {text: whole(3, seed=seed) for seed, text in enumerate(TEXTS)}
    assert [port.name for port in loaded.inputs[1:]] == TEXTS
    assert loaded.metadata == ingot.inspect(library)["models"][0]["metadata"] == {text: text for text in TEXTS}
    assert_same(loaded.run(feeds | {"at": np.int64(1)}), [feeds[text][1] for text in TEXTS])
    with pytest.raises(ingot.Error) as refused:
        loaded.run(feeds | {"at": np.int64(3)})
    assert str(refused.value).startswith("node '*/?#error escaped?/*': index 3 is out of range")


@pytest.mark.parametrize("language", ["c -std=c99", "c -std=gnu11", "c++ -std=c++17"])
def test_the_header_compiles(library, language):
    run("gcc", "-x", *language.split(), "-Wall", "-Werror", "-fsyntax-only", library.with_suffix(".h"))


def test_no_text_of_the_model_reaches_the_cmake_package(library):
    assert "escaped" not in (library.parent / "modelConfig.cmake").read_text()


def test_a_file_name_stays_text_in_the_cmake_package(tmp_path):
    name = 'a") message(FATAL_ERROR ${b} @c@.so'
    ingot.compile(model([node("Neg", "x", "y")], [value("x", [1])], "y"), tmp_path / name, name="net", cpu="baseline")
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(user C)", "find_package(net REQUIRED)"]
    lines += ["get_target_property(file net::net IMPORTED_LOCATION)", 'message(STATUS "found ${file}")']
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    done = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-Dnet_DIR={tmp_path}")
    assert f"found {tmp_path / name}\n" in done.stdout


def test_reports_and_traces_are_json(library, tmp_path):
    layers = report("bench", library, "--profile", "--trace", tmp_path / "trace.json", "--runs", "1")["layers"]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [layer["name"] for layer in layers] == [event["name"] for event in events] == TEXTS
    for arguments in ["inspect"], ["bench", "--profile", "--runs", "1"]:
        assert command(*arguments, library).stdout.replace("\n", "").isprintable()


def test_a_name_in_a_message_takes_no_number_of_it():
    only = node("MatMul", ["{}", "a{}"], "y")
    loaded = ingot.load(build(model([only], [value("{}", ["n"]), value("a{}", ["n"])], "y")))
    with pytest.raises(ingot.Error, match=r"is 3, but must equal .*, which is 2"):
        loaded.run({"{}": whole(2), "a{}": whole(3)})


def test_a_port_whose_name_c_cannot_hold_is_refused():
    with pytest.raises(ingot.Error, match=r"'a\\x00b'.*zero byte"):
        build(model([node("Add", ["a", "a\0b"], "y")], [value("a", [1]), value("a\0b", [1])], "y"))


@pytest.mark.parametrize("location", ["link.data", "folder/net.data", "sub/../../net.data", "../inner2/net.data"])
def test_external_data_cannot_leave_the_folder_through_links_or_dots(tmp_path, location):
    source = put(tmp_path / "inner/net.onnx", with_data_at(location))
    put(tmp_path / "inner2/net.data", DATA)
    (source.parent / "sub").mkdir()
    (source.parent / "link.data").symlink_to(put(tmp_path / "net.data", DATA))
    (source.parent / "folder").symlink_to(tmp_path)
    with pytest.raises(ingot.Error, match="lie under the model's folder"):
        build(source)


def test_external_data_that_is_no_file_does_not_hang_the_compiler(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ingot.Error, match="not a file"):
        build(put(tmp_path / "net.onnx", with_data_at("pipe")))


def test_a_cache_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    cache.mkdir()
    cache.chmod(0o777)
    monkeypatch.setenv("INGOT_CACHE_DIR", str(cache))
    with pytest.warns(UserWarning, match="nothing is cached.*cache', from INGOT_CACHE_DIR.*others write"):
        build(model([], [value("x", [1])], "x"), cpu="baseline")
    assert list(cache.iterdir()) == []
    with pytest.raises(ingot.Error, match="other users can write"):
        cached_library()
