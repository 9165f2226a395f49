"""A folder includes only what its row in cmake/Folders.cmake allows."""

import re
from pathlib import Path

from hosts import ROOT

ROWS = re.findall(r"^ingot_(?:text_)?folder\(([^)]*)\)", (ROOT / "cmake/Folders.cmake").read_text(), re.MULTILINE)
USES = {row.split()[0]: row.split()[1:] for row in ROWS}


def folder_of(path):
    return max((folder for folder in USES if path.is_relative_to(folder)), key=len)


def allowed(folder):
    return {folder}.union(*map(allowed, USES[folder]))


def trespasses(path, text):
    names = re.findall(r'^#include "([^"]+)"', text, re.MULTILINE)
    searched = Path(), Path("src"), path.parent
    headers = [next(folder / name for folder in searched if (ROOT / folder / name).exists()) for name in names]
    return [f"{path} includes {header}" for header in headers if folder_of(header) not in allowed(folder_of(path))]


def test_every_file_keeps_to_its_row():
    tops = {folder.split("/")[0] for folder in USES}
    files = [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".hpp", ".cpp")]
    assert len(files) > 300
    assert [found for path in files for found in trespasses(path.relative_to(ROOT), path.read_text())] == []


def test_a_trespass_is_seen():
    assert trespasses(Path("src/optimize/new.cpp"), '#include "machine/machine.h"\n#include "support/text.h"') == [
        "src/optimize/new.cpp includes src/machine/machine.h"
    ]
