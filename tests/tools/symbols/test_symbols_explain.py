"""`ingot symbols explain`: each test provokes a real error, reads the explanation, applies its fix and succeeds."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from coff import (
    WINE_DLLS,
    dll,
    explained,
    failed,
    from_wheel,
    gcc,
    gnu_link,
    link,
    msvc,
    refusal,
    static_library,
    symbols,
    written,
)
from windows import MINGW, mingw, run, wine

WORK = "int work(int x) { return x; }"
EXPORTED = "__declspec(dllexport) "
IMPORTED = "__declspec(dllimport) "

toolchains = pytest.mark.parametrize(("compiler", "linker"), [(msvc, link), (gcc, gnu_link)], ids=["lld-link", "ld"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calling(declaration, use="work(1)"):
    return f"{declaration}\nint main() {{ return {use}; }}"


def the_finding(cause, log, consumer, *places):
    """The log and the object itself must lead to the same one cause."""
    (from_log,), (from_object,) = (explained(source, "--in", *places) for source in (log, consumer))
    assert (from_log["cause"], from_object["cause"]) == (cause, cause), (from_log, from_object)
    return from_log


def run_command_in(fix, consumer=""):
    symbols(*shlex.split(re.search("`ingot symbols (.*?)`", fix)[1].replace("CONSUMER.obj", str(consumer))))


@toolchains
def test_a_library_that_was_not_linked(compiler, linker):
    box = "namespace n { template <class T> struct Box { T get(const char*) const; }; }"
    code = compiler(
        "libs/box.cpp",
        box + "template <class T> T n::Box<T>::get(const char*) const { return 0; } template struct n::Box<int>;",
    )
    static_library("libs/box.lib", code)
    code.unlink()
    static_library("libs/other.lib", compiler("other.c", WORK))
    user = compiler("main.cpp", calling(box, "n::Box<int>().get(0)"))
    finding = the_finding("not-linked", failed(linker, user, "libs/other.lib"), user, "libs")
    assert (finding["file"], finding["wanted_by"]) == ("libs/box.lib", [user.name])
    linker(user, finding["file"])


@toolchains
def test_a_dll_without_an_import_library(compiler, linker):
    Path("bin").mkdir()
    dll("bin/my work.dll", msvc("work.c", EXPORTED + WORK), "/noimplib")
    user = compiler("main.c", calling(IMPORTED + "int work(int);"))
    run_command_in(the_finding("no-import-library", failed(linker, user), user, "bin")["fix"])
    linker(user, "my work.lib")


def test_an_import_library_that_is_older_than_its_dll():
    dll("work.dll", msvc("work.c", EXPORTED + "int old;" + WORK))
    dll("work.dll", "work.obj", "/export:work", "/noimplib")
    user = msvc("main.c", calling("int work(int);"))
    finding = the_finding("no-import-library", failed(link, user, "work.lib"), user, "work.dll", "work.lib")
    assert "another version" in finding["explanation"]
    run_command_in(finding["fix"])
    link(user, "work.lib")


def test_defined_but_not_exported():
    code = msvc("out/work.cpp", WORK + "int other() { return 0; }")
    dll("out/work.dll", code, "/export:?other@@YAHXZ")
    user = msvc("main.cpp", calling("int work(int);"))
    finding = the_finding("not-exported", failed(link, user, "out/work.lib"), user, "out")
    assert finding["explanation"] == "out/work.obj defines it, but work.dll does not export it."
    symbols("def", code, "--for", user, "-o", "work.def")
    dll("out/work.dll", code, "/def:work.def")
    link(user, "out/work.lib")


def test_not_exported_shows_in_a_mingw_dll_alone():
    def build(prefix):
        code = gcc("work.cpp", prefix + WORK + EXPORTED + "int other() { return 0; }")
        run(
            f"{MINGW}-gcc-posix",
            "-shared",
            "-nostdlib",
            "-e0",
            code,
            "-o",
            "work.dll",
            "-Wl,--out-implib,libwork.dll.a",
        )

    build("")
    user = gcc("main.cpp", calling("int work(int);"))
    assert "dllexport" in the_finding("not-exported", failed(gnu_link, user, "libwork.dll.a"), user, "work.dll")["fix"]
    build(EXPORTED)
    gnu_link(user, "libwork.dll.a")


@toolchains
def test_defined_as_static(compiler, linker):
    code = compiler("work.c", "static " + WORK + "int other(void) { return work(2); }")
    user = compiler("main.c", calling("int work(int);"))
    assert "Remove `static`" in the_finding("not-exported", failed(linker, user, code), user, code)["fix"]
    linker(user, compiler("work.c", WORK))


@pytest.mark.parametrize("name", ["count", "n::count"])
def test_data_needs_dllimport(name):
    around = 'extern "C" {{ {} }}' if name == "count" else "namespace n {{ {} }}"
    dll("work.dll", msvc("work.cpp", around.format(EXPORTED + "int count = 1;")))
    user = msvc("main.cpp", calling(around.format("extern int count;"), name))
    the_finding("data-needs-dllimport", failed(link, user, "work.lib"), user, ".")
    link(msvc("main.cpp", calling(around.format(IMPORTED + "extern int count;"), name)), "work.lib")


@toolchains
def test_dllimport_against_a_static_library(compiler, linker):
    library = static_library("work.lib", compiler("work.cpp", WORK))
    user = compiler("main.cpp", calling(IMPORTED + "int work(int);"))
    the_finding("dllimport-of-static", failed(linker, user, library), user, library)
    linker(compiler("main.cpp", calling("int work(int);")), library)


@toolchains
def test_extern_c_on_one_side(compiler, linker):
    library = static_library("c.lib", compiler("work.c", WORK))
    user = compiler("main.cpp", calling("int work(int);"))
    assert "declared as C++" in the_finding("extern-c", failed(linker, user, library), user, library)["explanation"]
    user = compiler("main.cpp", calling('extern "C" int work(int);'))
    linker(user, library)

    library = static_library("cpp.lib", compiler("work.cpp", WORK))
    assert "has it as C++" in the_finding("extern-c", failed(linker, user, library), user, library)["explanation"]
    linker(user, static_library("cpp.lib", compiler("work.cpp", 'extern "C" ' + WORK)))


@toolchains
def test_another_signature(compiler, linker):
    library = static_library(
        "work.lib", compiler("work.cpp", "struct S { int work(long) const; }; int S::work(long) const { return 0; }")
    )
    user = compiler("main.cpp", calling("struct S { int work(int); };", "S().work(1)"))
    (candidate,) = the_finding("signature", failed(linker, user, library), user, library)["candidates"]
    assert candidate.endswith("S::work(long) const, in work.lib")
    linker(compiler("main.cpp", calling("struct S { int work(long) const; };", "S().work(1)")), library)


@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize(
    ("theirs", "ours"), [("__stdcall", "__cdecl"), ("__cdecl", "__stdcall"), ("__fastcall", "__stdcall")]
)
def test_another_calling_convention(language, theirs, ours):
    library = static_library(
        "work.lib", msvc(f"work.{language}", f"int {theirs} work(int x) {{ return x; }}", machine="x86")
    )
    user = msvc(f"main.{language}", calling(f"int {ours} work(int);"), machine="x86")
    assert theirs in the_finding("calling-convention", failed(link, user, library), user, library)["candidates"][0]
    link(msvc(f"main.{language}", calling(f"int {theirs} work(int);"), machine="x86"), library)


def test_a_stdcall_export_without_its_decoration():
    dll(
        "work.dll",
        msvc("work.c", "int __stdcall work(int x) { return x; }", machine="x86"),
        "/def:" + str(written("a.def", "EXPORTS\nwork")),
        "/noimplib",
    )
    user = msvc("main.c", calling("int __stdcall work(int);"), machine="x86")
    run_command_in(the_finding("no-import-library", failed(link, user), user, "work.dll")["fix"], user)
    link(user, "work.lib")


@pytest.mark.parametrize(("theirs", "ours"), [("x86", "x64"), ("x64", "x86"), ("arm64", "x64")])
@pytest.mark.parametrize(
    ("declaration", "definition", "use"),
    [
        ('extern "C" int work(int);', WORK, "work(1)"),
        ("struct S { int work(char*); };", "int S::work(char*) { return 0; }", "S().work(0)"),
    ],
    ids=["c", "member"],
)
def test_another_architecture(theirs, ours, declaration, definition, use):
    library = static_library("work.lib", msvc("work.cpp", declaration + definition, machine=theirs))
    user = msvc("main.cpp", calling(declaration, use), machine=ours)
    assert f"is for {theirs}" in the_finding("architecture", failed(link, user, library), user, library)["explanation"]
    link(user, static_library("work.lib", msvc("work.cpp", declaration + definition, machine=ours)))


def test_another_architecture_for_gnu_ld():
    code = msvc("work.c", WORK, machine="x86")
    user = gcc("main.c", calling("int work(int);"))
    findings = explained(failed(gnu_link, user, code), "--in", code)
    assert {finding["cause"] for finding in findings} == {"architecture"}
    assert all("is for x86, and this link is for x64" in finding["explanation"] for finding in findings)
    gnu_link(user, msvc("work.c", WORK))


@pytest.mark.parametrize(
    ("compiler", "linker", "other", "name"), [(msvc, link, gcc, "MinGW"), (gcc, gnu_link, msvc, "MSVC")]
)
def test_mingw_against_msvc(compiler, linker, other, name):
    source = "namespace n { " + WORK + " }"
    library = static_library("work.lib", other("work.cpp", source))
    user = compiler("main.cpp", calling("namespace n { int work(int); }", "n::work(1)"))
    assert f"built by {name}" in the_finding("compiler", failed(linker, user, library), user, library)["explanation"]
    linker(user, static_library("work.lib", compiler("work.cpp", source)))


def test_a_mingw_object_without_its_runtime():
    source = "int work(int x) { volatile char big[9000]; return big[x]; }"
    user = msvc("main.c", calling("int work(int);"))
    (finding,) = explained(failed(link, user, gcc("work.c", source)), "--in", ".")
    assert (finding["name"], finding["cause"], finding["wanted_by"]) == ("___chkstk_ms", "compiler", ["work.o"])
    link(user, msvc("work.c", source, "-mno-stack-arg-probe"))


@pytest.mark.parametrize(
    ("key", "theirs", "ours", "cause"),
    [
        ("_ITERATOR_DEBUG_LEVEL", "0", "2", "debug-release"),
        ("RuntimeLibrary", "MD_DynamicRelease", "MDd_DynamicDebug", "debug-release"),
        ("RuntimeLibrary", "MT_StaticRelease", "MD_DynamicRelease", "build-setting"),
    ],
)
def test_debug_against_release(key, theirs, ours, cause):
    mark = '#pragma detect_mismatch("{}", "{}")\n'.format  # as Microsoft's C++ headers write it
    library = static_library("work.lib", msvc("work.cpp", mark(key, theirs) + WORK))
    user = msvc("main.cpp", mark(key, ours) + calling("int work(int);"))
    finding = the_finding(cause, failed(link, user, library), user, library)
    assert f"{key} is {ours} in main.obj, and {theirs} in work.lib(work.obj)" in finding["explanation"]
    link(msvc("main.cpp", mark(key, theirs) + calling("int work(int);")), library)


def test_debug_against_a_release_library_that_msvc_built():
    library = from_wheel("numpy", "npymath.lib")
    user = msvc(
        "main.c",
        '#pragma detect_mismatch("_ITERATOR_DEBUG_LEVEL", "2")\n'
        + calling("int npy_half_isnan(short);", "npy_half_isnan(1)"),
    )
    the_finding("debug-release", failed(link, user, library), user, library)


def test_a_debug_object_against_the_release_runtime():
    source = calling(
        "#ifdef _DEBUG\n" + IMPORTED + "int _CrtDbgReport(int);\n#else\n#define _CrtDbgReport(x) 0\n#endif",
        "_CrtDbgReport(1)",
    )
    user = msvc("main.c", source, "-D_DEBUG")
    the_finding("debug-release", failed(link, user), user, ".")
    link(msvc("main.c", source))


@toolchains
def test_defined_nowhere(compiler, linker):
    library = static_library(
        "work.lib", compiler("work.c", "int load_model(void) { return 0; } int load_models, unrelated;")
    )
    user = compiler("main.c", calling("int load_modle(void);", "load_modle()"))
    candidates = the_finding("not-found", failed(linker, user, library), user, library)["candidates"]
    assert candidates == ["load_model, in work.lib", "load_models, in work.lib"]
    linker(compiler("main.c", calling("int load_model(void);", "load_model()")), library)


def test_findings_with_one_cause_are_printed_together():
    static_library("work.lib", msvc("work.c", WORK + "int rest(void) { return 0; }"))
    Path("work.obj").unlink()
    written("broken.lib", "!<arch>\nbroken")
    log = failed(link, msvc("main.c", calling("int work(int), rest(void);", "work(1) + rest()")))
    assert symbols("explain", log, "--in", ".").stdout.startswith(
        "work\n    wanted by main.obj\nrest\n    wanted by main.obj\n"
        "  cause: It is in the static library work.lib, which was not linked.\n"
        "  fix:   Add work.lib to the linker's inputs.\n\nNot searched: 'broken.lib' is truncated or damaged"
    )
    assert "--in" in refusal("explain", "main.obj", status=2)
    assert "no library or folder 'absent'" in refusal("explain", log, "--in", "absent")
    assert "has no undefined symbol" in refusal("explain", written("good.log", "Build succeeded.\n"), "--in", ".")


def inner_dll(name, source=WORK, machine="x64"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    dll(name, msvc("inner.c", EXPORTED + source, machine=machine), "/implib:inner.lib")


@pytest.fixture
def program():
    """app.exe needs outer.dll, which needs `work` from inner.dll. That is not there yet."""
    inner_dll("sdk/bin/inner.dll")
    dll("outer.dll", msvc("outer.c", "int work(int);" + EXPORTED + "int outer(void) { return work(42); }"), "inner.lib")
    return mingw("app.exe", written("app.c", calling("int outer(void);", "outer()")), "outer.lib")


def starts(program):
    return wine(program, check=False).returncode == 42


def test_a_missing_dll(program):
    assert not starts(program)
    (finding,) = explained(program)
    assert (finding["name"], finding["cause"], finding["wanted_by"]) == (
        "inner.dll",
        "missing-dll",
        ["app.exe -> outer.dll"],
    )
    assert explained(program, "--in", "sdk/bin") == []
    (finding,) = explained(program, "--in", "sdk")
    assert "does not search subfolders" in finding["explanation"]
    shutil.copy(finding["file"], "INNER.DLL")
    assert explained(program, "--in", WINE_DLLS) == []
    assert starts(program)


def test_a_missing_entry_point(program):
    inner_dll("inner.dll", "int works(int x) { return x; }")
    assert not starts(program)
    (finding,) = explained(program)
    assert (finding["name"], finding["cause"], finding["candidates"]) == (
        "work",
        "missing-entry-point",
        ["works, in inner.dll"],
    )
    assert explained(program, "--in", "sdk/bin")[0]["fix"].startswith("sdk/bin/inner.dll exports it")
    shutil.copy("sdk/bin/inner.dll", ".")
    assert starts(program)


def test_a_dll_that_cannot_be_loaded(program):
    inner_dll("inner.dll", machine="x86")
    assert [finding["cause"] for finding in explained(program)] == ["architecture"]
    assert explained(program, "--in", "sdk/bin") == []
    Path("inner.dll").write_bytes(Path("sdk/bin/inner.dll").read_bytes()[:600])
    assert [finding["cause"] for finding in explained(program)] == ["damaged-dll"]


def test_forwarders_ordinals_and_delay_loads_are_followed(program):
    filler = msvc("filler.c", "int filler; void __delayLoadHelper2(void) {}")
    dll("inner.dll", filler, "/export:work=last.#9", "/noimplib")
    assert [(finding["name"], finding["wanted_by"]) for finding in explained(program)] == [
        ("last.dll", ["app.exe -> outer.dll -> inner.dll"])
    ]
    dll("last.dll", filler, "/export:filler,@8")
    assert [finding["name"] for finding in explained(program)] == ["ordinal 9"]
    dll("outer.dll", "outer.obj", filler, "inner.lib", "/delayload:inner.dll")
    assert "delay-loaded" in explained("outer.dll")[0]["explanation"]


def test_what_onnxruntime_needs_besides_windows():
    findings = explained(from_wheel("onnxruntime", "onnxruntime.dll"))
    assert {finding["name"] for finding in findings} == {
        "MSVCP140.dll",
        "MSVCP140_1.dll",
        "VCRUNTIME140.dll",
        "VCRUNTIME140_1.dll",
    }
    assert all("Redistributable" in finding["fix"] for finding in findings)
