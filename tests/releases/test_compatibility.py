"""What each release in tests/releases made must still work. Never change those files; `make release-files` adds more.

tests/tools/provider/test_provider_contexts.py runs their EPContext models.
"""

import json
import shutil
import zipfile
from pathlib import Path

import hosts
import ingot
import numpy as np
import onnx
import pytest
from commands import assert_right_answer, command, digits_library, linux_program, report, seven
from graphs import assert_same, build, kernels, random, reference, whole
from javascript import NODE
from PIL import Image
from sample_models import convolution
from windows import run

RELEASES = Path(__file__).parent
X = whole(9, 64)
WANTED = [X @ hosts.matrix(), X / np.float32(3)]


def each_release_with(pattern):
    """A format has a file in every release since its first."""
    releases = sorted({file.parent for file in RELEASES.glob(f"*/{pattern}")})
    return pytest.mark.parametrize("release", releases, ids=[release.name for release in releases])


def test_this_release_has_its_files():
    assert (RELEASES / command("--version").stdout.split()[1] / "product.so").exists()


@each_release_with("digits.h.txt")
def test_a_program_compiled_against_its_header_runs_with_a_new_library(release, tmp_path):
    shutil.copy(release / "digits.h.txt", tmp_path / "digits.h")
    shutil.copy(digits_library("digits.so"), tmp_path)
    seven().tofile(tmp_path / "image.bin")
    run(linux_program(tmp_path, "host.c"), cwd=tmp_path)
    assert_right_answer(tmp_path)


@pytest.mark.parametrize("header", sorted(RELEASES.glob("*/*.h.txt")), ids=lambda path: "/".join(path.parts[-2:]))
@pytest.mark.parametrize("order", [1, -1])
def test_its_header_and_a_new_one_go_together(header, order):
    headers = [header, hosts.product_library("linux-x64", "so").with_suffix(".h")][::order]
    run("gcc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-include", headers[0], "-xc", headers[1])


@each_release_with("product.so")
def test_python_and_c_load_its_library(release):
    assert_same(ingot.load(release / "product.so").run({"x": X}), WANTED)
    assert_same(hosts.LINUX.infer(release / "product.so", [X], WANTED)[0], WANTED)


@each_release_with("product.so")
def test_the_commands_read_its_library(release, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command("run", release / "product.so", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz")
    assert_same(list(np.load(tmp_path / "y.npz").values()), WANTED)
    described = report("inspect", release / "product.so")
    assert described["compiler_version"] == release.name
    assert described["models"][0]["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["rows", 64]}]
    assert report("bench", release / "product.so", "--profile", "--runs", "1")["layers"]


@each_release_with("tuning.json")
def test_its_tuning_record_still_chooses_the_method(release):
    assert "conv.winograd2x2" in kernels(build(convolution(), tuning=release / "tuning.json"))


@each_release_with("quantization.json")
def test_its_quantization_record_replays(release):
    source, feeds = onnx.load(release / "unquantized.onnx"), {"x": random(1, 8, 6, 6)}
    library = build(source, quantization=release / "quantization.json")
    assert "conv.int8" in kernels(library)
    assert_same(ingot.load(library).run(feeds), reference(source, feeds), tolerance=0.03)


@each_release_with("external.so.weights")
def test_its_weight_file_is_found(release):
    assert_same(ingot.load(release / "external.so").run({"x": X}), WANTED)
    assert report("inspect", release / "external.so")["weight_file"] == "external.so.weights"


@each_release_with("product.wasm")
def test_its_webassembly_module_runs_and_can_be_inspected(release):
    assert_same(NODE.infer(release / "product.wasm", [X], WANTED)[0], WANTED)
    assert report("inspect", release / "product.wasm")["compiler_version"] == release.name


def assert_holds(now, then):
    """A report may gain members."""
    if isinstance(then, dict):
        for key, member in then.items():
            assert_holds(now[key], member)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@each_release_with("report.txt")
def test_a_report_says_what_it_said(release):
    assert_holds(report("inspect", "product.so", cwd=release), json.loads((release / "report.txt").read_text()))


@each_release_with("picture.so")
def test_its_library_takes_a_picture_and_knows_its_labels(release, tmp_path):
    picture = np.full((9, 7, 3), [10, 200, 30], np.uint8)
    assert_same(ingot.load(release / "picture.so").run({"image": picture}), [np.float32([[10, 200, 30]])])
    Image.fromarray(picture).save(tmp_path / "p.png")
    assert "green" in command("run", release / "picture.so", "-i", tmp_path / "p.png", "--top=1").stdout


@each_release_with("text.so")
def test_its_library_takes_texts(release):
    assert_same(ingot.load(release / "text.so").run({"text": ["ac", "z"]}), [np.float32([[ord("b")], [ord("z")]])])


@each_release_with("state.so")
def test_its_library_keeps_a_state(release):
    loaded, x = ingot.load(release / "state.so"), np.float32([1, 2])
    assert_same([loaded.run({"x": x})[0] for _ in range(2)], [-x, -2 * x])


@each_release_with("talk.so")
def test_its_language_model_chats(release):
    assert "".join(ingot.load_language_model(release / "talk.so").chat([{"role": "user", "content": "?"}])) == "Hi!"
    assert command("generate", release / "talk.so", "--chat", "?").stdout.strip() == "Hi!"


@each_release_with("commands.txt")
def test_its_outputs_are_replaced_without_force(release, tmp_path):
    with zipfile.ZipFile(release / "outputs.zip") as archive:
        archive.extractall(tmp_path)
    for line in (release / "commands.txt").read_text().splitlines():
        command(*line.split(), cwd=tmp_path)
