"""Static libraries link into any program, beside each other."""

import functools
import re

import ingot
import pytest
import windows
from hosts import ARM64, ARMV7, LINUX, MUSL, PROGRAMS, WINDOWS, WINDOWS32, ingot_compile, new_folder, save_product
from windows import run

SOURCE = PROGRAMS / "two_static_libraries.c"


@functools.cache
def archive(target, name):
    folder = new_folder()
    library = folder / f"{name}.{'lib' if target.startswith('windows') else 'a'}"
    source = save_product(folder / "model.onnx", {"one": 1, "two": 2}[name])
    ingot_compile(source, "-o", library, "--target", target, "--cpu", "native", "--dim", "rows=512")
    return library


def both(target):
    libraries = [archive(target, name) for name in ("one", "two")]
    return [f"-I{library.parent}" for library in libraries], libraries


@pytest.mark.parametrize("host", [LINUX, MUSL, ARM64, WINDOWS, WINDOWS32, ARMV7], ids=lambda host: host.name)
def test_two_link_into_one_program(host, tmp_path):
    includes, libraries = both(host.target)
    host.run(host.build(tmp_path / "program", SOURCE, *includes, *libraries))


def test_two_link_into_a_program_for_microsofts_abi_without_a_c_runtime(tmp_path):
    includes, libraries = both("windows-x64")
    program = windows.msvc_object(tmp_path / "program.obj", SOURCE, "-DWITHOUT_RUNTIME", *includes)
    windows.wine(windows.msvc_link(tmp_path / "program.exe", program, *libraries))


def test_new_weights_change_the_time_stamp_of_their_object(tmp_path):
    """By the stamps, Microsoft's incremental linker decides which members to link again."""

    def stamps(library):
        text = run("llvm-readobj-22", "--file-headers", library).stdout
        return dict(re.findall(r"File: .*?\((\S+)\).*?TimeDateStamp: .*?\((0x\w+)\)", text, re.DOTALL))

    source = save_product(tmp_path / "model.onnx", 3)
    ingot_compile(source, "-o", tmp_path / "one.lib", "--target=windows-x64", "--cpu=native", "--dim=rows=512")
    before, after = stamps(archive("windows-x64", "one")), stamps(tmp_path / "one.lib")
    assert "0x0" not in before.values()
    assert [name for name in before if before[name] != after[name]] == ["one_schedule.o"]


def test_cmake_finds_each_systems_build_in_a_shared_folder(tmp_path):
    models = tmp_path / "models"
    models.mkdir()
    for scale, name, files in ((1, "one", ("one.dll", "lib $one.so")), (2, "two", ("two.a", "two.dll"))):
        source = save_product(tmp_path / "model.onnx", scale)
        for file in files:
            ingot_compile(source, "-o", models / file, "--name", name, "--cpu", "native", "--dim", "rows=512")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(one REQUIRED)
        find_package(one REQUIRED)
        find_package(two REQUIRED)
        add_executable(program {SOURCE})
        target_link_libraries(program one::one two::two)""")
    configure = ("cmake", "-GNinja", "-S", tmp_path, f"-DCMAKE_PREFIX_PATH={models}")
    for_windows = ("-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={windows.MINGW}-gcc-posix")
    for folder, flags in ((tmp_path / "linux", ()), (tmp_path / "windows", for_windows)):
        run(*configure, "-B", folder, *flags)
        run("cmake", "--build", folder)
    run(tmp_path / "linux" / "program")
    windows.wine(tmp_path / "windows" / "program.exe", cwd=models)

    for_arm = ("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64")
    refusal = run(*configure, "-B", tmp_path / "arm", *for_arm, check=False).stderr
    assert "compile with --target linux-arm64" in " ".join(refusal.split())


@pytest.mark.parametrize(
    "target", ["linux-x64", "linux-arm64", "windows-x64", "windows-arm64", "macos-arm64", "windows-x86", "linux-armv7"]
)
def test_every_global_carries_the_prefix(target):
    library = archive(target, "one")
    defined, undefined = (
        set(run("llvm-nm-22", "--extern-only", "--just-symbol-name", flag, library).stdout.split())
        for flag in ("--defined-only", "--undefined-only")
    )
    shared_constant = r"__(real|xmm|ymm|zmm)@|\?\?_C@|_fltused"
    assert [name for name in defined if not re.search(rf"one_|{shared_constant}|\.o:", name)] == []
    assert [name for name in undefined if re.match(r"_*(mem(cpy|move|set)|chkstk|au?ll(div|rem)|aeabi_)", name)] == []
    assert ingot.inspect(library)["target"] == target


@pytest.mark.parametrize("target", ["windows-x64", "windows-arm64"])
def test_no_comdat_section_lacks_its_symbol(target):
    """Microsoft's linker stops at one with LNK1143. The others accept it."""
    checked = 0
    for member in run("llvm-readobj-22", "--symbols", archive(target, "one")).stdout.split("\nFile: "):
        waiting = set()
        for symbol in member.split("Symbol {")[1:]:
            section = re.search(r"Section: .*\((-?\d+)\)", symbol)[1]
            if re.search(r"Selection: (?!0x0|Associative)", symbol):
                waiting.add(section)
                checked += 1
            else:
                waiting.discard(section)
        assert not waiting, member.splitlines()[0]
    assert checked > 10
