"""Generate the notebooks from the text. Nothing flows back, so none may hold an edit.

The pages that are named are executed, or else all; with BOOK_REUSE set, only those
whose code has changed. The others keep their outputs, and get new text and links.
"""

import hashlib
import os
import sys
from pathlib import Path

from nbformat import NotebookNode

from tools.notebooks import execute, files, jupyter, outputs, pages

_EDITED = """Nothing was written, since these notebooks have edited or added cells:
{}
Move each edit to the page's .md file, or keep the notebook under another name.
Then delete the notebook, and run `make refresh` again."""


def _checksum(notebook: NotebookNode) -> str:
    """Running and saving leave it alone, even if they add an empty cell."""
    cells = [cell.source for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256("\0".join(cells).encode()).hexdigest()[:16]


def _refuse_edits() -> None:
    written = filter(Path.exists, map(files.notebook_of, pages.paths()))
    notebooks = {path: files.stored(path) for path in written}
    if edited := [
        f"  {path.relative_to(files.ROOT)}"
        for path, notebook in notebooks.items()
        if notebook.metadata.get("checksum") != _checksum(notebook)
    ]:
        sys.exit(_EDITED.format("\n".join(edited)))


def changes(runs: dict[Path, NotebookNode]) -> tuple[dict[Path, str], list[str]]:
    """Return the new text of each notebook that is stale, and the lost references.

    A page is left out if its code has changed, and `runs` has no run of it.
    """
    book, waiting = {}, set()
    for path in pages.paths():
        if path in runs:
            book[path] = files.with_outputs(path, runs[path])
        elif files.has_code(path) and _is_outdated(path):
            book[path] = files.read(path)
            waiting.add(path)
        else:
            book[path] = files.as_stored(path)
    for path, page in book.items():
        outputs.make_storable(page, before=files.notebook_of(path))
    made, unresolved = jupyter.notebooks(book)
    texts = {}
    for path in made.keys() - waiting:
        made[path].metadata.checksum = _checksum(made[path])
        file, text = files.notebook_of(path), files.as_text(made[path])
        if not file.exists() or file.read_text("utf-8") != text:
            texts[file] = text
    return texts, unresolved


def _is_outdated(path: Path) -> bool:
    return not files.is_current(path, files.notebook_of(path))


def main(paths: list[Path]) -> None:
    _refuse_edits()
    if os.environ.get("BOOK_REUSE"):
        paths = list(filter(_is_outdated, paths))
    runs = {}
    try:
        for path, run in execute.side_by_side(list(filter(files.has_code, paths))):
            runs[path] = run
    finally:  # one failure does not waste the other runs
        texts, unresolved = changes(runs)
        _refuse_edits()  # again, for one that was saved in the meantime
        for file, text in texts.items():
            file.parent.mkdir(exist_ok=True)
            file.write_text(text, "utf-8")
        for message in unresolved:
            print(f"warning: {message}")


if __name__ == "__main__":
    main(files.named(sys.argv[1:]))
