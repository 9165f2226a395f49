"""`ingot symbols list` against llvm-readobj and llvm-undname, and on damaged files."""

import json
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from coff import (
    WINE_DLLS,
    dll,
    explained,
    failed,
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
from windows import MINGW, ZIG, run, system_library


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fields(block):
    return dict(re.findall(r"^ *([\w ]+): ?(.*)$", block, re.MULTILINE)[::-1])


def blocks(text, name):
    return [body for _, body in re.findall(rf"^( *){name} \{{\n(.*?)^\1\}}", text, re.MULTILINE | re.DOTALL)]


def image_by_llvm(text):
    sections = []
    for block in blocks(text, "Section"):
        start, size = (int(fields(block)[name], 16) for name in ("VirtualAddress", "VirtualSize"))
        sections.append((range(start, start + size), "code" if "MEM_EXECUTE" in block else "data"))
    found = Counter()
    for export in map(fields, blocks(text, "Export")):
        address = int(export.get("RVA", "0"), 16)
        if address or "ForwardedTo" in export:
            kind = next((kind for addresses, kind in sections if address in addresses), "unknown")
            found["export", export["Name"], int(export["Ordinal"]), export.get("ForwardedTo"), kind] += 1
    for delayed, title in ((False, "Import"), (True, "DelayImport")):
        for block in filter(lambda block: "Name" in fields(block), blocks(text, title)):  # not the nested ones
            for name, number in re.findall(r"Symbol: (\S*) \((\d+)\)", block):
                found["import", fields(block)["Name"], name or int(number), delayed] += 1
    return found


def image_by_ingot(entries):
    return Counter(
        ("export", entry["name"], entry["ordinal"], entry.get("forwarder"), entry["kind"])
        if entry["role"] == "export"
        else ("import", entry["dll"], entry["name"] or entry["ordinal"], entry.get("delayed", False))
        for entry in entries
    )


def compare_images(files):
    ours = json.loads(symbols("list", "--json", *files).stdout)["files"]
    theirs = run("llvm-readobj-22", "--sections", "--coff-exports", "--coff-imports", *files).stdout.split("\nFile: ")[
        1:
    ]
    for file, text in zip(ours, theirs, strict=True):
        assert image_by_ingot(file["symbols"]) == image_by_llvm(text), file["path"]
    return [entry for file in ours for entry in file["symbols"]]


def objects_by_llvm(file):
    found = Counter()
    for text in run("llvm-readobj-22", "--sections", "--symbols", file).stdout.split("\nFile: ")[1:]:
        is_code = ["MEM_EXECUTE" in block for block in blocks(text, "Section")]
        for symbol in map(fields, blocks(text, "Symbol")):
            section = int(symbol["Section"].rsplit("(")[-1][:-1])
            if not symbol["StorageClass"].startswith("External"):
                continue
            if section > 0:
                found[symbol["Name"], "defined", "code" if is_code[section - 1] else "data"] += 1
            elif section < 0:
                found[symbol["Name"], "defined", "unknown"] += 1
            else:
                found[
                    (symbol["Name"], *(("undefined", "unknown") if symbol["Value"] == "0" else ("defined", "data")))
                ] += 1
    return found


def compare_objects(file):
    ours = Counter((entry["name"], entry["role"], entry["kind"]) for entry in listed(file) if "weak" not in entry)
    assert ours == objects_by_llvm(file)
    assert ours


def test_every_dll_of_wine_agrees_with_llvm():
    # llvm-readobj fails on an export table that has no names at all, so GNU's objdump judges those DLLs.
    nameless = [WINE_DLLS / name for name in ("msnet32.dll", "vga.dll")]
    for file in nameless:
        ordinals = re.findall(r"\+base\[ *(\d+)\]", run(f"{MINGW}-objdump", "-p", file).stdout)
        ours = [(entry["name"], entry["ordinal"]) for entry in listed(file) if entry["role"] == "export"]
        assert ours == [("", int(ordinal)) for ordinal in ordinals]
    entries = compare_images(sorted(set(WINE_DLLS.glob("*.dll")) - set(nameless)))
    assert any("forwarder" in entry for entry in entries)
    assert {entry["role"] for entry in entries if not entry["name"]} == {"export", "import"}


def test_files_that_msvc_and_mingw_built_agree_with_llvm():
    compare_images([from_wheel("onnxruntime", "onnxruntime.dll"), from_wheel("numpy", "msvcp140*.dll")])
    compare_objects(from_wheel("numpy", "npymath.lib"))
    compare_objects(system_library("stdc++"))


def test_microsofts_import_library_agrees_with_llvm():
    library = from_wheel("numpy", "mtrand*.lib")
    theirs = set(re.findall(r"Symbol: __imp_(\S+)", run("llvm-readobj-22", library).stdout))
    assert len(theirs) > 50
    assert {(entry["name"], entry["role"]) for entry in listed(library)} == {(name, "stub") for name in theirs}


def test_gnu_import_library():
    written("a.def", "LIBRARY a.dll\nEXPORTS\nwork\ncount DATA\nhidden @7 NONAME\n")
    run(f"{MINGW}-dlltool", "-d", "a.def", "-l", "liba.dll.a")
    found = {
        (entry["name"], entry["role"], entry["kind"], entry["dll"], entry.get("ordinal"))
        for entry in listed("liba.dll.a")
    }
    assert found == {
        ("work", "stub", "code", "a.dll", None),
        ("count", "stub", "data", "a.dll", None),
        ("hidden", "stub", "code", "a.dll", 7),
    }


SAMPLE = """
int count = 1; const int limit = 2; int common; extern int elsewhere; static int own;
int __stdcall twice(int x) { return 2 * x + elsewhere + own++; }
__attribute__((weak)) int fallback(void) { return 0; }
"""


@pytest.mark.parametrize("machine", ["x86", "x64", "arm64"])
def test_each_machine(machine):
    sample = msvc("sample.c", SAMPLE + "int elsewhere;", "-fcommon", machine=machine)
    compare_objects(sample)
    found = {entry["demangled"]: entry["kind"] for entry in listed(sample)}
    assert {
        "count": "data",
        "limit": "data",
        "common": "data",
        "twice": "code",
        "fallback": "code",
    }.items() <= found.items()
    assert "own" not in found
    library = dll("sample.dll", sample, "/export:twice", "/export:count,DATA", "/export:limit,@9,NONAME,DATA")
    source = """int __stdcall twice(int); int __stdcall __delayLoadHelper2(void* a, void* b) { return twice(1); }
        int main(void) { return twice(2); }"""
    link(msvc("main.c", source, machine=machine), "sample.lib", "/delayload:sample.dll")
    assert any("delayed" in entry for entry in compare_images([library, "app.exe"]))
    assert symbols("list", library).stdout.startswith(f"sample.dll: image, {machine}\n")


def test_bigobj_and_more_sections_than_fit_a_signed_short():
    big = gcc("big.c", SAMPLE, "-Wa,-mbig-obj")
    assert big.read_bytes().startswith(b"\0\0\xff\xff")
    compare_objects(big)
    for count in (33_000, 66_000):
        filler = "".join(f'.section .d${index},"dr"\n' for index in range(count))
        many = msvc("many.s", filler + '.section .t,"xr"\n.globl last\nlast: ret\n')
        assert [(entry["name"], entry["role"], entry["kind"]) for entry in listed(many)] == [
            ("last", "defined", "code")
        ]


@pytest.mark.parametrize("dialect", ["--format=gnu", "--format=coff", "--format=bsd", "--thin"])
def test_each_dialect_of_archive(dialect):
    member = msvc("a_name_of_more_than_sixteen_letters.c", "int one(void) { return 1; }")
    run("llvm-ar-22", dialect, "rcs", "a.lib", member, msvc("b.c", "int two = 2;"))
    assert [(entry["member"], entry["name"]) for entry in listed("a.lib")] == [(member.name, "one"), ("b.obj", "two")]


HARD_NAMES = """
namespace std { class type_info; template <class T> struct vector { T* data; }; }
namespace outer::inner {
enum class Colour { red }; union Either { int a; }; struct Base { virtual void f(); virtual ~Base(); int field; };
struct Other { virtual void f(); virtual void g(); }; struct Shared : virtual Base { Shared(); void f() override; };
struct Both : Base, Other { void f() override; void g() override; operator bool() const;
    template <class T> operator T*();
    int operator()(int) &; int operator[](long) const &&; auto operator<=>(const Both&) const -> int;
    static void* operator new[](decltype(sizeof 0)); static const char* const name; static int Base::* member;
    protected: static double table[3][4]; private: void hidden() volatile __restrict; };
void Base::f() {} Base::~Base() {} Shared::Shared() {} void Shared::f() {} void Both::f() {} void Both::g() {}
Both::operator bool() const { return 0; } template <class T> Both::operator T*() { return 0; }
template Both::operator Either*();
int Both::operator()(int) & { return 0; } int Both::operator[](long) const&& { return 0; }
int Both::operator<=>(const Both&) const { return 0; } void* Both::operator new[](decltype(sizeof 0)) { return 0; }
const char* const Both::name = "name"; int Base::* Both::member; double Both::table[3][4];
void Both::hidden() volatile __restrict {} Both both; int global; void plain() {}
void (*(*returns_pointer(int (&)[3], void (*)(int, ...) noexcept, void (Base::*)() const))(char))(wchar_t) { return 0; }
void __stdcall kinds(signed char, unsigned short, long double, unsigned long long, char8_t, char16_t, char32_t, bool,
    decltype(nullptr), Colour, Either&&, const volatile int* const*, __unaligned int* __restrict) {}
void __fastcall fast(int, ...) {} float __vectorcall wide(float) { return 0; }
int operator""_km(const char*) { return 0; }
template <class... T> struct Pack { Pack() {} ~Pack() {} template <class U> Pack(U) {} };
template <auto V> void value() {}
template <int* P, int& R, void (*F)(), long long N> void pointers() {}
template <template <class> class C> void wrap() {}
template <void (Both::*M)(), int Shared::* D> void members() {} template <class T> auto deduced(T) { return 1; }
namespace { struct Secret { static int get() { static int kept = global; return kept; } }; }
inline int lambdas() { static Pack<> once; thread_local Pack<int> each; return [](auto x) { return x; }(1); }
template <class T> inline Pack<T> instance; void (Base::*call)() = &Base::f; void (*handler)(int); int (*rows)[5];
int use() { Pack<int[2], const int, void(int), int() const, std::vector<std::vector<Base*>>> pack(1.0);
    value<-5>(); value<'c'>();
    pointers<&global, global, plain, 1LL << 40>(); wrap<std::vector>(); members<&Both::g, nullptr>();
    (void)&instance<char>;
    return Secret::get() + lambdas() + deduced(Colour::red); }
}
"""


def test_demangler_agrees_with_llvm():
    files = [from_wheel("numpy", "msvcp140*.dll"), *WINE_DLLS.glob("msvc[pi]*.dll"), WINE_DLLS / "concrt140.dll"]
    files += [msvc(f"{machine}.cpp", HARD_NAMES, "-std=c++20", machine=machine) for machine in ("x86", "x64")]
    listing = json.loads(symbols("list", "--json", *files).stdout)["files"]
    ours = {entry["name"]: entry["demangled"] for file in listing for entry in file["symbols"]}
    # LLVM prints the text of a string literal, and a raw key where an anonymous namespace is repeated.
    names = [name for name in ours if name.startswith("?") and not name.startswith("??_C")]
    answers = run("llvm-undname-22", stdin=None, input="\n".join(names), check=False).stdout.split("\n\n")
    theirs = dict(answer.split("\n") for answer in answers if "\n" in answer.strip())
    assert len(theirs) > 5000
    assert {name: (ours[name], text) for name, text in theirs.items() if ours[name] != text} == {}


def test_itanium_names_are_demangled():
    found = listed(gcc("a.cpp", "namespace n { __declspec(dllimport) int g(char*); int f(int) { return g(0); } }"))
    assert {entry["demangled"] for entry in found} == {"n::f(int)", "__declspec(dllimport) n::g(char*)"}


def test_names_that_are_damaged_deep_or_explosive_stand_for_themselves():
    generator = random.Random(1)
    sound = [entry["name"] for entry in listed(msvc("hard.cpp", HARD_NAMES, "-std=c++20"))]
    damaged = set()
    for _ in range(20_000):
        name = generator.choice(sound)
        at = generator.randrange(len(name))
        damaged.add("?" + name[1:at] + generator.choice("?$@_019AEHPQVXYZ") + name[at + generator.randrange(3) :])
    deep = ["?f@@YAX" + "PEA" * 50_000 + "H@Z", "?f@" + "?$a@V" * 20_000, "?" + "?$" * 50_000]
    explosive = "?f@@YAXPEAH" + "".join(f"P6AX{str(level) * 40}@Z" for level in range(9)) + "@Z"
    source = "".join(f'.globl "{name}"\n"{name}":\n' for name in [*damaged, *deep, explosive])
    found = {entry["name"]: entry["demangled"] for entry in listed(msvc("names.s", source))}
    assert len(found) == len(damaged) + 4
    assert all(found[name] == name for name in [*deep, explosive])


def test_link_time_code_generation_says_what_to_rebuild():
    source = "int work(void) { return 1; }"
    # The header of an object from `cl /GL`: version 1 of the anonymous object, with the class id of MSVC's IL.
    Path("cl.obj").write_bytes(
        struct.pack("<4HI", 0, 0xFFFF, 1, 0x8664, 0) + bytes.fromhex("38feb30ca5d9ab4dac9bd6b6222653c2") + bytes(8)
    )
    library = static_library("lto.lib", msvc("lto.c", source, "-flto"))
    for file, place, option in (
        ("cl.obj", "cl.obj", "/GL"),
        (gcc("g.c", source, "-flto"), "g.o", "-flto"),
        (library, "lto.lib(lto.obj)", "-flto"),
    ):
        for command in ("list", "def"):
            message = refusal(command, file)
            assert f"'{place}' was compiled for link-time code generation" in message and f"without {option}" in message
    log = failed(link, msvc("main.c", "int work(void); int main(void) { return work(); }"))
    assert [finding["cause"] for finding in explained(log, "--in", library)] == ["not-linked"]


def test_other_files_are_refused():
    run(ZIG, "clang", "--target=x86_64-linux-gnu", "-c", written("elf.c", "int a;"), "-o", "elf.o")
    run("llvm-ar-22", "rcs", "elf.a", "elf.o")
    assert "built for Linux or macOS" in refusal("list", "elf.o")
    assert "holds no Windows objects" in refusal("list", "elf.a")
    assert "is empty" in refusal("list", written("empty.lib", ""))
    assert "not a COFF or PE file" in refusal("list", written("page.dll", "<html>404</html>"))
    assert "cannot read" in refusal("list", "absent.dll")


def test_damaged_files_get_an_error_and_never_a_crash():
    sample = msvc(
        "sample.cpp", '#pragma detect_mismatch("a", "b")\n__declspec(dllexport) int f(int) { return 0; }\nint v;'
    )
    dll("sample.dll", sample, "/export:away=other.name", "/export:?v@@3HA,@5,NONAME,DATA")
    user = msvc("user.cpp", 'int f(int); extern "C" int main() { return f(1); }')
    link(user, "sample.lib")
    run(f"{MINGW}-dlltool", "-d", written("g.def", "LIBRARY g.dll\nEXPORTS\nwork\n"), "-l", "gnu.a")
    originals = [sample, "sample.dll", "sample.lib", "app.exe", "gnu.a", static_library("static.lib", sample, user)]
    originals.append(gcc("big.c", SAMPLE, "-Wa,-mbig-obj"))
    generator = random.Random(2)
    outcomes = Counter()
    for original in map(Path, originals):
        content = original.read_bytes()
        damaged = Path("damaged", original.name)
        damaged.parent.mkdir(exist_ok=True)
        for _ in range(12):
            damaged.write_bytes(content[: generator.randrange(9, len(content) - 1)])
            assert "truncated or damaged" in refusal("list", damaged)
        used = [at for at in range(len(content) - 4) if any(content[at : at + 4])]
        for trial in range(120):
            mutant = bytearray(content)
            for at in generator.sample(used, generator.choice([1, 2, 8])):
                patch = generator.choice(
                    [b"\0", b"\xff", b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4), generator.randbytes(1)]
                )
                mutant[at : at + len(patch)] = patch
            damaged.write_bytes(mutant)
            command = [["list", damaged], ["def", damaged], ["explain", damaged, "--in", "sample.dll", damaged]][
                trial % 3
            ]
            done = symbols(*command, check=False, timeout=60)
            assert done.returncode == 0 or (done.returncode == 1 and done.stderr.count("\n") == 1), (
                original,
                trial,
                done.stderr,
            )
            outcomes[done.returncode] += 1
    assert min(outcomes[0], outcomes[1]) > 100
