"""Sphinx extension: number each chapter, and all in it, by the name of its file."""

from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from tools.notebooks import pages


def _renumber(app: Sphinx, env: BuildEnvironment) -> list[str]:
    for page, numbers in env.toc_secnumbers.items():
        number = pages.number(Path(page).name)
        numbers[""] = (number,) if number else ()
        env.tocs[page].next_node(nodes.reference)["secnumber"] = numbers[""]
        env.titles[page]["secnumber"] = numbers[""]
    for page, kinds in env.toc_fignumbers.items():
        prefix = pages.prefix(Path(page).name).split(".")[:-1]
        for numbers in kinds.values():
            for count, label in enumerate(numbers, start=1):
                numbers[label] = (*prefix, count)
    return []


def setup(app: Sphinx) -> None:
    app.connect("env-get-updated", _renumber, priority=900)  # after Sphinx's numbering
