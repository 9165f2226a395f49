"""C and C++ programs that call a library: on Linux, on an old processor, and under Wine with both Windows ABIs."""

import re
import shutil

import ingot
import numpy as np
import pytest
from commands import DIGITS, ROOT, STRICT, assert_right_answer, digits_library, linux_program, seven
from graphs import model, new_folder, node, value
from hosts import product_library
from windows import MINGW, mingw, msvc_link, msvc_object, run, system_library, wine

PROGRAMS = ROOT / "tests" / "programs"
API = {
    "ingot_library",
    *(f"digits_{name}" for name in ["create", "destroy", "infer", "model", "query", "run", "run_values", "trim"]),
}


@pytest.fixture
def folder(tmp_path):
    """Holds the libraries of both systems, and the input of host.c."""
    for name in "digits.so", "digits.dll":
        shutil.copytree(digits_library(name).parent, tmp_path, dirs_exist_ok=True)
    seven().tofile(tmp_path / "image.bin")
    return tmp_path


def mingw_program(folder, source):
    return mingw(folder / "program.exe", PROGRAMS / source, f"-I{folder}", folder / "digits.lib")


def msvc_program(folder, source):
    compiled = msvc_object(folder / "program.obj", PROGRAMS / source, f"-I{folder}")
    return msvc_link(folder / "program.exe", compiled, folder / "digits.lib", system_library("msvcrt"))


@pytest.mark.parametrize("build", [mingw_program, msvc_program])
def test_windows_program_gets_onnx_runtimes_answer_on_two_threads(folder, build):
    assert wine(build(folder, "host.c"), cwd=folder).stdout.startswith("2 threads")
    assert_right_answer(folder)


@pytest.mark.parametrize(("processor", "chosen"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_portable_library_runs_on_an_old_processor(folder, processor, chosen):
    done = run("qemu-x86_64", "-cpu", processor, linux_program(folder, "host.c"), cwd=folder)
    assert done.stdout == f"2 threads, {chosen}\n"
    assert_right_answer(folder)


def test_narrowed_library_refuses_an_old_processor(folder):
    ingot.compile(DIGITS, folder / "digits.so", cpu="avx2")
    done = run("qemu-x86_64", "-cpu", "Nehalem", linux_program(folder, "host.c"), cwd=folder, check=False)
    assert done.returncode == 1
    assert "--cpu portable" in done.stdout


def test_every_mistake_of_a_caller_is_an_error_code(folder):
    assert run(linux_program(folder, "mistakes.c")).stdout == "0 failures\n"
    assert wine(mingw_program(folder, "mistakes.c")).stdout == "0 failures\n"


def test_cpp_wrapper(folder):
    flags = ("-std=c++17", *STRICT, PROGRAMS / "wrapper.cpp", f"-I{ROOT / 'include'}")
    inputs = [value("b", [1], np.int64), value("a", ["rows", 2], np.int64)]
    source = model([node("Sub", "a b", "difference"), node("Add", "b b", "twice")], inputs, "difference twice")
    for extension in "so", "dll":
        shutil.copy(folder / f"digits.{extension}", folder / f"copy.{extension}")
        (folder / f"cut.{extension}").write_bytes((folder / f"digits.{extension}").read_bytes()[:200])
        ingot.compile(source, folder / f"subtract.{extension}", cpu="baseline")
    shutil.copy(product_library("linux-armv7", "so"), folder / "armv7.so")
    run("g++", *flags, "-ldl", "-o", folder / "wrapper")
    assert run("./wrapper", "digits.so", "copy.so", "subtract.so", cwd=folder).stdout == "0 failures\n"
    libraries = ("digits.dll", "copy.dll", "subtract.dll")
    assert wine(mingw(folder / "wrapper.exe", *flags), *libraries, cwd=folder).stdout == "0 failures\n"


def test_dll_imports_only_kernel32_and_exports_only_the_api():
    listing = run(f"{MINGW}-objdump", "-p", digits_library("digits.dll")).stdout
    assert re.findall(r"DLL Name: (\S+)", listing.replace("KERNEL32", "kernel32")) == ["kernel32.dll"]
    names = listing.split("[Ordinal/Name Pointer] Table")[1].split("\n\n")[0]
    assert set(re.findall(r"\] +(\w+)", names)) == API


def test_shared_object_needs_only_libc_and_exports_only_the_api():
    library = digits_library("digits.so")
    needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout))
    assert {"libc.so.6"} <= needed <= {"libc.so.6", "libpthread.so.0", "libdl.so.2"}
    assert set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()) == API


@pytest.mark.parametrize("name", ["digits.so", "digits.dll"])
def test_same_input_gives_same_bytes(tmp_path, monkeypatch, name):
    first = digits_library(name).parent
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    second = ingot.compile(shutil.copy(DIGITS, tmp_path / "moved.onnx"), new_folder() / name).parent
    assert {file.name: file.read_bytes() for file in second.iterdir()} == {
        file.name: file.read_bytes() for file in first.iterdir()
    }
