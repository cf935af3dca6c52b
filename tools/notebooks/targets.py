"""All that a reference can point at, numbered as the site numbers it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode
from pybtex.database import parse_file
from pybtex.style import FormattedEntry
from pybtex.style.formatting.plain import Style

from tools.notebooks import api, files, markup, pages

_SECTION = re.compile(r"^\((\S+)\)=\n+#+ (.+)", re.MULTILINE)


class Target(NamedTuple):
    text: str
    page: Path
    cell_id: str


Targets = dict[tuple[str, str], Target]  # by role and label


class Count:
    """Hands out a page's numbers, each kind of thing counted apart."""

    def __init__(self, page: str) -> None:
        self._prefix, self._seen = pages.prefix(page), Counter[str]()

    def __call__(self, kind: str) -> str:
        self._seen[kind] += 1
        return self.last(kind)

    def last(self, kind: str) -> str:
        return f"{self._prefix}{self._seen[kind]}"


def collect(book: pages.Book) -> Targets:
    found = {}
    for path, notebook in book.items():
        count = Count(path.stem)
        for cell in notebook.cells:
            for role, label, text in _labels(cell, count):
                found[role, label] = Target(text, path, cell.id)
    for entry in sources(book):
        page = files.BOOK / "bibliography.md"
        found["cite", entry.key] = Target(entry.label, page, cell_id(entry.key))
    for name in api.public():
        found["py", name] = Target(name, files.BOOK / "api.md", cell_id(name))
    return found


def sources(book: pages.Book) -> list[FormattedEntry]:
    """Return the cited entries of refs.bib, in the style that _config.yml names."""
    texts = (
        cell.source
        if cell.cell_type == "markdown"
        else files.figure(cell).get("caption", "")
        for notebook in book.values()
        for cell in notebook.cells
    )
    cited = {
        key.strip()
        for role, content in markup.ROLE.findall("\n".join(texts))
        if role == "cite"
        for key in content.split(",")
    }
    entries = parse_file(files.BOOK / "refs.bib").entries.values()
    return list(Style().format_entries([e for e in entries if e.key in cited]))


def cell_id(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name)


def _labels(cell: NotebookNode, count: Count) -> Iterator[tuple[str, str, str]]:
    if "caption" in (figure := files.figure(cell)):
        yield "numref", figure.get("name", ""), f"Fig. {count('figure')}"
    if cell.cell_type != "markdown":
        return
    text = markup.without_code(cell.source)
    for match in markup.NUMBERED.finditer(text):
        name = match["kind"].title()
        if ":nonumber:" not in match["options"]:
            name += f" {count(match['kind'])}"
        for label in re.findall(r":label: (\S+)", match["options"]):
            for role in ["ref", "numref"] if "Exercise" in name else ["prf:ref"]:
                yield role, label, name
    for match in markup.EQUATION.finditer(text):
        if match["label"]:
            yield "eq", match["label"], f"({count('equation')})"
    for label, heading in _SECTION.findall(text):
        yield "ref", label, heading
