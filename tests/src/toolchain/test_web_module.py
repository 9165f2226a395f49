"""The files of a compile for wasm32."""

import json
import re
import shutil

import ingot
import onnx
import pytest
from commands import DIGITS, command, refusal
from graphs import model, node, value
from javascript import network, network_library
from windows import run

FILES = ["net.d.mts", "net.mjs", "net.wasm"]


def test_three_files_that_hold_the_weights_once():
    files = sorted(network_library().parent.iterdir())
    assert [file.name for file in files] == FILES
    assert sum(file.stat().st_size for file in files) < 1.03 * network().ByteSize() + 400e3
    assert not re.search(r"^import |[\"']node:(?!worker_threads\\)", files[1].read_text(), re.MULTILINE)


def test_only_one_form_is_relaxed_and_only_in_its_multiply_adds(tmp_path):
    """The other relaxed instructions give other results on other processors."""
    content = network_library().read_bytes()
    index, end = json.JSONDecoder().raw_decode(content[:1000].decode("latin1"), content.index(b"{"))
    found = {}
    for form in index["forms"]:
        (tmp_path / "form.wasm").write_bytes(content[:8] + content[end + form["at"] :][: form["bytes"]])
        listing = run("llvm-objdump-22", "-d", tmp_path / "form.wasm").stdout
        assert "i32x4.dot_i16x8_s" in listing
        found[form["name"]] = set(re.findall(r": fd ([89a-f]. 02)", listing))  # the opcodes from 256 on
    assert found == {"baseline": set(), "relaxed": {"85 02"}}


def test_it_can_be_inspected_but_not_loaded():
    description = ingot.inspect(network_library())
    assert (description["target"], description["instruction_sets"]) == ("wasm32", ["baseline", "relaxed"])
    assert "JavaScript runs" in refusal("run", network_library())
    with pytest.raises(ingot.Error, match="JavaScript runs"):
        ingot.load(network_library())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o a.a --target wasm32", "never static"),
        ("-o a.wasm --target linux-x64", "ends in .so"),
        ("-o a.wasm --device cuda", "only on the CPU"),
        ("-o a.wasm --tune", "says little of WebAssembly"),
        ("-o a.wasm --embed-limit 9", "always holds its weights"),
        ("-o a.wasm --sanitize address", "only for Linux"),
        ("-o a.wasm --company Us", "only a DLL"),
        ("-o a.wasm --cpu avx2", "baseline,relaxed"),
    ],
)
def test_what_makes_no_sense_is_refused(tmp_path, arguments, words):
    assert words in refusal("compile", DIGITS, *arguments.split(), status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_vision_library_is_refused(tmp_path):
    assert "only a C API" in refusal("vision", "-o", tmp_path / "a.wasm", status=2)


def test_only_its_own_files_are_replaced_and_the_same_input_gives_the_same_bytes(tmp_path):
    onnx.save(model([node("Neg", "x", "y")], [value("x", [3])], "y"), tmp_path / "small.onnx")
    compile_small = ("compile", tmp_path / "small.onnx", "-o", "net.wasm")
    for name, own in zip(FILES, [b"export {};", b"// Mine\n", b"\0asm\1\0\0\0"], strict=True):
        (folder := tmp_path / f"with {name}").mkdir()
        (folder / name).write_bytes(own)
        assert f"'{name}' exists" in refusal(*compile_small, cwd=folder)
        assert [file.read_bytes() for file in folder.iterdir()] == [own]
    assert "import { create } from net.mjs" in command(*compile_small, "--force", cwd=folder).stdout
    command(*compile_small, cwd=(other := shutil.copytree(network_library().parent, tmp_path / "other")))
    assert [(folder / name).read_bytes() for name in FILES] == [(other / name).read_bytes() for name in FILES]
