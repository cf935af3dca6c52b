"""Link the public names of attnlib to the reference, at their first use in a page."""

import ast
import functools
import importlib
import inspect
import re
from typing import Any

from nbformat import NotebookNode

from tools.notebooks import files, markup, names

_MODULES = ("attnlib", "attnlib.plots", "attnlib.explorers")
# Headings, titles of directives, links and roles are matched only to be passed over.
_MENTION = re.compile(
    r"^(?:#|:::|```).*|\[[^\[\]]*\]\(|\}`[^`]+`|`(?P<code>[^`\n]+)`", re.MULTILINE
)


@functools.cache
def public() -> dict[str, Any]:
    """Return the public objects by their full names."""
    modules = map(importlib.import_module, _MODULES)
    return {f"{m.__name__}.{n}": getattr(m, n) for m in modules for n in m.__all__}


def owner(dotted: str) -> str | None:
    """Return the public name that `dotted` means, or of which it is a member."""
    words = dotted.removeprefix("attnlib.").split(".")
    guesses = [words[:1], words[:2], ["explorers", words[0]]]
    full_names = (".".join(["attnlib", *guess]) for guess in guesses)
    return next((name for name in full_names if name in public()), None)


def signature(thing: Any) -> str:
    """Return a signature with no types, and without an explorer's other traits."""
    function = thing.__init__ if inspect.isclass(thing) else inspect.unwrap(thing)
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    shown = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(thing).parameters.items()
        if name not in ("self", "traits") and not name.startswith("_")
    ]
    return re.sub(r"<class '([\w.]+)'>", r"\1", str(inspect.Signature(shown)))


def link_first_uses(notebook: NotebookNode) -> set[str]:
    """Add roles to the prose of a page; return the names linked."""
    uses = [names.analyse(cell.source) for cell in files.code_cells(notebook)]
    own = {name for use in uses for name in use.bound - use.imported}
    linked = set()

    def link(mention: re.Match[str]) -> str:
        dotted = (mention["code"] or "").partition("(")[0]
        name = owner(dotted)
        if not name or name in linked or dotted.partition(".")[0] in own:
            return mention[0]
        linked.add(name)
        return f"{{py:obj}}`{mention['code']} <{name}>`"

    for cell in files.text_cells(notebook):
        cell.source = markup.outside_code(lambda t: _MENTION.sub(link, t), cell.source)
    return linked


def short(name: str) -> str:
    """Return a public name as the chapters write it."""
    return name.removeprefix("attnlib.").removeprefix("explorers.")


def used_in_code(notebook: NotebookNode) -> set[str]:
    dotted, cells = set(), files.code_cells(notebook)
    for node in (node for cell in cells for node in ast.walk(ast.parse(cell.source))):
        if isinstance(node, ast.ImportFrom) and node.module in _MODULES:
            dotted |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute):
            dotted |= {ast.unparse(node), f"attnlib.{ast.unparse(node)}"}
    return dotted & public().keys()
