"""A page away from its neighbours: downloaded by itself, or opened in Colab."""

import base64
import re
from collections.abc import Callable
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from tools.notebooks import files
from tools.site import repository

_NEIGHBOUR = re.compile(
    r"\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
    r"\((?P<file>[\w./-]+\.(?:ipynb|md|py))(?:#[^\s)]+)?\)"
)
_DIAGRAM = re.compile(r"(?<=\]\()diagrams/[\w-]+\.svg")
_DIRECTIVE = re.compile(
    r"^(?P<fence>:{3,})\{(?:prf:)?(?P<name>\w+)\} *(?P<title>.*)\n"
    r"(?P<options>(?::\w+:.*\n)*)(?P<body>[\s\S]*?)^(?P=fence)$",
    re.MULTILINE,
)
_FETCH = """\
# Fetch the book, install attnlib, and go to the folder that holds the data.
!test -d ~/attention-book || git clone --quiet --depth 1 {url} ~/attention-book
%pip install --quiet ~/attention-book
%cd -q ~/attention-book/book"""


def for_download(path: Path) -> NotebookNode:
    """Return the notebook, opening with what it needs and where to get that."""
    notebook = _without_neighbours(path)
    needs = "This notebook needs the package `attnlib`, which is not on PyPI. "
    if url := repository.url():
        needs += f"Install it with `pip install git+{url}`, or from the wheel"
    else:
        needs += "Install it from the wheel"
    # The download button turns the page's name into a link.
    needs += " on the page *Run the book* of the book's site."
    if any(re.search(r"""["']data["'/]""", code) for code in files.code(path)):
        needs += (
            " It also reads the folder `data`, which must lie beside it: that is"
            " `book/data` in the archive on the same page."
        )
    needs += " Then choose **Run ▸ Run All Cells**."
    notebook.cells.insert(0, new_markdown_cell(needs, id="needs"))
    return notebook


def for_colab(path: Path) -> NotebookNode:
    """Return the notebook with a cell that installs attnlib, and in plain Markdown."""
    notebook = _without_neighbours(path)
    for cell in files.text_cells(notebook):
        cell.source = _plain(cell.source)
    notebook.cells[:0] = [
        new_markdown_cell("*First choose **Runtime ▸ Run all**.*", id="needs"),
        new_code_cell(_FETCH.format(url=repository.url()), id="fetch"),
    ]
    return notebook


def as_markdown(path: Path, fill: Callable[[str], str]) -> str:
    """Return a Markdown page with all that the build would put into it."""
    text = fill("\n\n".join(cell.source for cell in _without_neighbours(path).cells))
    text = re.sub(
        r'<a class="get".*>(.+)</a>', r"\1 from the page *Run the book*.", text
    )
    return re.sub(r"^(<!--.*-->|\[//\]: # .*)\n*", "", text, flags=re.MULTILINE)


def _without_neighbours(page: Path) -> NotebookNode:
    path = files.notebook_of(page)

    def embed(diagram: re.Match[str]) -> str:
        picture = base64.b64encode((path.parent / diagram[0]).read_bytes())
        return f"data:image/svg+xml;base64,{picture.decode()}"

    def relink(link: re.Match[str]) -> str:
        if link["file"] == path.name or not repository.url():
            return link["text"]
        file = (path.parent / link["file"]).resolve().relative_to(files.ROOT)
        return f"[{link['text']}]({repository.url()}/blob/main/{file.as_posix()})"

    notebook = files.stored(path)
    notebook.cells = [cell for cell in notebook.cells if cell.id != "run-all"]
    for cell in files.text_cells(notebook):
        cell.source = _DIAGRAM.sub(embed, _NEIGHBOUR.sub(relink, cell.source))
    return notebook


def _plain(text: str) -> str:
    """Colab knows no MyST: make each box a fold, or a quotation under its title."""

    def quotation(box: re.Match[str]) -> str:
        name, title = box["name"].title(), box["title"]
        number = re.findall(r":enumerator: (\S+)", box["options"])
        if name == "Admonition":
            heading = f"**{title}**"
        else:
            heading = f"**{' '.join([name, *number])}.** {title}"
        if "dropdown" in box["options"]:
            summary = f"<summary>{heading.replace('**', '').strip()}</summary>"
            return (
                f"<details>\n{summary}\n\n{_plain(box['body']).strip()}\n\n</details>"
            )
        lines = [heading, "", *_plain(box["body"]).strip().splitlines()]
        return "\n".join(f"> {line}".rstrip() for line in lines)

    return _DIRECTIVE.sub(quotation, text)
