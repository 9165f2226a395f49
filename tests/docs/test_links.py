"""Every link in the manual, and every mention of a page in the source, leads somewhere."""

import re

import pytest
from commands import ROOT
from manual import DOCS, PAGES, README, name_of, prose

SOURCE_FOLDERS = "benchmarks cmake contract examples include kernels packages python runtime scripts src tests tools"


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each that stays in the repository."""
    targets = re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_every_page_can_be_reached_from_the_readme():
    reached = [README]
    for page in reached:
        reached += {file for file, _ in links(page) if file in PAGES and file not in reached}
    assert set(reached) == set(PAGES)


def test_pages_that_the_source_names_exist():
    files = [*ROOT.iterdir(), *(file for folder in SOURCE_FOLDERS.split() for file in (ROOT / folder).rglob("*"))]
    texts = [file.read_text("latin-1") for file in files if file.is_file() and file.suffix not in (".pyc", ".so")]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/([\w/-]+\.(?:md|svg))", text)}
    assert len(named) > 5
    assert not [name for name in named if not (DOCS / name).exists()]
