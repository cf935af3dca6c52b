"""Find, read and run the book's notebooks."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parent.parent


def paths() -> list[Path]:
    """Return the notebooks of the book, chapters in order."""
    return sorted((ROOT / "book").glob("*.ipynb"))


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def execute(notebook: NotebookNode, directory: Path = ROOT / "book") -> None:
    """Run all cells in a fresh kernel, in place; raises CellExecutionError."""
    NotebookClient(
        notebook,
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(directory)}},
    ).execute()
