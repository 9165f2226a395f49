"""`ingot symbols def` and `implib`: what they write is linked, and run under Wine."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
from coff import (
    WINE_DLLS,
    dll,
    exports_of,
    from_wheel,
    gcc,
    link,
    listed,
    msvc,
    refusal,
    static_library,
    symbols,
    written,
)
from windows import MINGW, mingw, run, system_library, wine


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def def_lines(*arguments):
    return [line.strip() for line in symbols("def", *arguments).stdout.split("EXPORTS\n")[1].splitlines()]


def imports_of(image):
    return {(entry["dll"], entry["name"] or entry["ordinal"]) for entry in listed(image) if entry["role"] == "import"}


def test_a_program_links_to_onnxruntime_dll_and_prints_its_version():
    shutil.copy(from_wheel("onnxruntime", "onnxruntime.dll"), ".")
    symbols("implib", "onnxruntime.dll", "-o", "onnxruntime.lib")
    source = """#include <stdio.h>
        struct Base { void* api; const char* (*version)(void); };
        const struct Base* OrtGetApiBase(void);
        int main(void) { puts(OrtGetApiBase()->version()); }"""
    assert wine(mingw("version.exe", written("version.c", source), "onnxruntime.lib")).stdout.strip() == "1.20.1"


def test_numpys_static_library_becomes_a_dll():
    library = from_wheel("numpy", "npymath.lib")
    filters = ("--include", "^npy_log.*exp", "--include", "half_to_", "--exclude", "bits|[fl]$")
    symbols("def", library, *filters, "--library", "npymath.dll", "-o", "npymath.def")
    # What MSVC's objects want from the static part of its runtime.
    support = """int _fltused; unsigned long long __security_cookie; void __GSHandlerCheck(void) {}
        __attribute__((naked)) void __security_check_cookie(void) { __asm__("ret"); }"""
    symbols("implib", WINE_DLLS / "ucrtbase.dll", "-o", "ucrtbase.lib")
    dll("npymath.dll", "/def:npymath.def", library, msvc("support.c", support), "ucrtbase.lib")
    asked = ["npy_logaddexp", "npy_logaddexp2", "npy_half_to_float", "npy_half_to_double"]
    assert exports_of("npymath.dll") == dict.fromkeys(asked, "code")
    symbols("implib", "npymath.def", "-o", "from_def.lib")
    source = """#include <stdio.h>
        double npy_logaddexp(double, double); double npy_half_to_double(unsigned short);
        int main(void) { printf("%.6f %g", npy_logaddexp(1, 2), npy_half_to_double(0x3E00)); }"""
    assert (
        wine(mingw("app.exe", written("app.c", source), "from_def.lib")).stdout
        == f"{math.log(math.e + math.e**2):.6f} 1.5"
    )


def test_mingws_static_library_becomes_a_dll():
    library = system_library("stdc++")
    symbols("def", library, "--include", "^std::(runtime_error::|nothrow$)", "-o", "part.def")
    run(f"{MINGW}-gcc-posix", "-shared", "-static", "-o", "part.dll", "part.def", library)
    found = {entry["demangled"]: entry["kind"] for entry in listed("part.dll") if entry["role"] == "export"}
    expected = {
        "std::runtime_error::what() const": "code",
        "typeinfo for std::runtime_error": "data",
        "std::nothrow": "data",
    }
    assert expected.items() <= found.items()
    assert all("std::runtime_error" in name or name == "std::nothrow" for name in found)
    assert len(exports_of("part.dll")) == len(Path("part.def").read_text().splitlines()) - 1


def test_a_huge_library_is_refused_then_cut_down_and_run():
    def functions(space, count):
        names = (f'"?f{index}@{space}@@YAHXZ"' for index in range(count))
        return "".join(f".globl {name}\n{name}: movl ${index}, %eax; ret\n" for index, name in enumerate(names))

    parts = [msvc("a.s", functions("ops@torch", 70_000)), msvc("b.s", functions("c10", 29_999))]
    library = static_library("huge.lib", *parts, msvc("c.cpp", "namespace c10 { int answer = 40; }"))
    assert len(listed(library)) == 100_000
    message = refusal("def", library, "-o", "huge.def")
    assert re.search(
        r"100,000 symbols .*65,535.*--for.*\n +70,000  torch\n +70,000  torch::ops\n +30,000  c10\n$", message
    )
    assert not Path("huge.def").exists()

    first = """namespace torch::ops { int f69999(); } namespace c10 { __declspec(dllimport) extern int answer; }
        int second(); extern "C" __declspec(dllimport) void ExitProcess(int);
        extern "C" void main() { ExitProcess(torch::ops::f69999() - 69999 + c10::answer + second()); }"""
    second = "namespace c10 { __declspec(dllimport) int f2(); } int second() { return c10::f2(); }"
    consumers = [msvc("first.cpp", first, "-ffreestanding"), msvc("second.cpp", second)]
    symbols("def", library, "--for", *consumers, "--library", "huge.dll", "-o", "huge.def")
    dll("huge.dll", "/def:huge.def", library, "/implib:imports.lib")
    assert exports_of("huge.dll") == {
        "?f69999@ops@torch@@YAHXZ": "code",
        "?f2@c10@@YAHXZ": "code",
        "?answer@c10@@3HA": "data",
    }
    link(*consumers, "imports.lib", system_library("kernel32"))
    assert wine("app.exe", check=False).returncode == 42


def test_the_limit_is_exact():
    library = msvc("a.s", "".join(f".globl f{index}\nf{index}:\n" for index in range(65_536)) + "ret\n")
    assert "65,536 symbols" in refusal("def", library)
    symbols("def", library, "--exclude", "^f0$", "-o", "a.def")
    assert len(exports_of(dll("a.dll", "/def:a.def", library))) == 65_535


def test_data_comes_from_the_section_and_not_the_spelling():
    source = """.globl "?v@@3HA", "?f@@YAXXZ", DATA
        "?v@@3HA": DATA: ret
        .section .rdata,"dr"
        "?f@@YAXXZ": .long 0
        .comm zeros, 4"""
    library = msvc("a.s", source)
    assert def_lines(library) == ["?f@@YAXXZ DATA", "?v@@3HA", '"DATA"', "zeros DATA"]
    symbols("def", library, "-o", "a.def")
    assert exports_of(dll("a.dll", "/def:a.def", library)) == {
        "?f@@YAXXZ": "data",
        "?v@@3HA": "code",
        "DATA": "code",
        "zeros": "data",
    }


@pytest.mark.parametrize("machine", ["x86", "x64", "arm64"])
def test_what_must_not_be_exported_is_dropped(machine):
    source = """struct Shape { Shape(); virtual ~Shape(); }; Shape::Shape() {} Shape::~Shape() {}
        const char* text() { return "literal"; } double number(double x) { return x * 1.2345; }
        void thrower() { throw 1; } thread_local int own;
        extern "C" int __stdcall DllMain(void*, int, void*) { return 1; }"""
    library = msvc("a.cpp", source, "-fexceptions", "-fcxx-exceptions", machine=machine)
    readable = {entry["name"]: entry["demangled"] for entry in listed(library)}
    assert all(any(mark in name for name in readable) for mark in ("??_G", "??_R0", "??_C", "_TI1H"))
    kept = {re.search(r"[\w:~`']+(?=\(|$)", readable[line.split()[0]])[0] for line in def_lines(library)}
    assert kept == {"Shape::Shape", "Shape::~Shape", "Shape::`vftable'", "text", "number", "thrower"}


@pytest.mark.parametrize("compiler", [msvc, gcc])
def test_filters_see_the_qualified_name_and_the_declaration(compiler):
    source = """namespace a { template <class T> struct Box { T get(); bool operator<(Box); operator T*(); };
            template <class T> T Box<T>::get() { return {}; }
            template <class T> bool Box<T>::operator<(Box) { return 0; }
            template <class T> Box<T>::operator T*() { return 0; } template struct Box<Box<int>*>;
            void (*pick(float))(int) { return 0; } int (*table)[3]; }
        namespace b { a::Box<int> make(double) { return {}; } }"""
    library = compiler("a.cpp", source)
    counts = {
        "^a::": 5,
        "^b::make$": 1,
        "^a::Box::get$": 1,
        "^a::Box::operator<$": 1,
        "^a::pick$": 1,
        "^a::table$": 1,
        r"\(double\)": 1,
    }
    assert {pattern: len(def_lines(library, "--include", pattern)) for pattern in counts} == counts
    assert "no name passes the filters" in refusal("def", library, "--include", "absent")
    assert "not a regular expression" in refusal("def", library, "--include", "(", status=2)


def test_a_filter_takes_a_very_long_name():
    name = "x" * 40_000
    assert def_lines(msvc("a.c", f"int {name} = 1, y = 1;"), "--include", "^.*x$") == [f"{name} DATA"]


def test_for_warns_of_data_that_cannot_be_reached():
    library = msvc("a.c", "int plain = 1; _Thread_local int own;")
    user = msvc("b.c", "extern int plain; extern _Thread_local int own; int main(void) { return plain + own; }")
    report = json.loads(symbols("def", library, "--for", user, "-o", "a.def", "--json").stdout)
    assert (report["exports"], report["data"]) == (1, 1)
    assert sorted(warning.split(",")[0] for warning in report["warnings"]) == [
        "'own' is thread-local",
        "'plain' is data",
    ]


@pytest.mark.parametrize("machine", ["x86", "x64", "arm64"])
def test_ordinals_forwarders_and_data_survive(machine):
    code = msvc("a.c", "int one(void) { return 1; } int two(void) { return 2; } int count = 3;", machine=machine)
    exports = written("own.def", "EXPORTS\none @2\ntwo @7 NONAME\ncount @3 DATA\naway = other.there @4\n")
    dll("built.dll", code, f"/def:{exports}").rename("my lib.dll")
    forwarder = "_away" if machine == "x86" and "_away" in exports_of("my lib.dll") else "away"  # as lld-link spells it
    assert set(def_lines("my lib.dll", "--ordinals")) == {
        f"{forwarder} = other.there @4",
        "count @3 DATA",
        "one @2",
        "ordinal_7 @7 NONAME",
    }
    symbols("implib", "my lib.dll", "-o", "made.lib")
    assert set(def_lines("made.lib")) == {forwarder, "count DATA", "one", "ordinal_7 @7 NONAME"}
    source = f"""int one(void), ordinal_7(void), {forwarder}(void); __declspec(dllimport) int count;
        int main(void) {{ return one() + ordinal_7() + {forwarder}() + count; }}"""
    link(msvc("main.c", source, machine=machine), "made.lib")
    assert imports_of("app.exe") == {("my lib.dll", name) for name in ("one", 7, forwarder, "count")}


def test_x86_decoration():
    names = ["__cdecl plain", "__cdecl _under", "__stdcall full", "__stdcall bare", "__stdcall gnu", "__fastcall fast"]
    code = msvc("a.c", "".join(f"int {name}(int x) {{ return x; }}" for name in names), machine="x86")
    assert def_lines(code) == ["@fast@4", "_bare@4", "_full@4", "_gnu@4", "_under", "plain"]
    symbols("def", code, "-o", "all.def")
    assert set(exports_of(dll("all.dll", "/def:all.def", code))) == set(def_lines(code))

    dll(
        "a.dll", code, "/def:" + str(written("a.def", "EXPORTS\nplain\n_under\n_full@4\nbare\ngnu@4=_gnu@4\n@fast@4\n"))
    )
    calls = " + ".join(f"{name.split()[1]}(1)" for name in names)
    user = msvc(
        "main.c",
        "".join(f"int {name}(int);" for name in names) + f"int main(void) {{ return {calls}; }}",
        machine="x86",
    )
    symbols("implib", "a.dll", "--for", user, "-o", "made.lib")
    link(user, "made.lib")
    assert imports_of("app.exe") == {("a.dll", name) for name in exports_of("a.dll")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_def_files_as_people_write_them(encoding):
    text = '; 导出\nLIBRARY "b" BASE=0x1000\nVERSION 1.0\n'
    text += "EXPORTS one\n\ttwo=inner @ 2 ; why\n\n  count DATA\n  own PRIVATE"
    Path("a.def").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    symbols("implib", "a.def", "--machine", "arm64", "-o", "a.lib")
    assert {(entry["name"], entry["kind"], entry["dll"]) for entry in listed("a.lib")} == {
        ("one", "code", "b.dll"),
        ("two", "code", "b.dll"),
        ("count", "data", "b.dll"),
    }
    assert "import library, arm64" in symbols("list", "a.lib").stdout


def test_mistakes_are_named():
    for text, message in {
        "one\n": "line 1: expected LIBRARY or EXPORTS",
        "EXPORTS\none @70000\n": "line 2: '70000' is not an ordinal",
        "EXPORTS\none two\n": "line 2: 'two' is out of place",
        'EXPORTS\n"one\n': "line 2: a quotation mark is not closed",
        "EXPORTS\none =\n": "line 2: nothing follows '='",
        "EXPORTS\n": "there are no exports",
    }.items():
        assert message in refusal("implib", written("a.def", text), "-o", "a.lib")
    assert not Path("a.lib").exists()
    wide, narrow = msvc("wide.c", "int a = 1;"), msvc("narrow.c", "int b = 1;", machine="x86")
    assert "give files of one architecture" in refusal("def", wide, narrow)
    assert "is not a DLL" in refusal("implib", wide, "-o", "a.lib")
    assert "is an input" in refusal("def", wide, "-o", wide, status=2)
