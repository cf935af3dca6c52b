"""Sphinx extension: the last changes to a page's HTML, and the scripts it loads."""

import re
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from sphinx.application import Sphinx

from tools.notebooks import api, files

# Thebe's doubled settings throw an error, and <details> does togglebutton's work.
_UNUSED = re.compile(r"thebe|togglebutton|jupyter\.widget-state", re.IGNORECASE)
_LONGEST_UNBROKEN = 24  # characters in a cell of a table
_MEASURED = re.compile(r"(?<=\| )(observed (?!the same)[^|\n]+)")
_ALIGNED = re.compile(r"^[^✓\n]*\S {2,}\S", re.MULTILINE)


def _fold(body: BeautifulSoup) -> None:
    for number, box in enumerate(body.select(".admonition.dropdown"), start=1):
        box["id"] = box.get("id") or f"fold-{number}"  # where a search result leads
        box.name, box["class"] = "details", [*box["class"], "fold"]
        box["class"].remove("dropdown")
        title = box.select_one(".admonition-title")
        for link in title("a"):  # all of the bar opens the box
            link.unwrap()
        title.name = "summary"


def _drop_repeated_ids(body: BeautifulSoup) -> None:
    for name in "proof", "proof-content", "exercise-content", "solution-content":
        for element in body(id=name):
            del element["id"]


def _show_labels(body: BeautifulSoup) -> None:
    for box in body.select("div.proof[id]"):
        label = body.new_tag("code", string=box["id"], attrs={"class": "label"})
        box.select_one(".admonition-title").extend([" ", label])


def _mark_outputs(body: BeautifulSoup, statements: dict[str, Any]) -> None:
    """Link each check to its statement, and keep printed columns from wrapping."""
    for output in body.select(".cell_output pre"):
        text = output.get_text()
        if len(_ALIGNED.findall(text)) > 1:
            output["class"] = "columns"
        output.clear()
        for line in text.splitlines(keepends=True):
            label = re.match(r"✓ ([\w-]+)", line)
            if label and label[1] in statements:
                page = Path(statements[label[1]]["docname"]).name
                link = body.new_tag(
                    "a", href=f"{page}.html#{label[1]}", string=label[1]
                )
                check = body.new_tag("span", attrs={"class": "check"})
                check.extend(["✓ ", link])
                for n, words in enumerate(_MEASURED.split(line[label.end() :])):
                    check.append(body.new_tag("b", string=words) if n % 2 else words)
                output.append(check)
            else:
                output.append(line)


def _let_sentences_wrap(body: BeautifulSoup) -> None:
    for cell in body.select(".cell_output tbody :is(td, th)"):
        if len(cell.text) > _LONGEST_UNBROKEN:
            cell["class"] = [*cell.get("class", []), "sentence"]


def _link_figures(body: BeautifulSoup) -> None:
    for image in body.select("img[src^='../_images/'], .attn-workbench img"):
        address = "#" if image["src"].startswith("data:") else image["src"]
        link = {"class": "enlarge", "href": address, "title": "Enlarge"}
        image.wrap(body.new_tag("a", attrs=link))
    for name in body.select(".attn-workbench i:-soup-contains('Run the book')"):
        name.wrap(body.new_tag("a", href="run-the-book.html"))


def _link_names_in_code(html: str, path: Path) -> str:
    dot = '<span class="o">.</span>'
    for name in api.used_in_code(files.read(path)):
        words = [
            f'<span class="n">{word}</span>' for word in api.short(name).split(".")
        ]
        html = re.sub(
            f"(?<!{re.escape(dot)}){re.escape(dot.join(words))}",
            rf'<a class="attnlib-name" href="api.html#{name}">\g<0></a>',
            html,
        )
    return html


def _finish_body(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    if doctree is None:
        return
    if files.has_code(path := files.ROOT / f"{page}.md"):
        context["body"] = _link_names_in_code(context["body"], path)
    body = BeautifulSoup(context["body"], "html.parser")
    _drop_repeated_ids(body)
    _fold(body)
    _show_labels(body)
    _mark_outputs(body, getattr(app.env, "proof_list", {}))
    _let_sentences_wrap(body)
    _link_figures(body)
    context["body"] = str(body)


def _drop_unused_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    context["script_files"][:] = [
        script
        for script in context.get("script_files", [])
        if not _UNUSED.search(f"{script.filename} {script.attributes}")
    ]


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _finish_body)
    app.connect("html-page-context", _drop_unused_scripts, priority=900)
