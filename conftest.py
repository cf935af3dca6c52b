"""Settings that doctests and nbval share."""

from collections.abc import Generator
from typing import Any

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _numpy_in_doctests(doctest_namespace: dict[str, Any]) -> None:
    doctest_namespace["np"] = np


def pytest_collectstart(collector: Any) -> None:
    # Only text is compared; a widget's HTML is not even stored.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "image/svg+xml")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, Any]:
    """Run a notebook's solutions after its cells, as a reader who copies them would."""
    report = yield
    if hasattr(collector, "nb") and report.result:
        # Not at the top: attnlib's own tests also run where Jupyter is not installed.
        from tools.notebooks import files

        first, known = report.result[0], len(report.result)
        report.result += [
            type(first).from_parent(
                collector, name=cell.id, cell_num=n, cell=cell, options=first.options
            )
            for n, cell in enumerate(files.code_cells(collector.nb)[known:], known)
        ]
        collector.cells, collector.seconds = report.result, 0.0
    return report


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    """Keep a chapter's outputs, so that `make book REUSE=1` need not run it again."""
    notebook = item.parent
    if call.when != "call" or not hasattr(notebook, "cells"):
        return
    from tools.notebooks import execute, files

    notebook.seconds += call.duration
    ran = [cell.test_outputs is not None for cell in notebook.cells]
    if all(ran) and item.path.parent == files.BOOK:
        cells = [each.cell | {"outputs": each.test_outputs} for each in notebook.cells]
        execute.keep(item.path, cells, notebook.seconds)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    chapters = sorted({item.path for item in items if item.path.suffix == ".ipynb"})
    if not chapters:
        return
    from tools.notebooks import execute

    rank = {path: i for i, path in enumerate(execute.heaviest_first(chapters))}
    items.sort(key=lambda item: rank.get(item.path, -1))
