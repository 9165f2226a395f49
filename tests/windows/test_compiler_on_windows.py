"""The zip's ingot.exe under Wine. `make test-windows` builds it, which takes minutes, into INGOT_DIST."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import windows
from hosts import ROOT, WINDOWS, new_folder, product_library, save_product


def the_zip():
    [archive] = Path(os.environ["INGOT_DIST"]).glob("ingot-*-windows-x64.zip")
    return archive


@functools.cache
def unpacked():
    shutil.unpack_archive(the_zip(), folder := new_folder() / "Mes Téléchargements")
    return folder / the_zip().stem


def ingot_exe(*arguments, **options):
    return WINDOWS.run(unpacked() / "bin" / "ingot.exe", *arguments, **options)


def test_it_runs_the_first_screen_of_the_readme():
    windows.run(sys.executable, ROOT / "scripts" / "check_product.py", the_zip(), env=windows.wine_environment(64))


def test_it_has_the_cmake_package_the_headers_and_the_licences():
    assert ingot_exe("--cmake-dir").stdout.strip().endswith("cmake")
    for file in "cmake/ingotConfig.cmake", "include/ingot/ingot.hpp", "licenses/LICENSE", "licenses/ziglang/LICENSE":
        assert (unpacked() / file).is_file()


EXTENSIONS = {
    "windows-x64": "dll",
    "windows-x86": "lib",
    "linux-armv7": "so",
    "android-arm64": "so",
    "macos-arm64": "dylib",
    "ios-arm64": "a",
    "wasm32": "wasm",
}


@pytest.mark.parametrize(("target", "extension"), EXTENSIONS.items())
def test_it_writes_the_bytes_that_the_linux_compiler_writes(target, extension, tmp_path):
    wanted = product_library(target, extension)
    source = Path(shutil.copy(wanted.with_suffix(".onnx"), tmp_path))
    ingot_exe("compile", source, "-o", tmp_path / wanted.name, "--target", target, "--cpu", "native")
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(file.name for file in wanted.parent.iterdir())
    for file in wanted.parent.iterdir():
        assert (tmp_path / file.name).read_bytes() == file.read_bytes(), file.name


@pytest.mark.parametrize("place", ["with spaces/模型/модель", "/".join(["long" * 15] * 6)], ids=["unicode", "long"])
def test_paths(place, tmp_path):
    folder = tmp_path / place
    folder.mkdir(parents=True)
    library = folder / "模型 файл.dll"
    for _ in ("new", "again"):
        ingot_exe(
            "compile",
            save_product(folder / "модель.onnx"),
            "-o",
            library,
            "--name=a",
            "--cpu=native",
            "--embed-limit=0",
        )
    assert len(list(folder.iterdir())) == 6
    assert "模型 файл.dll" in ingot_exe("inspect", library).stdout
    ingot_exe("bench", library, "--dim", "rows=4", "--runs=1")


def test_a_dll_in_use_is_reported(tmp_path):
    library = Path(shutil.copy(product_library("windows-x64", "dll"), tmp_path))
    (tmp_path / "holder.c").write_text("""
        #include <stdio.h>
        #include <windows.h>
        int main(void) { puts(LoadLibraryA("product.dll") ? "loaded" : "failed"); fflush(stdout); getchar(); }""")
    command = ["wine", WINDOWS.build(tmp_path / "holder", tmp_path / "holder.c")]
    with subprocess.Popen(
        command, env=windows.wine_environment(64), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline().strip() == b"loaded"
        done = ingot_exe("compile", save_product(tmp_path / "newer.onnx", 2), "-o", library, check=False)
    assert done.returncode == 1
    assert "a running program has it loaded" in done.stderr
    assert library.read_bytes() == product_library("windows-x64", "dll").read_bytes()


@pytest.mark.parametrize("place", ["short", "/".join(["long" * 15] * 6)], ids=["short", "long"])
def test_the_users_files_survive(place, tmp_path):
    folder = tmp_path / place
    folder.mkdir(parents=True)
    source = save_product(folder / "net.onnx")
    (folder / "NET.H").write_text("mine")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert "net.h' exists" in ingot_exe("compile", source, "-o", folder / "net.dll", check=False).stderr
    assert "is an input" in ingot_exe("bench", source, "--trace", folder / "NET.onnx", "--force", check=False).stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
