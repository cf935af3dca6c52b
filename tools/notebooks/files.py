"""Find and read the book's pages. Every .md is written, and every .ipynb generated."""

import copy
import functools
from collections.abc import Iterator
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from tools.notebooks import markup

ROOT = Path(__file__).resolve().parents[2]
BOOK = ROOT / "book"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def has_code(path: Path) -> bool:
    return "```{code-cell}" in path.read_text("utf-8")


def paths() -> list[Path]:
    """Return the pages that have code, chapters in order."""
    return sorted(filter(has_code, BOOK.glob("*.md")))


def named(arguments: list[str]) -> list[Path]:
    """Return the pages that a command line names, by either file, or else all."""
    return [Path(name).resolve().with_suffix(".md") for name in arguments] or paths()


def notebook_of(path: Path) -> Path:
    """Return the file that is generated from a page, for Jupyter."""
    folder = path.parent if has_code(path) else path.parent / "jupyter"
    return folder / f"{path.stem}.ipynb"


def read(path: Path) -> NotebookNode:
    """Return the text of a page as a notebook with no outputs."""
    return copy.deepcopy(_parse(path.read_text("utf-8")))


@functools.cache
def _parse(text: str) -> NotebookNode:
    cells = [*_split(jupytext.reads(text, "md:myst").cells)]
    # Links lead to ids, so each counts from the last name above it, not from the top.
    name, count = "top", 0
    for cell in cells:
        own = figure(cell).get("name") or markup.name(cell)
        name, count = (own, 0) if own else (name, count + 1)
        cell.id = f"{name[:56]}-{count}" if count else name[:64]
    return nbformat.v4.new_notebook(cells=cells, metadata=nbformat.from_dict(METADATA))


def _split(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    for cell in cells:
        if cell.cell_type == "markdown":
            yield from map(nbformat.v4.new_markdown_cell, markup.pieces(cell.source))
        else:
            yield cell


def stored(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def as_text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the code in the order in which it runs: a reader's cells, then solutions.

    A generated notebook keeps a solution in the metadata of the fold that shows it.
    """
    cells = (cell.metadata.get("solution", cell) for cell in notebook.cells)
    code = [cell for cell in cells if cell.cell_type == "code"]
    return sorted(code, key=lambda cell: "solution" in tags(cell))


def sources(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in code_cells(notebook)]


def code(path: Path) -> list[str]:
    return sources(read(path))


def with_outputs(path: Path, run: NotebookNode) -> NotebookNode:
    """Return the text of a page, with the outputs of a run of the same code."""
    page = read(path)
    for cell, done in zip(code_cells(page), code_cells(run), strict=True):
        cell.outputs, cell.execution_count = done.outputs, done.execution_count
    return page


def as_stored(path: Path) -> NotebookNode:
    """Return the text of a page, with the outputs that its notebook holds."""
    if not has_code(path):
        return read(path)
    if not is_current(path, notebook_of(path)):
        raise ValueError(f"the code of {path.name} has changed: run `make refresh`")
    return with_outputs(path, stored(notebook_of(path)))


def is_current(path: Path, run: Path) -> bool:
    """Tell whether a notebook holds one clean run of the code that a page now has."""
    cells = code_cells(stored(run)) if run.exists() else []
    return [(cell.execution_count, cell.source) for cell in cells] == [
        *enumerate(code(path), start=1)
    ] and all(out.output_type != "error" for cell in cells for out in cell.outputs)


def text_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "markdown"]


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def is_folded(cell: NotebookNode) -> bool:
    return not {"hide-input", "solution"}.isdisjoint(tags(cell))


def is_check(cell: NotebookNode) -> bool:
    return cell.source.startswith(("# Check", "def check_"))


def figure(cell: NotebookNode) -> dict[str, str]:
    """Return the name and caption of a cell's figure or diagram, if it has one."""
    if diagram := markup.DIAGRAM.match(cell.source):
        return diagram.groupdict()
    return cell.metadata.get("mystnb", {}).get("figure", {})
