"""Follows the README and each page of the guide. docs/internals/development.md says what becomes of each block."""

import functools
import os
import re
import shlex
import sys
from dataclasses import replace

import ingot
import pytest
import stand_ins
from commands import INGOT, ROOT
from manual import DOCS, README, blocks, name_of, prose
from windows import MINGW, run, wine_environment

GUIDE = DOCS / "guide"
# These make DLLs, and programs that run under Wine. The others load their libraries here, so they get the spelling
# that the tutorial gives for Linux.
FOR_WINDOWS = {README, GUIDE / "tutorial.md", GUIDE / "shipping.md"}

# One instruction set compiles in a third of the time of all three.
SHELL_FUNCTIONS = f"""
ingot() {{
    if [[ $1 = compile && $* != *--cpu* && $* != *--target* ]]; then set -- "$@" --cpu native; fi
    {shlex.quote(str(INGOT))} "$@"
}}
hf() {{ {shlex.quote(sys.executable)} -m huggingface_hub.cli.hf "$@"; }}
gcc() {{ "$C_COMPILER" -Wall -Werror "$@"; }}
"""


def spelled_for_linux(block):
    return replace(block, text=re.sub(r"\.(dll|lib)\b", ".so", block.text))


def assert_printed(printed, shown):
    """Fractions may differ in their last digit."""
    fraction = r"-?\d+\.\d+"
    assert re.sub(fraction, "#", printed).split() == re.sub(fraction, "#", shown).split()
    for got, wanted in zip(re.findall(fraction, printed), re.findall(fraction, shown), strict=True):
        assert float(got) == pytest.approx(float(wanted), abs=1.5 * 10 ** -len(wanted.partition(".")[2]))


class Reader:
    """Works in the current folder."""

    def __init__(self, is_for_windows):
        self.is_for_windows = is_for_windows
        self.python_names = {}
        self.printed = None

    def follow(self, block):
        if block.file_name:
            with open(block.file_name, "w", encoding="utf-8") as file:
                file.write(block.text)
        elif block.language == "sh":
            self.printed = self.run_commands(block.text)
        elif block.language == "python":
            exec(block.text, self.python_names)
        elif block.language in ("c", "cpp"):
            language = ("-xc", "-std=c99") if block.language == "c" else ("-xc++", "-std=c++17")
            flags = (*language, "-fsyntax-only", "-Wall", "-Werror", "-I.", f"-I{ROOT / 'include'}")
            run("gcc", *flags, "-", input=block.text, stdin=None)
        elif block.language == "text":
            assert_printed(self.printed, block.text)
        else:
            pytest.fail(f"name this block's file, or say why it is not run:\n{block.text}")

    def run_commands(self, commands):
        if self.is_for_windows:
            commands = re.sub(r"^\./\w+\.exe", r"wine \g<0>", commands, flags=re.MULTILINE)
            environment = {**wine_environment(64), "C_COMPILER": f"{MINGW}-gcc-posix"}
        else:
            environment = {**os.environ, "C_COMPILER": "cc", "LD_LIBRARY_PATH": os.getcwd()}
        return run("bash", "-ec", SHELL_FUNCTIONS + commands, env=environment).stdout


@pytest.mark.parametrize("page", [README, *sorted(GUIDE.glob("*.md"))], ids=name_of)
def test_page_can_be_followed(page, tmp_path, monkeypatch):
    steps = [block for block in blocks(page) if not block.why_not_run]
    if page not in FOR_WINDOWS:
        steps = list(map(spelled_for_linux, steps))
    code = "".join(block.text for block in steps)
    assert all(code.count(block.file_name) > 1 for block in steps if block.file_name and block.language != "cmake")
    if page != README:  # its model is the real one
        stand_ins.provide(tmp_path, code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ingot, "compile", functools.partial(ingot.compile, cpu="native"))
    reader = Reader(page in FOR_WINDOWS)
    for block in steps:
        reader.follow(block)


@pytest.mark.parametrize("page", [README, *sorted(GUIDE.glob("*.md"))], ids=name_of)
def test_no_code_escapes_by_being_indented(page):
    assert not re.search(r"\n\n    \S", prose(page))
