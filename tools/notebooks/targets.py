r"""Number the pages as the site does, and note all that a reference can point at.

JupyterLab would number things its own way, so the numbers are written into the text:

    $$ x $$ (eq-a)      $$\begin{equation*} x \tag{2.1}\end{equation*}$$
    :::{exercise}       the same, with the option :enumerator: 2.1
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from pybtex.database import parse_file
from pybtex.style import FormattedEntry
from pybtex.style.formatting.plain import Style

from tools.notebooks import api, files, markup, pages

_EQUATION = re.compile(r"^( *)\$\$([\s\S]+?)\$\$(?: *\((\S+)\))? *$", re.MULTILINE)
_BOX = re.compile(
    r"^(?P<opening>:::+\{(?:prf:(?!proof)|(?=exercise\}))(?P<kind>\w+)\}.*)\n"
    r"(?P<options>(?::\w+:.*\n)*)",
    re.MULTILINE,
)
_SOLUTION = re.compile(r"^(:::+)\{solution\} \S+", re.MULTILINE)


class Target(NamedTuple):
    text: str
    page: Path
    cell_id: str


Targets = dict[tuple[str, str], Target]  # by role and label


def number(book: pages.Book) -> Targets:
    """Write numbers and captions into the pages, and return the targets."""
    found = {}
    for entry in sources(book):
        page = files.BOOK / "bibliography.md"
        found["cite", entry.key] = Target(entry.label, page, cell_id(entry.key))
    for name in api.public():
        found["py", name] = Target(name, files.BOOK / "api.md", cell_id(name))
    for path, notebook in book.items():
        notebook.cells = list(_Numberer(path, found).cells(notebook.cells))
    return found


def sources(book: pages.Book) -> list[FormattedEntry]:
    """Return the cited entries of refs.bib, in the style that _config.yml names."""
    cells = [cell for notebook in book.values() for cell in notebook.cells]
    text = "\n".join(c.source + files.figure(c).get("caption", "") for c in cells)
    cited = re.split(r"\s*,\s*", ",".join(re.findall(r"\{cite\}`([^`]+)`", text)))
    entries = parse_file(files.BOOK / "refs.bib").entries.values()
    return list(Style().format_entries([e for e in entries if e.key in cited]))


def cell_id(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name)


class _Numberer:
    """Goes down one page, and counts each kind of thing apart."""

    def __init__(self, path: Path, found: Targets) -> None:
        self._path, self._found, self._seen = path, found, Counter[str]()
        self._prefix, self._cell_id = pages.prefix(path.stem), ""

    def cells(self, cells: list[NotebookNode]) -> Iterator[NotebookNode]:
        for cell in cells:
            self._cell_id = cell.id
            caption = self._caption(files.figure(cell))
            yield cell
            if cell.cell_type == "markdown":
                if diagram := markup.DIAGRAM.match(cell.source):
                    image = f"![{diagram['alt']}]({diagram['file']})\n\n{caption}"
                    cell.source = image + cell.source[diagram.end() :]
                cell.source = markup.outside_code(self._prose, cell.source)
            elif caption:
                yield new_markdown_cell(caption, id=f"{cell.id}-caption")

    def _next(self, kind: str) -> str:
        self._seen[kind] += 1
        return f"{self._prefix}{self._seen[kind]}"

    def _note(self, role: str, label: str, text: str) -> None:
        self._found[role, label] = Target(text, self._path, self._cell_id)

    def _caption(self, figure: dict[str, str]) -> str:
        if "caption" not in figure:
            return ""
        name = f"Fig. {self._next('figure')}"
        self._note("numref", figure.get("name", ""), name)
        return f"**{name}** {figure['caption']}"

    def _prose(self, text: str) -> str:
        text = _EQUATION.sub(self._equation, _BOX.sub(self._box, text))
        # The title of a true {solution} is a link, which leads away instead of opening.
        title = f"Solution to Exercise {self._prefix}{self._seen['exercise']}"
        return _SOLUTION.sub(rf"\1{{admonition}} {title}", text)

    def _box(self, match: re.Match[str]) -> str:
        opening, kind, options = match.groups()
        count = self._next(kind)
        for label in re.findall(r":label: (\S+)", options):
            for role in ["ref", "numref"] if kind == "exercise" else ["prf:ref"]:
                self._note(role, label, f"{kind.title()} {count}")
            opening += "" if kind == "exercise" else f" · `{label}`"
        return f"{opening}\n{options}:enumerator: {count}\n"

    def _equation(self, match: re.Match[str]) -> str:
        indent, body, label = match.groups()
        if label:
            count = self._next("equation")
            self._note("eq", label, f"({count})")
            body += rf"\tag{{{count}}}"
        # JupyterLab would number every equation that has no star.
        return rf"{indent}$$\begin{{equation*}}{body}\end{{equation*}}$$"
