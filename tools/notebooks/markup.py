"""The pieces of MyST that the tools must recognize."""

import itertools
import re
from collections.abc import Callable

from docutils.nodes import make_id
from nbformat import NotebookNode

PYTHON_ROLES = ("py:obj", "func", "class", "meth", "exc", "data", "attr")
LINK_TEXT = r"\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
ROLE = re.compile(r"\{(?P<role>[a-z:]+)\}`(?P<content>[^`]+)`")
EQUATION = re.compile(
    r"^(?P<indent> *)\$\$(?P<body>[\s\S]+?)\$\$(?: *\((?P<label>\S+)\))? *$",
    re.MULTILINE,
)
NUMBERED = re.compile(
    r"^(?P<indent> *)(?::{3,}|`{3,})\{(?:prf:(?!proof)|(?=exercise\}))(?P<kind>\w+)\}"
    r".*\n(?P<options>(?: *:\w+:.*\n)*)",
    re.MULTILINE,
)
DIAGRAM = re.compile(
    r":::\{figure\} (?P<file>\S+)\n:name: (?P<name>\S+)\n:alt: (?P<alt>.+)\n\n"
    r"(?P<caption>.+)\n:::"
)
_FENCE = re.compile(r"^ *(?P<ticks>`{3,})(?P<info>[^`\n]*)$", re.MULTILINE)
_TARGET = re.compile(
    r"(?<=\n\n)(?=#{2,3} |\(\S+\)=$|:::+\{(?:prf:(?!proof)|exercise|solution|figure))",
    re.MULTILINE,
)
_NAME = re.compile(r"(?:\(\S+\)=\n+)?#{2,} (.+)|:::.*\n:label: (\S+)")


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
    pieces = _prose_and_code(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def without_code(text: str) -> str:
    return "".join(_prose_and_code(text)[::2])


def _prose_and_code(text: str) -> list[str]:
    """Split into prose and code by turns; a directive in backticks is prose."""
    cuts, directives, code = [0], [], ""
    for fence in _FENCE.finditer(text):
        ticks, info = fence.groups()
        if code:
            if not info and ticks >= code:
                cuts.append(fence.end())
                code = ""
        elif info.startswith("{"):
            directives.append(ticks)
        elif directives and not info and ticks >= directives[-1]:
            directives.pop()
        else:
            cuts.append(fence.start())
            code = ticks
    return [text[start:end] for start, end in itertools.pairwise([*cuts, len(text)])]


def escape(text: str) -> str:
    """Return Markdown that shows `text` as it is, even in a table or a link."""
    return re.sub(r"[\\|*_<\[\]`$&]", r"\\\g<0>", text)
