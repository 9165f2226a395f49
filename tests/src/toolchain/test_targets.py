"""Every target: run where that is possible here, and otherwise checked by its structure."""

import functools
import hashlib
import re
import struct
from pathlib import Path

import graphs
import ingot
import numpy as np
import onnx
import pytest
from graphs import node, random
from hosts import (
    ARM64,
    ARMV7,
    LINUX,
    MUSL,
    NEHALEM,
    ROOT,
    WINDOWS,
    WINDOWS32,
    ingot_compile,
    new_folder,
    product_library,
    save_product,
)
from windows import mingw, run, wine

API = {
    "ingot_library",
    *(f"product_{name}" for name in ("model", "create", "run", "run_values", "trim", "destroy", "query")),
}
# All of these have been in glibc since 2.17 at the latest, and are in musl.
OLD_LIBC = {
    *("mmap", "munmap", "open", "read", "lseek", "close", "syscall", "getpid", "clock_gettime"),
    *("pthread_create", "pthread_join", "pthread_sigmask", "sched_yield", "sched_getaffinity"),
    *("dladdr", "dlopen", "dlclose", "dlerror", "getauxval", "madvise", "localtime_r"),
}
FEEDS = {"image": random(2, 3, 18, 21), "bytes": np.arange(-40, 40, dtype=np.int8)}


@functools.cache
def broad_model():
    """One of each kind of kernel, with sizes that leave tails."""
    nodes = [
        node("Conv", "image first", "a", pads=[1] * 4),
        node("Relu", "a", "b"),
        node("Conv", "b square", "c", pads=[1] * 4),
        node("Conv", "c depthwise", "d", group=24, strides=[2, 2]),
        node("MaxPool", "d", "e", kernel_shape=[2, 2]),
        node("Erf", "e", "f"),
        node("MatMul", "f matrix", "g"),
        node("LayerNormalization", "g gain", "h"),
        node("Softmax", "h", "shares"),
        node("Cast", "bytes", "wide", to=onnx.TensorProto.INT64),
        node("Div", "wide seven", "quotients"),
    ]
    weights = {"first": random(16, 3, 3, 3) / 5, "square": random(24, 16, 3, 3) / 12}
    weights |= {"depthwise": random(24, 1, 3, 3) / 3, "matrix": random(9, 37), "gain": random(37), "seven": np.int64(7)}
    inputs = [graphs.value("image", ["batch", 3, 18, 21]), graphs.value("bytes", [80], np.int8)]
    return graphs.model(nodes, inputs, "shares quotients", weights)


@functools.cache
def broad_library(target, extension):
    cpu = "portable" if target == "linux-x64" else "native"
    return ingot.compile(broad_model(), new_folder() / f"broad.{extension}", target=target, cpu=cpu)


def check_answer(host, library):
    wanted = graphs.reference(broad_model(), FEEDS)
    got, instruction_set = host.infer(library, FEEDS.values(), wanted)
    graphs.assert_same(got, wanted, 1e-4)
    return instruction_set


def best_instruction_set():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return "avx512" if {"avx512vl", "avx512bw", "avx512dq"} <= flags else "avx2" if "avx2" in flags else "baseline"


@pytest.mark.parametrize("host", [LINUX, MUSL, NEHALEM, ARM64, WINDOWS, WINDOWS32, ARMV7], ids=lambda host: host.name)
def test_answer(host):
    used = check_answer(host, broad_library(host.target, host.extension))
    best = best_instruction_set().replace("avx512", "avx2" if host.bits == 32 else "avx512")
    assert used == ("baseline" if host in (NEHALEM, ARM64, ARMV7) else best)


def test_avx512_is_not_used_when_its_known_answer_is_wrong(tmp_path):
    """With the expected answer altered, a processor that has AVX-512 looks like one that computes wrongly."""
    content = broad_library("linux-x64", "so").read_bytes()
    euler = struct.pack("<d", np.e)
    assert content.count(euler) == 1
    (tmp_path / "doubted.so").write_bytes(content.replace(euler, struct.pack("<d", 3)))
    assert check_answer(LINUX, tmp_path / "doubted.so") == best_instruction_set().replace("avx512", "avx2")


def symbols(library, *flags):
    return {line.split()[-1] for line in run("llvm-nm-22", *flags, library).stdout.splitlines()}


@pytest.mark.parametrize(("target", "machine"), [("linux-x64", "X86-64"), ("linux-arm64", "AArch64")])
def test_elf_structure(target, machine):
    library = product_library(target, "so")
    text = run("llvm-readelf-22", "--file-header", "--segments", "--dynamic", library).stdout
    assert machine in text
    assert re.findall(r"Shared library: \[(.*)]", text) == ["libc.so.6", "libpthread.so.0", "libdl.so.2"]
    assert re.search(r"GNU_STACK.* RW ", text)
    assert "GNU_EH_FRAME" in text
    assert not re.search(r"VERNEED|INIT|FINI|TEXTREL|RELR\b|\bTLS\b| RWE ", text)
    assert symbols(library, "--dynamic", "--defined-only") == API
    assert symbols(library, "--dynamic", "--undefined-only") <= OLD_LIBC


@pytest.mark.parametrize(
    ("target", "machine"), [("windows-x64", "AMD64"), ("windows-arm64", "ARM64"), ("windows-x86", "I386")]
)
def test_pe_structure(target, machine):
    library = product_library(target, "dll")
    headers, imports, exports = (
        run("llvm-readobj-22", flag, library).stdout for flag in ("--file-headers", "--coff-imports", "--coff-exports")
    )
    is_wide = target != "windows-x86"
    for flag in (
        f"MACHINE_{machine}",
        "DYNAMIC_BASE",
        "HIGH_ENTROPY_VA" if is_wide else "NO_SEH",
        "NX_COMPAT",
        "GUARD_CF",
        "AddressOfEntryPoint: 0x0\n",
    ):
        assert flag in headers
    assert not re.search(r"(BaseRelocationTable|ResourceTable)Size: 0x0\n", headers)
    assert ("ExceptionTableSize: 0x0\n" not in headers) == is_wide
    assert re.findall(r"Name: (.*)", imports) == ["kernel32.dll"]
    assert set(re.findall(r"Name: (.*)", exports)) == API
    prefix = "__imp_" if is_wide else "__imp__"
    assert {prefix + name for name in API} <= set(run("llvm-nm-22", library.with_suffix(".lib")).stdout.split())


@pytest.mark.parametrize("target", ["windows-x64", "windows-arm64", "windows-x86"])
def test_a_dll_suits_a_hardened_process(target):
    text = run("llvm-readobj-22", "--coff-load-config", "--coff-debug-directory", product_library(target, "dll")).stdout
    for flag in "CF_INSTRUMENTED", "CF_FUNCTION_TABLE_PRESENT", "SECURITY_COOKIE_UNUSED":
        assert flag in text
    assert int(re.search(r"GuardCFFunctionCount: (\d+)", text)[1]) > len(API)
    assert ("CET_COMPAT" in text) == (target == "windows-x64")


def test_each_indirect_call_of_a_dll_passes_the_flow_guard():
    assert int(WINDOWS.run(WINDOWS.program("flow_guard_windows"), product_library("windows-x64", "dll")).stdout) > 0


def test_the_compilers_files_on_windows(tmp_path):
    sources = [ROOT / "src" / "support" / f"{name}.cpp" for name in ("basics", "files", "text", "system_windows")]
    (tmp_path / "all.cpp").write_text(
        "".join(f'#include "{file}"\n' for file in [*sources, ROOT / "tests/src/toolchain/files_windows.cpp"])
    )
    program = mingw(
        tmp_path / "files.exe", "-std=c++20", f"-I{ROOT / 'src'}", "-idirafter/usr/include", tmp_path / "all.cpp"
    )
    assert wine(program, cwd=new_folder()).stdout == ""


def check_signature(content, offset):
    """An ad-hoc signature is the hash of each page before it. macOS on Arm refuses a library whose hashes are off."""
    magic, _, _, _, directory = struct.unpack_from(">5I", content, offset)
    directory += offset
    hashes, _, _, pages, limit, _, _, _, page_bits = struct.unpack_from(">5I4B", content, directory + 16)
    assert (magic, limit, pages) == (0xFADE0CC0, offset, -(-offset >> page_bits))
    for page in range(pages):
        digest = hashlib.sha256(content[page << page_bits : min(page + 1 << page_bits, limit)]).digest()
        assert content.startswith(digest, directory + hashes + 32 * page)


def check_mach_o(library, target):
    dump = functools.partial(run, "llvm-objdump-22", "--macho", library)
    headers = dump("--private-headers").stdout
    assert re.search(rf"{target.removeprefix('macos-').upper().replace('X64', 'X86_64')} .* DYLIB ", headers)
    assert "minos 11.0" in headers
    assert "__unwind_info" in headers
    assert re.findall(r"\t(\S+) \(", dump("--dylibs-used").stdout) == [
        "@rpath/product.dylib",
        "/usr/lib/libSystem.B.dylib",
    ]
    exports = set(re.findall(r" _(\w+)", dump("--exports-trie").stdout))
    assert exports == API
    if target == "macos-arm64":
        check_signature(
            library.read_bytes(), int(re.search(r"LC_CODE_SIGNATURE\s+cmdsize 16\s+dataoff (\d+)", headers)[1])
        )


@pytest.mark.parametrize("target", ["macos-x64", "macos-arm64"])
def test_mach_o_structure(target):
    check_mach_o(product_library(target, "dylib"), target)


@pytest.mark.parametrize(("target", "extension"), [("macos-arm64", "dylib"), ("windows-arm64", "dll")])
def test_tuned_kernels_link_and_can_be_inspected(target, extension):
    assert ingot.inspect(broad_library(target, extension))["target"] == target


@pytest.mark.parametrize(
    ("target", "extension"), [("linux-x64", "so"), ("windows-x64", "dll"), ("macos-arm64", "dylib")]
)
def test_the_same_input_gives_the_same_bytes(target, extension):
    first, second = product_library(target, extension), product_library.__wrapped__(target, extension)
    for file in first.parent.iterdir():
        assert file.read_bytes() == (second.parent / file.name).read_bytes(), file.name


def test_a_plain_llvm_serves_as_the_toolchain():
    flags = ("--toolchain", "/usr/lib/llvm-22")
    LINUX.run(LINUX.program("guest"), "exit_with_live_instance", product_library("linux-x64", "so", 1, *flags))
    check_mach_o(product_library("macos-arm64", "dylib", 1, *flags), "macos-arm64")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "a.exe"], "must end in .dll, .so, .dylib or .wasm"),
        (["-o", "a.so", "--target", "windows-x64"], "a library for windows-x64 ends in .dll"),
        (["-o", "a.lib", "--target", "linux-x64"], "if it is static in .a"),
        (["-o", "a.so", "--target", "linux-riscv"], "choose from linux-x64, linux-arm64"),
        (["-o", "a.so", "--target", "linux-arm64", "--cpu", "avx2"], "unknown --cpu 'avx2' for linux-arm64"),
        (["-o", "a.so", "--name", "ingot"], "would clash"),
    ],
)
def test_wrong_usage(flags, message, tmp_path):
    done = ingot_compile(save_product(tmp_path / "a.onnx"), *flags, cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert message in done.stderr
