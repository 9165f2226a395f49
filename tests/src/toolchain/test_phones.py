"""What is particular to Android and iOS. Android's libraries are also among the hosts of the other tests."""

import functools
import re
import shutil

import ingot
import numpy as np
import onnx
import pytest
from android import ANDROID_ARM64, ANDROID_X64, BIONIC
from commands import command
from graphs import model, node, value
from hosts import ingot_compile, new_folder, product_library
from windows import ZIG, run

PAGE = 16384
each_android = pytest.mark.parametrize("host", [ANDROID_ARM64, ANDROID_X64], ids=lambda host: host.name)

CALLER = """#include "twice.h"
int main(void) {
    ingot_instance* instance;
    static float x[64] = {0, 21}, y[64];
    return twice_create(0, &instance, 0) != 0 || twice_infer(instance, x, y, 0) != 0 || y[1] != 42;
}
"""


@functools.cache
def sources():
    """A folder with a small model and a program that calls it."""
    folder, constants = new_folder(), {"two": np.full(64, 2, np.float32) + np.arange(64, dtype=np.float32) - 1}
    onnx.save(model([node("Mul", "x two", "y")], [value("x", [64])], "y", constants), folder / "twice.onnx")
    (folder / "caller.c").write_text(CALLER)
    return folder


@functools.cache
def archive(target):
    return ingot.compile(sources() / "twice.onnx", new_folder() / "twice.a", target=target, cpu="baseline")


def imports(library):
    defined, undefined = (
        set(re.findall(r"^\S+(?<!:)$", run("llvm-nm-22", "-gj", *flags, library).stdout, re.MULTILINE))
        for flags in ((["-D"] if library.suffix == ".so" else []) + [only] for only in ("-U", "-u"))
    )
    return undefined - defined


def instructions(library):
    return run("llvm-objdump-22", "-d", "--no-show-raw-insn", library).stdout


@each_android
def test_a_shared_library_needs_only_bionic(host):
    library = product_library(host.target, "so")
    text = run("llvm-readelf-22", "--dynamic", "--notes", library).stdout
    assert re.findall(r"Shared library: \[(.*)]", text) == ["libc.so", "libdl.so"]
    assert "soname: [product.so]" in text
    assert "(HASH)" in text  # the only table that Android 5 reads
    assert not re.search(r"VERNEED|INIT|FINI|TEXTREL|RELR\b", text)
    assert re.search(r"NT_ANDROID_TYPE_IDENT\s+description data: 15 00 00 00", text)
    assert {"mmap", "dladdr"} <= imports(library) <= BIONIC


@each_android
def test_a_shared_library_suits_pages_of_16_kb(host):
    text = run("llvm-readelf-22", "--segments", product_library(host.target, "so")).stdout
    rows = re.findall(r"(LOAD|GNU_RELRO) +(0x\w+) (0x\w+) \w+ \w+ (0x\w+) [RWE ]+ (0x\w+)", text)
    assert [kind for kind, *_ in rows].count("GNU_RELRO") == 1
    assert len(rows) > 3
    for kind, *numbers in rows:
        offset, address, size, alignment = (int(number, 16) for number in numbers)
        assert (address - offset) % PAGE == 0
        assert alignment == PAGE if kind == "LOAD" else (address + size) % PAGE == 0


def test_the_register_of_the_shadow_call_stack_is_left_alone():
    assert re.search(r"\b[xw]18\b", instructions(product_library("linux-arm64", "so")))
    assert not re.search(r"\b[xw]18\b", instructions(product_library("android-arm64", "so")))


def test_a_static_library_links_into_an_apps_shared_one(tmp_path):
    library = archive("android-arm64")
    assert imports(library) <= BIONIC
    run(ZIG, "ld.lld", "-shared", "-ztext", "--whole-archive", library, "-o", tmp_path / "libapp.so")
    assert ".note.android.ident" not in run("llvm-readelf-22", "--sections", tmp_path / "libapp.so").stdout
    ANDROID_ARM64.run(ANDROID_ARM64.build(tmp_path / "app", sources() / "caller.c", f"-I{library.parent}", library))


def test_names_and_weights_that_an_apk_cannot_hold_are_explained(tmp_path):
    flags = (sources() / "twice.onnx", "--target", "android-x64", "--cpu", "baseline", "--embed-limit", "0")
    assert "give -o 'libtwice.so' --name twice" in ingot_compile(*flags, "-o", tmp_path / "twice.so").stderr
    assert "warning" not in ingot_compile(*flags, "-o", tmp_path / "libtwice.so", "--name", "twice").stderr
    x = np.ones(64, np.float32)
    assert ANDROID_X64.infer(tmp_path / "libtwice.so", [x], [x])[0][0][1] == 2
    (tmp_path / "libtwice.so.weights").unlink()
    with pytest.raises(AssertionError, match="outside the APK, and give its path in the setting weight_file"):
        ANDROID_X64.infer(tmp_path / "libtwice.so", [x], [x])


def declared_by_apple(symbol):
    """By the public headers that ziglang carries."""
    headers = ZIG.parent / "lib/libc/include/any-darwin-any"
    names = "dlfcn pthread sched _strings sys/fcntl sys/mman sys/sysctl _time unistd"
    text = "".join((headers / f"{name}.h").read_text() for name in names.split())
    return re.search(rf"\b{symbol.removeprefix('_')} ?\(", text) is not None


def link_for_ios(folder, library, platform, version):
    """With a description of libSystem that has only public functions."""
    public = [name for name in imports(library) if declared_by_apple(name)]
    (folder / "libSystem.tbd").write_text(f"""--- !tapi-tbd
tbd-version: 4
targets: [arm64-{platform}]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [arm64-{platform}]
    symbols: [dyld_stub_binder, {", ".join(public)}]
...
""")
    triple = f"arm64-apple-ios{version}{platform.removeprefix('ios')}"
    compiler = ("clang-22", f"--target={triple}", "-ffreestanding", "-fno-stack-protector", f"-I{library.parent}")
    run(*compiler, "-c", sources() / "caller.c", "-o", folder / "app.o")
    flags = ("-arch", "arm64", "-platform_version", platform, version, version, "-fatal_warnings", "-dead_strip")
    return run("ld64.lld-22", *flags, "app.o", library, "libSystem.tbd", "-o", "app", cwd=folder, check=False)


@pytest.mark.parametrize(
    ("target", "platform", "version"), [("ios-arm64", "ios", "13.0"), ("ios-simulator-arm64", "ios-simulator", "14.0")]
)
def test_an_ios_app_links_with_public_functions_only(target, platform, version, tmp_path):
    library = archive(target)
    headers = run("llvm-objdump-22", "--macho", "--private-headers", library).stdout
    stated = re.findall(r"platform (\S+)\s+sdk \S+\s+minos (\S+)", headers)
    assert stated == [(platform.replace("-", ""), version)] * headers.count("MH_MAGIC_64")
    assert not declared_by_apple("___ulock_wait")
    done = link_for_ios(tmp_path, library, platform, version)
    assert (done.returncode, done.stderr) == (0, "")
    assert ingot.inspect(tmp_path / "app")["target"] == target


def test_an_ios_archive_is_in_apples_format():
    """Apple's linker wants the table of symbols first, names in BSD's way, and objects at multiples of eight."""
    content, at, names = archive("ios-arm64").read_bytes(), 8, []
    while at < len(content):
        assert content.startswith(b"#1/", at)
        data = at + 60 + int(content[at + 3 : at + 16])
        assert data % 8 == 0
        names.append(content[at + 60 : data].rstrip(b"\0"))
        at += 60 + int(content[at + 48 : at + 58])
    assert names[0] == b"__.SYMDEF"
    assert len(set(names)) == len(names) > 2


def test_ios_code_suits_the_oldest_iphones():
    """The atomic instructions of Armv8.1 would show that the compiler takes a later processor for granted."""
    later = r"\t(cas|swp|ldadd)"
    assert re.search(later, instructions(archive("ios-simulator-arm64")))
    assert not re.search(later, instructions(archive("ios-arm64")))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "net.dylib"], "is always static; give -o 'net.a'"),
        (["-o", "net.a", "--device", "opencl"], "runs only on the CPU"),
    ],
)
def test_what_ios_lacks_is_refused(flags, message, tmp_path):
    done = ingot_compile(sources() / "twice.onnx", "--target", "ios-arm64", *flags, cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert message in done.stderr


def configure(folder, toolchain, text, **options):
    (folder / "toolchain.cmake").write_text(toolchain)
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.16)\n{text}")
    flags = ("-DCMAKE_TOOLCHAIN_FILE=toolchain.cmake", f"-Dingot_DIR={command('--cmake-dir').stdout.strip()}")
    return run("cmake", "-GNinja", "-S", folder, "-B", folder / "build", *flags, **options)


def ndk(triple):
    """The variables that the NDK's toolchain file sets."""
    return f"""
        set(ANDROID TRUE)
        set(CMAKE_SYSTEM_NAME Android)
        set(CMAKE_SYSTEM_VERSION 1)
        set(CMAKE_SYSTEM_PROCESSOR {triple.split("-")[0]})
        set(CMAKE_C_COMPILER_TARGET {triple})
        set(CMAKE_FIND_ROOT_PATH "${{CMAKE_CURRENT_LIST_DIR}}/ndk")
        set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)"""


def xcode(sdk, more=""):
    (folder := new_folder() / f"{sdk}17.0.sdk").mkdir()
    return f'set(CMAKE_SYSTEM_NAME iOS)\nset(CMAKE_OSX_SYSROOT "{folder}" CACHE PATH "")\n{more}'


@pytest.mark.parametrize(
    ("toolchain", "wanted"),
    [
        (lambda: ndk("aarch64-none-linux-android24"), "libtwice.so --name twice --target android-arm64 "),
        (lambda: ndk("x86_64-none-linux-android24"), "libtwice.so --name twice --target android-x64 "),
        (lambda: ndk("armv7-none-linux-androideabi24"), "set Gradle's abiFilters"),
        (lambda: ndk("i686-none-linux-android24"), "set Gradle's abiFilters"),
        (lambda: xcode("iPhoneOS"), "/twice.a --name twice --target ios-arm64 "),
        (lambda: xcode("iPhoneSimulator"), "/twice.a --name twice --target ios-simulator-arm64 "),
        (lambda: xcode("iPhoneSimulator", 'set(CMAKE_OSX_ARCHITECTURES x86_64 CACHE STRING "")'), "ios-simulator-x64."),
    ],
)
def test_cmake_compiles_for_the_phone_of_the_toolchain(toolchain, wanted, tmp_path):
    text = f'project(app NONE)\nfind_package(ingot REQUIRED)\ningot_add_model(twice "{sources()}/twice.onnx")'
    done = configure(tmp_path, toolchain(), text, check=False)
    assert (done.returncode == 0) == ("--target" in wanted)
    assert wanted in (
        (tmp_path / "build/build.ninja").read_text() if done.returncode == 0 else " ".join(done.stderr.split())
    )


def test_the_package_of_a_static_library_serves_the_ndk(tmp_path):
    shutil.copytree(archive("android-x64").parent, tmp_path / "models/x86_64")
    text = f"""
        project(app C)
        find_package(twice REQUIRED PATHS models/${{ANDROID_ABI}} NO_CMAKE_FIND_ROOT_PATH)
        add_executable(app "{sources()}/caller.c")
        target_link_libraries(app PRIVATE twice::twice)"""
    with_gcc = "\nset(ANDROID_ABI x86_64)\nset(CMAKE_C_COMPILER gcc)"
    configure(tmp_path, ndk("x86_64-none-linux-android24") + with_gcc, text)
    assert "-lpthread" not in (tmp_path / "build/build.ninja").read_text()  # bionic has no such library
    run("cmake", "--build", tmp_path / "build")
    ANDROID_X64.run(tmp_path / "build/app")
