"""Notebooks that stand in, in Jupyter, for the pages that only Sphinx can fill.

They are notebooks because JupyterLab scrolls to a cell, but not within a Markdown file.
"""

import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat.v4 import new_markdown_cell, new_notebook

from tools.notebooks import api, files, ledger, links, markup, pages, targets, terms

_AUTODOC = re.compile(r"^```\{eval-rst\}\n([\s\S]*?)^```$", re.MULTILINE)
_SECTION = re.compile(r"^(\w.*)\n-{3,}\n", re.MULTILINE)
Cells = Iterator[tuple[str, str]]  # the id and the text of each


def make(book: pages.Book) -> pages.Book:
    """Return those pages, filled."""

    def text(name: str) -> str:
        return (files.BOOK / f"{name}.md").read_text("utf-8")

    contents = {
        "api": _reference(text("api")),
        "bibliography": _bibliography(text("bibliography"), book),
        "ledger": _by_section(ledger.fill(text("ledger"), links.in_jupyter, book)),
        "terms": _by_section(terms.fill(text("terms"), links.in_jupyter)),
    }
    return {
        files.BOOK / f"{name}.md": new_notebook(
            cells=[
                new_markdown_cell(s.strip(), id=key) for key, s in cells if s.strip()
            ]
        )
        for name, cells in contents.items()
    }


def _by_section(page: str) -> Cells:
    for number, text in enumerate(re.split(r"\n(?=## )", page)):
        yield f"part-{number}", text


def _bibliography(page: str, book: pages.Book) -> Cells:
    yield "top", page.partition("```{bibliography}")[0]
    for entry in targets.sources(book):
        text = entry.text.render_as("markdown").replace("\n", " ")
        yield targets.cell_id(entry.key), f"**[{entry.label}]** {text}"


def _reference(page: str) -> Cells:
    for number, piece in enumerate(_AUTODOC.split(page)):
        if number % 2 == 0:
            yield f"part-{number // 2}", piece
            continue
        listed = re.findall(r"^\.\. \S+:: (\S+)", piece, re.MULTILINE)
        for entry in listed:
            for name, thing in api.public().items():
                if name == entry or (
                    name.rpartition(".")[0] == entry and "automodule" in piece
                ):
                    yield targets.cell_id(name), _entry(name, thing)


def _entry(name: str, thing: Any) -> str:
    kind = thing if callable(thing) else type(thing)
    source = Path(inspect.getfile(inspect.unwrap(kind)))
    file = "/".join([*kind.__module__.split(".")[:-1], source.name])
    call = f"`{name.rpartition('.')[2]}{api.signature(thing)}`"
    parts = [f"### {name}", f"{call} · [source](../../{file})", _docstring(kind)]
    for member in dir(kind) if inspect.isclass(kind) else []:
        value = inspect.getattr_static(kind, member)  # widgets warn if asked
        value = getattr(value, "__func__", value)
        home = getattr(getattr(value, "fget", value), "__module__", None) or ""
        if home.startswith("attnlib.") and not member.startswith("_") and value.__doc__:
            if isinstance(value, property | functools.cached_property):
                parts += [f"**`.{member}`**", _docstring(value)]
            elif inspect.isroutine(value):
                parts += [f"**`.{member}{api.signature(value)}`**", _docstring(value)]
    return "\n\n".join(filter(None, parts))


def _docstring(thing: Any) -> str:
    """Return a docstring in NumPy's style as Markdown."""
    text = _SECTION.sub(r"**\1**\n\n", inspect.cleandoc(thing.__doc__ or ""))
    text = re.sub(r"^>>> .*(?:\n.+)*", r"```text\n\g<0>\n```", text, flags=re.MULTILINE)
    return markup.outside_code(_as_markdown, text)


def _as_markdown(text: str) -> str:
    def page(role: re.Match[str]) -> str:
        path = files.BOOK / f"{role[1]}.md"
        return f"[{pages.title(path)}]({path.name})"

    def formula(directive: re.Match[str]) -> str:
        return f"$$\n{' '.join(directive[1].split())}\n$$"

    text = re.sub(r"^\.\. math::(.*(?:\n+ .*)*)", formula, text, flags=re.MULTILINE)
    text = re.sub(r":doc:`/book/([^`]+)`", page, text)
    text = re.sub(r":math:`([^`]+)`", r"$\1$", text).replace(":cite:`", "{cite}`")
    text = re.sub(r":[a-z]+:`~?", "`", text)
    text = re.sub(r"^([\w*., ]+) : (.+)", r"- `\1`: \2", text, flags=re.MULTILINE)
    return re.sub(
        r"^(?:- )?(\S.*)\n {4}(?=\S)", r"- \1\\\n    ", text, flags=re.MULTILINE
    )
