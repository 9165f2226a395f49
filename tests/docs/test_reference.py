"""The reference has every flag and public name, and the manual quotes no flag or message that Ingot lacks."""

import functools
import importlib
import inspect
import re
import sys

import ingot
import ingot.backend
import ingot.vision
import pytest
from commands import DIGITS, ROOT
from graphs import build
from language_models import tiny_decoder
from manual import DOCS, PAGES, blocks, code_spans, name_of, prose
from windows import run

sys.path.append(str(ROOT / "scripts"))
flags_page = importlib.import_module("flags_page")

HEADERS_OWN_HELPERS = {"ingot_hash_number", "ingot_refuse_ports"}


@pytest.mark.parametrize("name", ["flags", "operators"])
def test_generated_page_is_current(name):
    made = run(sys.executable, ROOT / "scripts" / f"{name}_page.py").stdout
    assert (DOCS / "reference" / f"{name}.md").read_text() == made, "its top says how to make it again"


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


@functools.cache
def real_flags():
    """By command."""
    return {
        command: flags_in(" ".join(["--help", *(flag.spelling for flag in found.flags)]))
        for command, found in flags_page.helps().items()
    }


def test_the_page_of_flags_has_all_that_the_source_defines():
    """So the script cannot lose a flag unnoticed."""
    source = "".join(file.read_text() for file in (ROOT / "tools" / "cli").rglob("*.cpp"))
    defined = set(re.findall(r'"(?:-\w,)?(--[a-z-]+)",', source))
    assert len(defined) > 50
    assert not defined - flags_in(" ".join(code_spans(DOCS / "reference" / "flags.md")))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_have_the_flags_that_a_page_gives_them(page):
    indented = re.findall(r"^    (?:\$ )?(.*)", prose(page).replace("\\\n", ""), re.MULTILINE)
    fenced = [line for block in blocks(page) for line in block.text.replace("\\\n", "").splitlines()]
    for line in [*indented, *fenced, *code_spans(page)]:
        if re.match(r"ingot (?!COMMAND)[a-z-]", line):
            command = max((name for name in real_flags() if f"{line} ".startswith(f"{name} ")), key=len)
            assert command != "ingot" or line.startswith("ingot --"), line
            assert flags_in(line) <= real_flags()[command], line
    alone = flags_in(" ".join(span.split()[0] for span in code_spans(page) if span.startswith("--")))
    assert alone <= set().union(*real_flags().values())


def words_in_code(*pages):
    return {word for page in pages for span in code_spans(DOCS / page) for word in re.findall(r"\w+", span)}


def public_names(thing):
    """A function's parameters, or a class's members with theirs."""
    if not inspect.isclass(thing):
        parameters = inspect.signature(thing).parameters.values() if inspect.isroutine(thing) else []
        return {each.name for each in parameters if each.kind != each.VAR_KEYWORD} - {"self"}
    members = {name: member for name, member in vars(thing).items() if not name.startswith("_")}
    attributes = re.findall(r"\bself\.([a-z]\w*)", inspect.getsource(thing))
    return {*members, *attributes, *vars(thing).get("__annotations__", ())}.union(*map(public_names, members.values()))


def test_every_python_name_is_in_the_reference():
    names = set(ingot.__all__).union(*(public_names(getattr(ingot, name)) for name in ingot.__all__))
    names |= {name for name, member in vars(ingot.backend).items() if inspect.ismethod(member)}
    assert {"load", "denormals", "passed_over", "ending", "run_node"} <= names
    assert not {name for name in names if not name.startswith("_")} - words_in_code("reference/python.md")


def test_every_function_of_the_vision_library_is_on_its_page():
    functions = inspect.getmembers(ingot.vision, inspect.isfunction)
    names = {name for name, function in functions if function.__module__ == "ingot.vision" and name[0] != "_"}
    names |= set(re.findall(r"(ingot_vision_\w+)\(", (ROOT / "include" / "ingot" / "vision.h").read_text()))
    assert {"nms", "ingot_vision_nms"} <= names
    assert not names - words_in_code("tools/vision.md")


def test_every_c_function_is_in_the_reference(tmp_path):
    libraries = build(DIGITS, name="NAME", device="opencl"), build(tiny_decoder(tmp_path, None), name="NAME")
    shared = [header for header in (ROOT / "include" / "ingot").glob("*.h") if header.stem != "vision"]
    text = "".join(header.read_text() for header in [*shared, *(path.with_name("NAME.h") for path in libraries)])
    names = set(re.findall(r"\b((?:NAME|ingot)_\w+)\(", text)) - HEADERS_OWN_HELPERS
    assert {"NAME_infer", "NAME_devices", "NAME_chat", "ingot_top_classes", "ingot_library"} <= names
    assert not names - words_in_code("reference/c.md")


def test_troubleshooting_quotes_real_messages():
    files = [file for folder in ("src", "tools", "runtime", "include") for file in (ROOT / folder).rglob("*.[ch]*")]
    source = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))
    tables = re.findall(r"^\| The message says (?:.+\n)+", prose(DOCS / "guide" / "troubleshooting.md"), re.MULTILINE)
    first_column = "".join(re.findall(r"^\|([^|]*)", "".join(tables), re.MULTILINE))
    parts = [part.strip() for quote in re.findall(r"`([^`]+)`", first_column) for part in quote.split("…")]
    assert len(parts) > 20
    assert not [part for part in parts if part not in source]
