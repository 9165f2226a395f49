"""`ingot_add_model` and the package beside a library, for other systems than the host's."""

import shutil

import onnx
import pytest
from commands import DIGITS, EXAMPLES, SEVEN, command, digits_library
from windows import MINGW, run, wine

WINDOWS = ("-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={MINGW}-gcc-posix")


def configure(folder, text, *flags, generator="Ninja", **options):
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.16)\n{text}")
    package = f"-Dingot_DIR={command('--cmake-dir').stdout.strip()}"
    return run("cmake", "-S", folder, "-B", folder / "build", "-G", generator, package, *flags, **options)


@pytest.mark.parametrize(
    ("system", "processor", "more", "target"),
    [
        ("Linux", "riscv64", "", "linux-riscv64"),
        ("Linux", "armv6l", "", "linux-armv6l"),
        ("Linux", "x86_64", "set(CMAKE_SIZEOF_VOID_P 4)", "linux-x86"),
        ("Darwin", "arm64", "set(CMAKE_OSX_ARCHITECTURES arm64 x86_64)", "macos-arm64;x86_64"),
        ("FreeBSD", "amd64", "", "freebsd-x64"),
    ],
)
def test_a_target_that_ingot_lacks_is_refused_when_configuring(tmp_path, system, processor, more, target):
    flags = (f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_SYSTEM_PROCESSOR={processor}")
    for use in (
        f'find_package(ingot REQUIRED)\ningot_add_model(digits "{DIGITS}")',
        f'find_package(digits REQUIRED PATHS "{digits_library("digits.so").parent}")',
    ):
        done = configure(tmp_path, f"project(user NONE)\n{more}\n{use}", *flags, check=False)
        assert done.returncode != 0
        assert "Ingot cannot compile" in done.stderr
        assert target in done.stderr


@pytest.mark.parametrize(
    ("system", "processor", "more", "target"),
    [
        ("Linux", "aarch64", "", "linux-arm64"),
        ("Linux", "armv7l", "", "linux-armv7"),
        ("Linux", "aarch64", "set(CMAKE_SIZEOF_VOID_P 4)", "linux-armv7"),
        ("Windows", "AMD64", "set(MSVC_C_ARCHITECTURE_ID X86)", "windows-x86"),
        ("Windows", "AMD64", "set(MSVC_CXX_ARCHITECTURE_ID ARM64)", "windows-arm64"),
        ("Darwin", "arm64", "set(CMAKE_OSX_ARCHITECTURES x86_64)", "macos-x64"),
    ],
)
def test_the_target_is_that_of_the_compiler(tmp_path, system, processor, more, target):
    text = f'project(user NONE)\n{more}\nfind_package(ingot REQUIRED)\ningot_add_model(digits "{DIGITS}")'
    configure(tmp_path, text, f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_SYSTEM_PROCESSOR={processor}")
    assert f"--target {target} " in (tmp_path / "build" / "build.ninja").read_text()


@pytest.mark.parametrize(("generator", "below"), [("Unix Makefiles", ""), ("Ninja Multi-Config", "Debug")])
def test_the_dll_is_put_beside_each_program_and_renewed(tmp_path, generator, below):
    """The program is in another folder, is declared later, and reaches the model through a library."""
    source = tmp_path / "with space"
    for folder in "models", "app":
        (source / folder).mkdir(parents=True)
    shutil.copy(DIGITS, source / "models")
    (source / "models" / "CMakeLists.txt").write_text("""
        ingot_add_model(digits digits.onnx OPTIONS --cpu baseline --embed-limit 0)
        add_library(between INTERFACE)
        target_link_libraries(between INTERFACE digits)
        add_library(my::between ALIAS between)
    """)
    (source / "app" / "CMakeLists.txt").write_text(f"""
        add_executable(classify "{EXAMPLES}/c/classify.c")
        target_link_libraries(classify PRIVATE $<BUILD_INTERFACE:my::between>)
    """)
    text = "project(user C)\nfind_package(ingot REQUIRED)\nadd_subdirectory(models)\nadd_subdirectory(app)"
    configure(source, text, *WINDOWS, generator=generator)

    def answer():
        run("cmake", "--build", source / "build", "--target", "classify")
        return wine(source / "build" / "app" / below / "classify.exe", SEVEN.name, cwd=SEVEN.parent).stdout

    assert answer().startswith("This is a 7")
    changed = onnx.load(DIGITS)
    bias = next(tensor for tensor in changed.graph.initializer if list(tensor.dims) == [10])
    bias.raw_data = bytes(12) + b"\0\0\x7a\x44" + bytes(24)  # 1000 for the three
    onnx.save(changed, source / "models" / "digits.onnx")
    assert answer().startswith("This is a 3")
