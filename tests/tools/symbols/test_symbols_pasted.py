"""What people bring to `symbols explain` instead of a whole log, and the files that link.exe calls corrupt."""

import re

import pytest
from coff import explained, gcc, msvc, refusal, static_library, symbols, written
from windows import run

NAME = "?nms_cpu@@YAHPEBMM@Z"
DECLARATION = "int __cdecl nms_cpu(float const *, float)"
INLINE = "inline __attribute__((noinline)) int twice(int x) { return 2 * x; } int use(int x) { return twice(x); }"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        NAME,
        f"  `{NAME}`\r\n",
        f"unresolved external symbol ({NAME})",
        f"unresolved external symbol {NAME} referenced in function main",
        f'Unresolved external symbol "{DECLARATION}" ({NAME}) referenced in function "void draw(void)" (?draw@@YAXXZ)',
        f"unresolved external symbol {DECLARATION} ({NAME}) referenced in function void draw(void) (?draw@@YAXXZ)",
        f"error LNK2001: unresolved external symbol ({NAME})",
        f'无法解析的外部符号 "{DECLARATION}" ({NAME})',
    ],
)
def test_a_pasted_symbol_is_explained_from_a_file_or_an_argument(text):
    static_library("work.lib", msvc("work.cpp", "int nms_cpu(const float*, double) { return 0; }"))
    for given in written("pasted.txt", text), text:
        (alone,), (searched,) = explained(given), explained(given, "--in", "work.lib")
        assert (alone["name"], alone["cause"]) == (DECLARATION, "not-found")
        assert "--in" in alone["fix"]
        assert (searched["name"], searched["cause"]) == (DECLARATION, "signature")


def test_several_pasted_lines_and_other_compilers_names():
    lines = written("pasted.txt", "unresolved external symbol first\nunresolved external symbol second\n")
    assert [finding["name"] for finding in explained(lines)] == ["first", "second"]
    names = [finding["name"] for finding in explained("_ZN2at3addEii", "__imp_Sleep", "_work@8")]
    assert names[:2] == ["at::add(int, int)", "__declspec(dllimport) Sleep"]
    assert "work" in names[2]


def test_what_is_no_missing_symbol_is_not_explained_as_one():
    assert "cannot read 'absent.log'" in refusal("explain", "absent.log")
    twice = written("twice.log", f'b.obj : error LNK2005: "{DECLARATION}" ({NAME}) already defined in a.obj')
    assert "has no undefined symbol" in refusal("explain", twice)


def section_number(file, name):
    return int(re.search(rf"Number: (\d+)\s+Name: {re.escape(name)} ", run("llvm-readobj-22", "-S", file).stdout)[1])


@pytest.mark.parametrize(
    "form",
    [
        "{file} : fatal error LNK1143: invalid or corrupt file: no symbol for COMDAT section {section:#x}",
        "{file} : fatal error LNK1143: 无效或损坏的文件: COMDAT 节 {section:#x} 没有符号",
        "{file}: invalid or corrupt file: no symbol for COMDAT section {section:#x}",
    ],
)
def test_an_object_of_mingw_that_link_exe_rejects(form):
    built = gcc("lib.cpp", INLINE, "-O1")
    run("ar", "rcs", "libwork.a", built)
    section = section_number(built, ".pdata$_Z5twicei")
    for file, given in ("lib.o", built), ("libwork.a(lib.o)", "libwork.a"):
        log = written("build.log", form.format(file=file, section=section))
        (alone,) = explained(log)
        assert (alone["name"], alone["cause"]) == (file, "foreign-object")
        assert "MinGW" in alone["explanation"]
        for arguments in [given], ["--in", "."]:
            (finding,) = explained(log, *arguments)
            assert re.search(rf"MinGW's GCC \(GNU\) 12.*{section:#x}, \.pdata\$_Z5twicei", finding["explanation"])


def test_an_object_alone_shows_whether_link_exe_takes_it():
    (finding,) = explained(gcc("lib.cpp", INLINE, "-O1"))
    assert re.search(r"GCC.*data\$_Z5twicei.*LNK1143", finding["explanation"])
    assert "link.exe cannot link lib.o" in symbols("explain", "lib.o", "--in", ".").stdout
    assert "--in" in refusal("explain", msvc("fine.cpp", INLINE, "-O1", "-funwind-tables"), status=2)


def test_a_dll_that_was_given_to_the_linker():
    (finding,) = explained("C:\\sdk\\zlib1.dll : fatal error LNK1107: invalid or corrupt file: cannot read at 0x310")
    assert (finding["name"], finding["cause"]) == ("zlib1.dll", "invalid-input")
    assert "implib" in finding["fix"]
