"""Each example, built and run as its first lines say."""

import os
import re
import shutil
import sys

import ingot
import numpy as np
import onnx
import pytest
from commands import DIGITS, EXAMPLES, SEVEN, STRICT, command, digits_library, seven
from graphs import reference
from windows import TOOLS, mingw, run, wine

JAVA = TOOLS / "java" / "java"


def assert_finds_the_seven(done):
    probability = re.fullmatch(r"This is a 7, with probability (\S+)\n", done.stdout)[1]
    assert float(probability) == pytest.approx(reference(onnx.load(DIGITS), {"image": seven()})[0][0, 7], abs=1e-5)


def test_c(tmp_path):
    library = digits_library("digits.so")
    flags = (f"-I{library.parent}", library, f"-Wl,-rpath,{library.parent}")
    run("cc", "-Wall", "-Werror", EXAMPLES / "c" / "classify.c", *flags, "-o", tmp_path / "classify")
    assert_finds_the_seven(run(tmp_path / "classify", SEVEN))


def test_c_with_a_file_mapping_between_windows_processes(tmp_path):
    shutil.copytree(digits_library("digits.dll").parent, tmp_path, dirs_exist_ok=True)
    source = EXAMPLES / "c" / "shared_memory_windows.c"
    program = mingw(tmp_path / "shared_memory.exe", source, f"-I{tmp_path}", tmp_path / "digits.lib")
    assert wine(program).stdout.startswith("This is a 7")


def test_c_names_a_bgra_frame_with_only_the_dll_beside_it(tmp_path):
    (tmp_path / "classes.txt").write_text("zero one two three four five six seven eight nine".replace(" ", "\n"))
    library = ingot.compile(
        DIGITS, tmp_path / "classifier.dll", picture="image", labels=tmp_path / "classes.txt", cpu="native"
    )
    (shipped := tmp_path / "shipped").mkdir()
    shutil.copy(library, shipped)
    source = EXAMPLES / "c" / "frame.c"
    program = mingw(shipped / "frame.exe", source, "-std=c99", *STRICT, f"-I{tmp_path}", tmp_path / "classifier.lib")
    (seven()[0, 0] * 255).astype(np.uint8).repeat(60, 0).repeat(80 * 4, 1).tofile(tmp_path / "frame.bgra")
    assert wine(program, 640, 480, "frame.bgra", cwd=tmp_path).stdout.startswith("seven (")
    assert wine(program, 640, 481, "frame.bgra", cwd=tmp_path, check=False).returncode == 1
    assert len(source.read_text().splitlines()) < 30


def test_javascript(tmp_path):
    ingot.compile(DIGITS, tmp_path / "digits.wasm", cpu="baseline")
    assert_finds_the_seven(run("node", shutil.copy(EXAMPLES / "web" / "classify.mjs", tmp_path), SEVEN))


def configure(source, build, *flags):
    run("cmake", "-S", source, "-B", build, "-GNinja", f"-Dingot_DIR={command('--cmake-dir').stdout.strip()}", *flags)


def test_cpp_with_ingot_add_model_rebuilds_when_the_model_changes(tmp_path):
    source, build = tmp_path / "with space", tmp_path / "build"
    for name in "cpp", "digits":
        shutil.copytree(EXAMPLES / name, source / name)
    configure(source / "cpp", build)
    assert "Compiling the model" in run("cmake", "--build", build).stdout
    assert_finds_the_seven(run(build / "classify", SEVEN))
    assert "no work to do" in run("cmake", "--build", build).stdout

    changed = onnx.load(DIGITS)
    bias = next(tensor for tensor in changed.graph.initializer if list(tensor.dims) == [10])
    bias.raw_data = (np.eye(10, dtype=np.float32)[3] * 1000).tobytes()
    onnx.save(changed, source / "digits" / "digits.onnx")
    run("cmake", "--build", build)
    assert run(build / "classify", SEVEN).stdout.startswith("This is a 3")


def test_ingot_add_model_makes_a_static_library_for_windows(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(classify C)
        find_package(ingot REQUIRED)
        ingot_add_model(digits "{DIGITS}" STATIC OPTIONS --cpu baseline)
        add_executable(classify "{EXAMPLES}/c/classify.c")
        target_link_libraries(classify PRIVATE digits)
    """)
    cross = ("-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix")
    configure(tmp_path, tmp_path / "build", *cross)
    run("cmake", "--build", tmp_path / "build")
    assert_finds_the_seven(wine(tmp_path / "build" / "classify.exe", SEVEN.name, cwd=SEVEN.parent))


def test_python():
    assert_finds_the_seven(run(sys.executable, EXAMPLES / "python" / "classify.py", DIGITS, SEVEN))


def test_dask(tmp_path):
    library, pictures = digits_library("digits.so"), np.random.default_rng(0).random((40, 1, 8, 8), np.float32) ** 4
    np.save(tmp_path / "pictures.npy", pictures)
    done = run(sys.executable, EXAMPLES / "python" / "dask_batch.py", library, tmp_path / "pictures.npy")
    with ingot.load(library) as model:
        wanted = [str(model.run({"image": picture[None]})[0].argmax()) for picture in pictures]
    assert len(set(wanted)) > 1
    assert done.stdout.split() == wanted


def test_csharp(tmp_path):
    shutil.copy(digits_library("digits.so"), tmp_path / "libdigits.so")
    run("mcs", "-warnaserror", EXAMPLES / "csharp" / "Classify.cs", f"-out:{tmp_path / 'Classify.exe'}")
    assert_finds_the_seven(run("mono", tmp_path / "Classify.exe", SEVEN))


def test_java():
    source = EXAMPLES / "java" / "Classify.java"
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}
    done = run(JAVA, "--enable-native-access=ALL-UNNAMED", source, digits_library("digits.so"), SEVEN, env=environment)
    assert_finds_the_seven(done)
