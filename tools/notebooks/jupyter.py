"""Turn the text of the pages into notebooks that read well in JupyterLab and forges.

These do not resolve MyST's references, so each becomes a plain link:

    {eq}`eq-a`          [(2.1)](02-name.ipynb#cell-id=a-label)
    [text](api.md)      [text](jupyter/api.ipynb)
"""

import itertools
import os
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from tools.notebooks import api, files, markup, pages, stand_ins, targets

_RUN_ALL = (
    "*To work in this notebook, first choose **Run ▸ Run All Cells**. "
    "The explorers then come alive, and any cell can be edited and run again. "
    "It needs the package `attnlib`: see [Run the book](run-the-book.md).*"
)
_ROLE = re.compile(r"\{([a-z:]+)\}`([^`]+)`")
_PYTHON_ROLES = ("py:obj", "func", "class", "meth", "exc", "data", "attr")


def notebooks(book: pages.Book) -> tuple[pages.Book, list[str]]:
    """Return the notebook of each page, and the references that lead nowhere."""
    book, following = book | stand_ins.make(book), dict(itertools.pairwise(book))
    for path in filter(files.has_code, book):
        _add_signposts(book[path], following.get(path))
    known, unresolved = targets.number(book), []
    for path, page in book.items():
        linker = _Linker(path, known)
        for cell in files.text_cells(page):
            cell.source = markup.outside_code(linker.link, cell.source)
        unresolved += [f"{path.name}: {each} leads nowhere" for each in linker.lost]
        _fold(page)
        page.metadata = nbformat.from_dict(files.METADATA)
    return book, unresolved


def _add_signposts(page: NotebookNode, following: Path | None) -> None:
    # On the site, the names of attnlib are links within the code itself.
    if unlinked := api.used_in_code(page) - api.link_first_uses(page):
        names = sorted(unlinked, key=lambda name: api.short(name).lower())
        roles = ", ".join(f"{{py:obj}}`{api.short(name)} <{name}>`" for name in names)
        listed = new_markdown_cell(f"From `attnlib`: {roles}.", id="attnlib-names")
        page.cells.insert(page.cells.index(files.code_cells(page)[0]) + 1, listed)
    page.cells.insert(0, new_markdown_cell(_RUN_ALL, id="run-all"))
    if following:
        link = f"**Next:** [{pages.title(following)}]({following.name})"
        page.cells.append(new_markdown_cell(link, id="next-page"))


def _fold(page: NotebookNode) -> None:
    for above, cell in itertools.pairwise(page.cells):
        if "solution" in files.tags(cell):
            _add_to_fold(above, cell)
        elif files.is_folded(cell):
            cell.metadata.jupyter = {"source_hidden": True}
    page.cells = [cell for cell in page.cells if "solution" not in files.tags(cell)]


def _add_to_fold(fold: NotebookNode, solution: NotebookNode) -> None:
    """JupyterLab opens the output of any cell that it runs, so a solution is text."""
    printed = "\n".join(
        (output.get("text") or output.get("data", {}).get("text/plain", "")).rstrip()
        for output in solution.outputs
    )
    words, fence = fold.source.rsplit("\n", 1)
    parts = [
        words,
        f"````python\n{solution.source}\n````",
        *[f"````text\n{printed}\n````"] * bool(printed),
        f"To run it, copy it into a code cell.\n{fence}",
    ]
    fold.source, fold.metadata.solution = "\n\n".join(parts), solution
    fold.id = solution.id  # where the ledger's links lead


class _Linker:
    """Resolves the references of one page, and notes those that are lost."""

    def __init__(self, path: Path, known: targets.Targets) -> None:
        self.lost: list[str] = []
        self._folder, self._known = files.notebook_of(path).parent, known

    def link(self, text: str) -> str:
        text = re.sub(r"\]\(([\w-]+\.md)\)", self._page_link, text)
        return _ROLE.sub(self._role, text)

    def _page_link(self, match: re.Match[str]) -> str:
        if not (files.BOOK / match[1]).exists():
            self.lost.append(match[1])
            return match[0]
        return f"]({self._address(files.BOOK / match[1])})"

    def _role(self, match: re.Match[str]) -> str:
        role, content = match.groups()
        words, label = re.fullmatch(r"(?:(.+?)\s*<)?(.+?)>?", content, re.S).groups()
        if role in _PYTHON_ROLES:
            keys = [("py", api.owner(label.lstrip("~")))]
        else:
            keys = [(role, each.strip()) for each in label.split(",")]
        if not all(key in self._known for key in keys):
            self.lost.append(match[0])
            return match[0]
        found = [self._known[key] for key in keys]
        if role in _PYTHON_ROLES:
            text = f"`{words or label.lstrip('~')}`"
        elif role == "cite":
            text = f"[{', '.join(target.text for target in found)}]"
        else:
            text = words or found[0].text
        return f"[{text}]({self._address(found[0].page)}#cell-id={found[0].cell_id})"

    def _address(self, page: Path) -> str:
        return Path(os.path.relpath(files.notebook_of(page), self._folder)).as_posix()
