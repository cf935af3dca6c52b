"""Sphinx extension: the passages that search ranks and quotes; see _static/search.js.

Sphinx's own search knows no numbers such as "Theorem 6.1", leads to a page and not a
passage, and fetches each page for its quotation, which a site on disk cannot do.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from sphinx.application import Sphinx

from tools.notebooks import pages

_NOT_QUOTED = (
    "script, style, .headerlink, .viewcode-link, .toctree-wrapper, div.math, "
    "details.hide, details.fold .cell, .cell_output > :not(figure)"
)


def _numbered(page: Any) -> Iterator[tuple[str, ...]]:
    """Yield a passage for each thing that a reader may ask for by its number."""
    if number := page.h1.select_one(".section-number"):
        name = f"Chapter {number.get_text().strip('. ')}"
        yield page.h1.parent["id"], name, "number", "", ""
    for bar in page.select("details.solution > summary"):
        title = bar.get_text()
        name = "Solution " + re.findall(r"Exercise (\S*\d)", title)[0]
        yield bar.parent["id"], name, "number", title, ""
    for number in page.select(".caption-number, .eqno"):
        box = number.find_parent(["figure", "div"], id=True)
        if box and not number.find_parent("summary"):
            title = number.parent.get_text() if number.parent.name == "p" else ""
            name = number.get_text().strip("# ")
            yield box["id"], name, "number", title.strip("#"), ""


def passages(file: Path) -> Iterator[tuple[str, ...]]:
    """Yield the anchor, the section's heading, the kind, the text and the fold."""
    page = BeautifulSoup(file.read_text("utf-8"), "html.parser").article
    yield from _numbered(page)
    for element in page.select(_NOT_QUOTED):
        element.extract()
    anchor = heading = ""
    for element in page.select("h1, h2, h3, dt, p, summary, tr, pre"):
        if element.find_parent("tr") or (element.name == "p" and element.p):
            continue
        cells = element(["th", "td"]) if element.name == "tr" else [element]
        text = " · ".join(" ".join(cell.get_text().split()) for cell in cells)
        kind = "code" if element.name == "pre" else "prose"
        if element.name in ("h1", "h2", "h3"):
            anchor, heading, kind = element.parent["id"], text, "heading"
        elif element.name == "dt" and element.has_attr("id"):
            anchor = heading = element["id"]
            continue
        elif element.name == "dt" or "admonition-title" in element.get("class", []):
            kind = "title"
        fold = element.find_parent("details", class_="fold")
        yield anchor, heading, kind, text, fold["id"] if fold else ""


def _write_passages(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        names = [f"book/{path.stem}" for path in pages.paths()]
        found = {name: list(passages(app.outdir / f"{name}.html")) for name in names}
        script = f"const PASSAGES = {json.dumps(found, ensure_ascii=False)};"
        (app.outdir / "_static" / "passages.js").write_text(script, "utf-8")


def _add_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    if page == "search":
        for script in app.config.mathjax_path, "passages.js", "search.js":
            app.add_js_file(script, loading_method="defer")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _add_scripts)
    app.connect("build-finished", _write_passages)
