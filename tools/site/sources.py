"""Sphinx extension: execute the chapters, and give Sphinx their text and outputs.

Sphinx knows a chapter by its notebook, which gives the page its download button, but
reads the text. With BOOK_REUSE set, only chapters whose own code changed are executed.
"""

import os
import re
from pathlib import Path

from docutils import nodes
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging
from sphinx_exercise.nodes import solution_node

from tools.notebooks import api, execute, files, ledger, links, pages, terms
from tools.site import downloads, repository

_GENERATED = {
    "ledger": lambda text: ledger.fill(
        text, links.on_site, {path: _executed(path) for path in pages.paths()}
    ),
    "run-the-book": downloads.fill,
    "terms": lambda text: terms.fill(text, links.on_site),
}


def _one_file_a_page(app: Sphinx, config: Config) -> None:
    config.exclude_patterns += [f"book/{path.name}" for path in files.paths()]


def _execute(app: Sphinx) -> None:
    paths = list(filter(files.has_code, pages.paths()))
    if os.environ.get("BOOK_REUSE"):
        paths = [p for p in paths if not files.is_current(p, execute.last_run(p))]
    list(execute.side_by_side(paths))


def _executed(path: Path) -> NotebookNode:
    if not files.has_code(path):
        return files.read(path)
    return files.with_outputs(path, files.stored(execute.last_run(path)))


def _reread_all(app: Sphinx, env: object, *changes: set[str]) -> set[str]:
    """Outputs can change while a page's file does not."""
    return app.env.found_docs


def _read_text(app: Sphinx, page: str, source: list[str]) -> None:
    path = files.ROOT / f"{page}.md"
    if not files.has_code(path):
        source[0] = _GENERATED.get(path.stem, str)(_for_site(source[0], path))
        return
    notebook = _executed(path)
    for cell in files.text_cells(notebook):
        cell.source = _for_site(cell.source, path)
    api.link_first_uses(notebook)
    _name_fold(files.code_cells(notebook)[0], "the set-up")
    for cell in filter(files.is_check, files.code_cells(notebook)):
        _name_fold(cell, "the check")
    for cell in notebook.cells:
        if "answer" in files.tags(cell):  # a place to type, which needs a kernel
            cell.metadata.tags = ["remove-cell"]
    source[0] = files.as_text(notebook)


def _for_site(text: str, path: Path) -> str:
    # MyST takes two such comments for one link that is defined twice.
    text = re.sub(r"(?m)^\[//\]: # .*", "", text)
    return repository.link_mentions(text, path.stem)


def _name_fold(cell: NotebookNode, name: str) -> None:
    prompts = {"code_prompt_show": f"Show {name}", "code_prompt_hide": f"Hide {name}"}
    cell.metadata.mystnb = cell.metadata.get("mystnb", {}) | prompts


def _move_code_into_solutions(app: Sphinx, doctree: nodes.document) -> None:
    for cell in list(doctree.findall(nodes.container)):
        if "tag_solution" not in cell["classes"]:
            continue
        solution = cell.previous_sibling()
        if isinstance(solution, solution_node):
            cell.parent.remove(cell)
            solution[-1].append(cell)
        else:
            logging.getLogger(__name__).warning(
                "a cell tagged 'solution' must follow a {solution}", location=cell
            )


def _add_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """Give each code cell an id; part a heading from a label with the same id."""
    cells = files.read(files.ROOT / f"{app.env.docname}.md").cells
    for cell in doctree.findall(nodes.container):
        if cell.get("nb_element") == "cell_code":
            cell["ids"].append(links.cell_anchor(cells[cell["cell_index"]].id))
    labels = {node.get("label") for node in doctree.findall(nodes.Admonition)}
    for section in doctree.findall(nodes.section):
        section["ids"] = [f"section-{i}" if i in labels else i for i in section["ids"]]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", _one_file_a_page, priority=400)  # before the contents
    app.connect("builder-inited", _execute)
    app.connect("env-get-outdated", _reread_all)
    app.connect("source-read", _read_text)
    app.connect("doctree-read", _move_code_into_solutions)
    app.connect("doctree-read", _add_anchors, priority=400)  # before the contents
