"""Print the built site as one PDF, with contents and every solution unfolded."""

import io
import re
import sys

import yaml
from bs4 import BeautifulSoup, Tag
from playwright.sync_api import Page
from pypdf import PdfReader

from tools.notebooks import pages
from tools.notebooks.files import ROOT
from tools.site.browser import chromium, wait_for_formulas

SITE = ROOT / "_build" / "html"
TARGET = ROOT / "_build" / "softmax-attention.pdf"
_TEXT_WIDTH = 658  # CSS pixels between the margins of A4
_TOO_WIDE = """width => [...document.querySelectorAll("mjx-math, table, pre")]
    .filter(e => e.getBoundingClientRect().right > width + 1)
    .map(e => e.parentElement.textContent.slice(0, 80))"""


def _page(name: str) -> BeautifulSoup:
    text = (SITE / "book" / f"{name}.html").read_text(encoding="utf-8")
    return BeautifulSoup(text, "html.parser")


def _unfold_code(page: BeautifulSoup) -> None:
    """Print the folded code, except figures and checks; the set-up goes last."""
    for fold in page.select("details.hide"):
        cell, code = fold.parent, fold.select_one(".cell_input")
        if "set-up" in fold.summary.get_text():
            heading = page.new_tag("h2", string="The set-up")
            ending = page.new_tag("div", attrs={"class": "cell"})
            ending.append(code)
            page.select_one("article.bd-article").extend([heading, ending])
        elif not (cell.figure or "the check" in fold.summary.get_text()):
            fold.insert_before(code)
        fold.decompose()


def _article(name: str) -> Tag:
    """Return a page's text, unfolded, with ids that are unique in the whole book."""
    page = _page(name)
    _unfold_code(page)
    article = page.select_one("article.bd-article")
    for element in article.select(".headerlink, .toctree-wrapper, .viewcode-link"):
        element.decompose()
    for fold in article.select("details.fold"):
        fold["open"] = ""
    for button in article.select("a.get"):
        button.replace_with(f"{button.text} from this page of the book's site.")
    for element in article.select("[id]"):
        if not element.find_parent(class_="cell_output") or element.name == "figure":
            element["id"] = f"{name}--{element['id']}"
    for link in article.select("a[href]"):
        if local := re.fullmatch(r"(?:([\w-]+)\.html)?(?:#(.*))?", link["href"]):
            link["href"] = "#" + "--".join(filter(None, [local[1] or name, local[2]]))
        elif not link["href"].startswith("http"):
            link.unwrap()  # a file of the site, which the PDF does not carry
    article["id"] = name
    return article


def _assemble() -> BeautifulSoup:
    parts = pages.parts()
    book = _page(parts[0][1][0])  # the introduction, whose head loads MathJax
    title = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))["title"]
    book.title.string = title
    book.body.clear()
    book.body["class"] = ["printed-book", "bd-content"]
    contents = book.new_tag("nav")
    contents.append(book.new_tag("h1", string=title))
    book.body.append(contents)
    for caption, names in parts:
        if caption:
            contents.append(book.new_tag("p", string=caption))
        for name in names:
            article = _article(name)
            heading = article.h1.get_text()
            entry = book.new_tag("a", href=f"#{name}")
            entry.string = "Introduction" if heading == title else heading
            contents.append(entry)
            book.body.append(article)
    return book


def _print(page: Page, *, draft: bool = False) -> bytes:
    return page.pdf(
        format="A4",
        margin=dict.fromkeys(["top", "right", "bottom", "left"], "18mm"),
        print_background=True,
        outline=not draft,
        tagged=not draft,
        display_header_footer=True,
        header_template="<span></span>",
        footer_template='<p class="pageNumber" style="font-size:9px; margin:auto"></p>',
    )


def main() -> None:
    # Beside the site, so that it is never published; its links must follow.
    source, book = TARGET.with_suffix(".html"), _assemble()
    for element in book.select("[src], link[href]"):
        key = "src" if element.has_attr("src") else "href"
        element[key] = re.sub(r"^\.\./", "html/", element[key])
    source.write_text(str(book), encoding="utf-8")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": _TEXT_WIDTH, "height": 1000})
        page.emulate_media(media="print", color_scheme="light")
        page.set_default_timeout(600_000)
        page.goto(source.as_uri())
        wait_for_formulas(page)
        if clipped := page.evaluate(_TOO_WIDE, _TEXT_WIDTH):
            sys.exit("These would be clipped:\n" + "\n".join(clipped))
        # The first printing tells on which page each chapter starts.
        draft = PdfReader(io.BytesIO(_print(page, draft=True)))
        starts = {
            "#" + name.lstrip("/"): draft.get_destination_page_number(target) + 1
            for name, target in draft.named_destinations.items()
        }
        page.eval_on_selector_all(
            "body > nav a",
            "(links, at) => links.forEach(a => a.dataset.page = at[a.hash])",
            starts,
        )
        TARGET.write_bytes(_print(page))
    print(f"Wrote {TARGET} ({len(draft.pages)} pages)")


if __name__ == "__main__":
    main()
