"""The pieces of MyST that the tools must recognize."""

import re
from collections.abc import Callable

from docutils.nodes import make_id
from nbformat import NotebookNode

DIAGRAM = re.compile(
    r":::\{figure\} (?P<file>\S+)\n:name: (?P<name>\S+)\n:alt: (?P<alt>.+)\n\n"
    r"(?P<caption>.+)\n:::"
)
# Boxes are fenced by colons, so all that backticks fence is code.
_CODE = r"^ *(?P<ticks>`{3,})[^`\n]*\n[\s\S]*?^ *(?P=ticks)$"
_CODE_OR_PROSE = re.compile(rf"{_CODE}|(?P<prose>[\s\S]+?)(?=^ *```|\Z)", re.MULTILINE)
_TARGET = re.compile(
    r"(?<=\n\n)(?=#{2,3} |:::+\{(?:prf:(?!proof)|exercise|solution|figure))"
)
_NAME = re.compile(r"#{2,} (.+)|:::.*\n:label: (\S+)")


def pieces(text: str) -> list[str]:
    """Cut before each heading, statement and diagram: Jupyter links only to cells."""
    marked = outside_code(lambda prose: _TARGET.sub("\0", prose), text)
    return [piece.strip() for piece in marked.split("\0") if piece.strip()]


def name(cell: NotebookNode) -> str:
    """Return the label or the heading with which a cell of text begins, if any."""
    if not (cell.cell_type == "markdown" and (match := _NAME.match(cell.source))):
        return ""
    return match[2] or f"on-{make_id(match[1])}"


def outside_code(change: Callable[[str], str], text: str) -> str:
    """Apply `change` to the text between the blocks of code."""
    return _CODE_OR_PROSE.sub(lambda m: change(m[0]) if m["prose"] else m[0], text)


def without_code(text: str) -> str:
    return _CODE_OR_PROSE.sub(r"\g<prose>", text)


def escape(text: str) -> str:
    """Return Markdown that shows `text` as it is, even in a table or a link."""
    return re.sub(r"[\\|*_<\[\]`$&]", r"\\\g<0>", text)
