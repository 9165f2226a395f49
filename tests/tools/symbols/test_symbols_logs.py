"""Linkers' logs as people save them. link.exe cannot run here, so its messages are written out in its own formats."""

import random
import textwrap
from pathlib import Path

import pytest
from coff import explained, failed, gcc, gnu_link, link, msvc, static_library, symbols

DECLARATIONS = """
namespace geometry { template <class T> struct Vector {};
struct Mesh { int intersect(const Vector<Vector<unsigned long long>>&, const char*, Vector<double>*) const; }; }
extern "C" { int plain_function_with_a_long_name(int); extern int counter; }
"""
DEFINITIONS = """
int geometry::Mesh::intersect(const Vector<Vector<unsigned long long>>&, const char*, Vector<double>*) const {
    return 0; }
int plain_function_with_a_long_name(int) { return 0; } int counter = 1;
"""
USES = "int main() { return geometry::Mesh().intersect({}, 0, 0) + plain_function_with_a_long_name(1) + counter; }"
MEMBER = (
    '"public: int __cdecl geometry::Mesh::intersect(struct geometry::Vector<struct geometry::Vector<unsigned __int64> >'
    ' const &,char const *,struct geometry::Vector<double> *)const " '
    "(?intersect@Mesh@geometry@@QEBAHAEBU?$Vector@U?$Vector@_K@geometry@@@2@PEBDPEAU?$Vector@N@2@@Z)"
)
CALLER = '"void __cdecl draw(void)" (?draw@@YAXXZ)'

# The code page, then LNK2019 and LNK2001.
LANGUAGES = {
    "english": ("cp1252", "unresolved external symbol {} referenced in function {}", "unresolved external symbol {}"),
    "chinese": ("gbk", "无法解析的外部符号 {}，函数 {} 中引用了该符号", "无法解析的外部符号 {}"),  # noqa: RUF001
    "traditional-chinese": ("big5", "無法解析的外部符號 {} 在函式 {} 中被參考", "無法解析的外部符號 {}"),
    "japanese": ("cp932", "未解決の外部シンボル {} が関数 {} で参照されました", '外部シンボル "{}" は未解決です'),
    "korean": ("cp949", "{}{} 함수에서 참조되는 확인할 수 없는 외부 기호", "확인할 수 없는 외부 기호 {}"),
    "older-korean": (
        "cp949",
        "{} 외부 기호(참조 위치: {} 함수)에서 확인하지 못했습니다.",
        "{} 외부 기호를 확인할 수 없습니다.",
    ),
    "russian": ("cp866", "ссылка на неразрешенный внешний символ {} в функции {}", "неразрешенный внешний символ {}"),
    "german": (
        "cp850",
        'Verweis auf nicht aufgelöstes externes Symbol "{}" in Funktion "{}".',
        'Nicht aufgelöstes externes Symbol "{}".',
    ),
    "french": ("cp850", "symbole externe non résolu {} référencé dans la fonction {}", "symbole externe non résolu {}"),
    "italian": (
        "cp850",
        "riferimento al simbolo esterno {} non risolto nella funzione {}",
        "simbolo esterno {} non risolto",
    ),
    "spanish": (
        "cp850",
        "símbolo externo {} sin resolver al que se hace referencia en la función {}",
        "símbolo externo {} sin resolver",
    ),
}


def microsoft_log(language="english", form="{object} : error {code}: {text}"):
    _, in_function, alone = LANGUAGES[language]
    messages = [
        ("LNK2019", in_function.format(MEMBER, CALLER)),
        ("LNK2019", in_function.format("plain_function_with_a_long_name", "main")),
        ("LNK2001", alone.format("counter")),
    ]
    lines = [form.format(object="main.obj", code=code, text=text) for code, text in messages]
    return "\n".join(["  main.cpp", *lines, "app.exe : fatal error LNK1120: 3 unresolved externals", ""])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a library for each compiler, and the logs of links that lack it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("logs"))
        for name, compiler, linker in (("lld", msvc, link), ("ld", gcc, gnu_link)):
            static_library(f"{name}.lib", compiler("work.cpp", DECLARATIONS + DEFINITIONS))
            failed(linker, compiler("main.cpp", DECLARATIONS + USES)).rename(f"{name}.log")
        return Path.cwd()


def findings_in(folder, content):
    (folder / "saved.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return explained(folder / "saved.txt", "--in", folder / "lld.lib", folder / "ld.lib")


def check(folder, content):
    findings = findings_in(folder, content)
    assert [finding["cause"] for finding in findings] == ["not-linked"] * 3, (content, findings)
    assert "intersect" in findings[0]["name"]
    assert [finding["name"] for finding in findings[1:]] == ["plain_function_with_a_long_name", "counter"]
    return findings


def log_of(folder, linker):
    return microsoft_log() if linker == "link" else (folder / f"{linker}.log").read_text()


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_in_each_encoding(folder, language):
    log = microsoft_log(language, "1>{object} : error {code}: {text} [C:\\src\\app.vcxproj]").replace("\n", "\r\n")
    for encoding in (LANGUAGES[language][0], "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        assert all(finding["wanted_by"] == ["main.obj"] for finding in check(folder, log.encode(encoding)))
    check(
        folder, log.encode(LANGUAGES[language][0]).decode("cp437").encode("utf-16")
    )  # through PowerShell's redirection


def test_a_korean_name_is_cut_short_only_where_a_function_follows_it(folder):
    (finding,) = findings_in(folder, "main.obj : error LNK2001: " + LANGUAGES["older-korean"][2].format("counter2"))
    assert (finding["name"], finding["cause"]) == ("counter2", "not-found")


def test_visual_studios_error_list(folder):
    findings = check(folder, microsoft_log(form="Error\t{code}\t{text}\tapp\tC:\\my src\\{object}\t1\t"))
    assert all(finding["wanted_by"] == ["main.obj"] for finding in findings)


@pytest.mark.parametrize("linker", ["link", "lld", "ld"])
def test_prefixes_colours_and_repeats(folder, linker):
    log = log_of(folder, linker)
    for prefix in ("12>", "     3>", "[build] ", "2025-01-02T03:04:05.0000000Z ", "\x1b[1;31m", "    "):
        check(folder, textwrap.indent(log, prefix))
    check(folder, log + "\nBuild FAILED.\n\n" + log)


@pytest.mark.parametrize("linker", ["link", "lld", "ld"])
def test_wrapped_at_any_width(folder, linker):
    lines = log_of(folder, linker).splitlines()
    for width in range(40, 140, 3):
        check(folder, "\n".join(line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)))
        check(
            folder,
            "\n".join(textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines),
        )


def test_conflicts_that_link_exe_reports(folder):
    log = """\
work.lib(a.obj) : error LNK2038: 检测到“_ITERATOR_DEBUG_LEVEL”的不匹配项: 值“0”不匹配值“2”(main.obj 中)
work.lib(a.obj) : error LNK2038: mismatch detected for '_MSC_VER': value '1800' doesn't match value '1900' in main.obj
main.obj : error LNK2001: unresolved external symbol counter
C:\\sdk\\old.lib : warning LNK4272: library machine type 'x64' conflicts with target machine type 'ARM64'
"""
    findings = findings_in(folder, log.encode("gbk"))
    assert [finding["cause"] for finding in findings] == [
        "debug-release",
        "build-setting",
        "architecture",
        "architecture",
    ]
    assert "is 0 in work.lib(a.obj), and 2 in main.obj" in findings[0]["explanation"]
    assert "_MSC_VER is 1800 in work.lib(a.obj), and 1900 in main.obj" in findings[1]["explanation"]
    assert findings[2]["explanation"] == "old.lib is for x64, and this link is for arm64."


def test_damaged_logs_never_crash(folder):
    generator = random.Random(3)
    logs = [log_of(folder, linker).encode() for linker in ("link", "lld", "ld")] + [microsoft_log("korean").encode()]
    for _ in range(200):
        log = bytearray(generator.choice(logs))
        for _ in range(8):
            at = generator.randrange(len(log))
            log[at : at + generator.randrange(20)] = generator.choice(
                [b"", b'"', b"(", b"\n", b"`", b"::", b"<", b"\xe4", b"operator"]
            )
        (folder / "damaged.log").write_bytes(log[: generator.randrange(len(log) // 2, len(log))])
        done = symbols("explain", folder / "damaged.log", "--in", folder / "lld.lib", check=False)
        assert done.returncode == 0 or "has no undefined symbol" in done.stderr, bytes(log)
