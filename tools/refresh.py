"""Re-execute notebooks and store their text outputs, which nbval compares."""

import sys
import time
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tools import notebooks

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def keep_text_only(notebook: NotebookNode) -> None:
    """Drop all that differs between two runs or machines, and all images."""
    notebook.metadata = nbformat.from_dict(_METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            if "data" in output:
                output.data = {"text/plain": output.data["text/plain"]}
                output.metadata = {}


def main(paths: list[Path]) -> None:
    for path in paths:
        start = time.perf_counter()
        notebook = notebooks.read(path)
        notebooks.execute(notebook)
        keep_text_only(notebook)
        nbformat.write(notebook, path)
        print(f"{path}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or notebooks.paths())
