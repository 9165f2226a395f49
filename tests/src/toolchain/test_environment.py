"""What a compile makes of the machine around it: its cores, its cache folder, and Python's modules."""

import itertools
import os

import ingot
import pytest
from commands import command, refusal
from hosts import save_product
from windows import ZIG


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_product("net.onnx")


def most_compilers_at_once(folder, *flags, **options):
    """The toolchain logs when each of its processes starts and ends."""
    (folder / "zig").write_text(f"""#!/bin/sh
        echo 1 >> "{folder}/log"; /bin/sleep 0.3; "{ZIG}" "$@"; status=$?; echo -1 >> "{folder}/log"; exit $status
    """)
    (folder / "zig").chmod(0o755)
    command("compile", "net.onnx", "-o", "net.a", "--cpu=baseline", f"--toolchain={folder}", *flags, **options)
    return max(itertools.accumulate(map(int, (folder / "log").read_text().split())))


def one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


@pytest.mark.parametrize(("flags", "wanted"), [([], 1), (["--jobs=3"], 3)])
def test_compilers_are_as_many_as_the_usable_cores_or_the_jobs(tmp_path, flags, wanted):
    assert most_compilers_at_once(tmp_path, *flags, preexec_fn=one_core) == wanted


def test_jobs_cannot_be_negative():
    assert "--jobs" in refusal("compile", "net.onnx", "-o", "net.so", "--jobs=-1", status=2)


def test_a_cache_that_is_a_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "a_file").write_text("mine")
    monkeypatch.setenv("INGOT_CACHE_DIR", "a_file")
    with pytest.warns(UserWarning, match="nothing is cached.*'a_file', from INGOT_CACHE_DIR"):
        ingot.compile("net.onnx", "net.so", cpu="baseline", optimize=False, jobs=2)
    assert (tmp_path / "a_file").read_text() == "mine"


def test_a_library_that_hides_a_python_module(tmp_path):
    (tmp_path / "model.py").write_text("")
    with pytest.warns(UserWarning, match=r"'model\.so' hides 'model\.py'"):
        ingot.compile("net.onnx", "model.so", cpu="baseline")
    assert command("compile", "net.onnx", "-o", "other.so", "--cpu=baseline").stderr == ""
