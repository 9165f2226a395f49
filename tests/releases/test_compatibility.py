"""What each release in tests/releases made must still work. Never change those files; add a folder for a release."""

import shutil

import hosts
import ingot
import numpy as np
import pytest
from commands import ROOT, assert_right_answer, command, digits_library, linux_program, report, seven
from graphs import assert_same, build, kernels, whole
from sample_models import convolution
from windows import run

pytestmark = pytest.mark.parametrize("release", sorted(ROOT.glob("tests/releases/[0-9]*")), ids=lambda path: path.name)

X = whole(9, 64)
WANTED = [X @ hosts.matrix(), X / np.float32(3)]


def test_a_program_compiled_against_its_header_runs_with_a_new_library(release, tmp_path):
    shutil.copy(release / "digits.h.txt", tmp_path / "digits.h")
    shutil.copy(digits_library("digits.so"), tmp_path)
    seven().tofile(tmp_path / "image.bin")
    run(linux_program(tmp_path, "host.c"), cwd=tmp_path)
    assert_right_answer(tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_its_header_and_a_new_one_go_together(release, order):
    headers = [release / "digits.h.txt", hosts.product_library("linux-x64", "so").with_suffix(".h")][::order]
    run("gcc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-include", headers[0], "-xc", headers[1])


def test_python_and_c_load_its_library(release):
    assert_same(ingot.load(release / "product.so").run({"x": X}), WANTED)
    assert_same(hosts.LINUX.infer(release / "product.so", [X], WANTED)[0], WANTED)


def test_the_commands_read_its_library(release, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command("run", release / "product.so", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz")
    assert_same(list(np.load(tmp_path / "y.npz").values()), WANTED)
    described = report("inspect", release / "product.so")
    assert described["compiler_version"] == release.name
    assert described["models"][0]["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["rows", 64]}]
    assert report("bench", release / "product.so", "--profile", "--runs", "1")["layers"]


def test_its_tuning_record_still_chooses_the_method(release):
    assert "conv.winograd2x2" in kernels(build(convolution(), tuning=release / "tuning.json"))
