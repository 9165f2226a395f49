"""The pages of the manual, as prose and blocks of code."""

import re
from dataclasses import dataclass

from commands import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
_FENCED = re.compile(r"^(?:<!-- not run: (.+) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    why_not_run: str | None

    @property
    def file_name(self):
        """The one that a comment on its first line gives."""
        comment = re.match(r"(?://|#) (\w+\.\w+)\n", self.text)
        return comment and comment[1]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return [Block(found[2], found[3], found[1]) for found in _FENCED.finditer(page.read_text("utf-8"))]


def prose(page):
    return _FENCED.sub("", page.read_text("utf-8"))


def code_spans(page):
    return re.findall(r"`([^`]+)`", prose(page))
