r"""Turn the text of the pages into notebooks that read well in JupyterLab and forges.

These do not resolve MyST's references, and would number things their own way:

    {eq}`eq-a`          [(2.1)](02-name.ipynb#cell-id=a-label)
    $$ x $$ (eq-a)      $$\begin{equation*} x \tag{2.1}\end{equation*}$$
    :::{exercise}       the same, with the option :enumerator: 2.1
    [text](api.md)      [text](jupyter/api.ipynb)
"""

import itertools
import os
import re
from collections.abc import Iterator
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
_SOLUTION = re.compile(r"^(:::+)\{solution\} (\S+)", re.MULTILINE)


def notebooks(book: pages.Book) -> tuple[dict[Path, NotebookNode], list[str]]:
    """Return the notebook of each page, and the references that lead nowhere."""
    known, following = targets.collect(book), dict(itertools.pairwise(pages.paths()))
    made, unresolved = {}, []
    for path, page in (book | stand_ins.make(book)).items():
        if files.code_cells(page):
            _add_signposts(page, following.get(path))
        writer = _Writer(path, known)
        cells = list(writer.cells(page.cells))
        made[path] = nbformat.v4.new_notebook(cells=cells, metadata=files.METADATA)
        unresolved += [f"{path.name}: {each} leads nowhere" for each in writer.lost]
    return made, unresolved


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


class _Writer:
    """Rewrites one page from its top down, and notes the references that are lost."""

    def __init__(self, path: Path, known: targets.Targets) -> None:
        self.lost: list[str] = []
        self._folder, self._known = files.notebook_of(path).parent, known
        self._count = targets.Count(path.stem)

    def cells(self, cells: list[NotebookNode]) -> Iterator[NotebookNode]:
        for above, cell in itertools.pairwise([None, *cells]):
            if "solution" in files.tags(cell):
                _add_to_fold(above, cell)
                continue
            yield cell
            caption = files.figure(cell).get("caption")
            if caption:
                caption = f"**Fig. {self._count('figure')}** {caption}"
            if cell.cell_type == "markdown":
                if diagram := markup.DIAGRAM.match(cell.source):
                    image = f"![{diagram['alt']}]({diagram['file']})\n\n{caption}"
                    cell.source = image + cell.source[diagram.end() :]
                cell.source = markup.outside_code(self._prose, cell.source)
                continue
            if files.is_folded(cell):
                cell.metadata.jupyter = nbformat.from_dict({"source_hidden": True})
            if caption:
                yield new_markdown_cell(self._prose(caption), id=f"{cell.id}-caption")

    def _prose(self, text: str) -> str:
        text = markup.NUMBERED.sub(self._directive, text)
        text = markup.EQUATION.sub(self._equation, text)
        text = _SOLUTION.sub(self._solution, text)
        text = re.sub(r"\]\(([\w-]+\.md)\)", self._page_link, text)
        return markup.ROLE.sub(self._role, text)

    def _directive(self, match: re.Match[str]) -> str:
        if ":nonumber:" in match["options"]:
            return match[0]
        opening = match[0]
        label = re.search(r":label: (\S+)", match["options"])
        if label and match["kind"] != "exercise":
            opening = opening.replace("\n", f" · `{label[1]}`\n", 1)
        return f"{opening}{match['indent']}:enumerator: {self._count(match['kind'])}\n"

    def _equation(self, match: re.Match[str]) -> str:
        # JupyterLab would number every equation that has no star.
        indent, body, label = match.groups()
        tag = rf"\tag{{{self._count('equation')}}}" if label else ""
        return rf"{indent}$$\begin{{equation*}}{body}{tag}\end{{equation*}}$$"

    def _solution(self, match: re.Match[str]) -> str:
        # The title of a true {solution} is a link, which leads away instead of opening.
        exercise = self._count.last("exercise")
        return f"{match[1]}{{admonition}} Solution to Exercise {exercise}"

    def _page_link(self, match: re.Match[str]) -> str:
        if not (files.BOOK / match[1]).exists():
            self.lost.append(match[1])
            return match[0]
        return f"]({self._address(files.BOOK / match[1])})"

    def _role(self, match: re.Match[str]) -> str:
        role, content = match.groups()
        words, label = re.fullmatch(r"(?:(.+?)\s*<)?(.+?)>?", content, re.S).groups()
        if role in markup.PYTHON_ROLES:
            keys = [("py", api.owner(label.lstrip("~")))]
        else:
            keys = [(role, each.strip()) for each in label.split(",")]
        if not all(key in self._known for key in keys):
            self.lost.append(match[0])
            return match[0]
        found = [self._known[key] for key in keys]
        if role in markup.PYTHON_ROLES:
            text = f"`{words or label.lstrip('~')}`"
        elif role == "cite":
            text = f"[{', '.join(target.text for target in found)}]"
        else:
            text = words or found[0].text
        return f"[{text}]({self._address(found[0].page)}#cell-id={found[0].cell_id})"

    def _address(self, page: Path) -> str:
        return Path(os.path.relpath(files.notebook_of(page), self._folder)).as_posix()
