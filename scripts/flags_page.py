"""Prints docs/reference/flags.md, from what each command answers to --help."""

import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from importlib.resources import files

INTRODUCTION = """\
# Flags

This is what `ingot COMMAND --help` prints, with each flag under the first command that takes it.
[Commands](commands.md) says what they read and write.

<!-- Generated: python scripts/flags_page.py > docs/reference/flags.md, with build/site on PYTHONPATH -->"""
FIRST = ["ingot", "ingot compile", "ingot run"]


@dataclass(frozen=True)
class Entry:
    """A flag, an operand or a subcommand."""

    spelling: str
    help: str


@dataclass
class Help:
    summary: str
    operands: list[Entry]
    flags: list[Entry]
    subcommands: list[Entry]


def entries(text: str, heading: str) -> list[Entry]:
    """The help starts in a fixed column, on the next line if the spelling reaches that."""
    section = text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    found = re.findall(r"^  (\S.*)\n {30}(.*)|^  (\S.{27})(.*)", section, re.MULTILINE)
    return [Entry((long or short).strip(), below or beside) for long, below, short, beside in found]


def helps(command: str = "ingot") -> dict[str, Help]:
    """Of this command, and of all those under it."""
    words = [str(files("ingot") / "bin" / "ingot"), *command.split()[1:], "--help"]
    text = subprocess.run(words, capture_output=True, check=True, text=True).stdout
    flags = [flag for flag in entries(text, "Options") if flag.spelling != "-h,--help"]
    found = {command: Help(text.splitlines()[0], entries(text, "Positionals"), flags, entries(text, "Subcommands"))}
    for subcommand in found[command].subcommands:
        found |= helps(f"{command} {subcommand.spelling}")
    return found


def row(spelling: str, meaning: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{spelling}`", meaning)) + " |"


def flag_row(flag: Entry) -> str:
    spelling = flag.spelling.removesuffix(" REQUIRED").replace(",--", ", --")
    return row(spelling, flag.help + (". Required" if flag.spelling.endswith("REQUIRED") else ""))


def synopsis(command: str, found: Help) -> str:
    words = [command]
    for operand in found.operands:
        name, placeholder = operand.spelling.removesuffix(" REQUIRED").split(" ", 1)
        words.append(placeholder if operand.spelling.endswith("REQUIRED") else f"[{name.upper()}]")
    return " ".join(words)


def page() -> str:
    """A flag stands under the first command that takes it."""
    commands = helps()
    order = sorted(commands, key=lambda name: FIRST.index(name) if name in FIRST else len(FIRST))
    takers = {
        flag: [name for name in order if flag in commands[name].flags]
        for name in order
        for flag in commands[name].flags
    }
    lines = [INTRODUCTION]
    for command in order:
        found = commands[command]
        lines += ["", f"## {command}", "", f"`{synopsis(command, found)}`: {found.summary.rstrip('.')}."]
        groups = defaultdict(list)
        for flag in found.flags:
            if takers[flag][0] == command:
                groups[tuple(takers[flag][1:])].append(flag_row(flag))
        lines += ["", "| Flag | Meaning |", "| --- | --- |"] if groups else []
        for others in sorted(groups, key=len):
            names = ", ".join(name.removeprefix("ingot ") for name in others)
            lines += [f"| | **Also for {names}** |"] if others else []
            lines += groups[others]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
