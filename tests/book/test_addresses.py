"""Published addresses still lead somewhere, and Jupyter's numbers are the site's."""

import re
from pathlib import Path

import pytest

from tests.book.built import PAGES, article
from tests.release.record import recorded
from tools.notebooks import files, pages, targets

# Of 0.1.0; the changelog says where they went.
RENUMBERED = {"12-where-theory-breaks", "13-your-model"}


@pytest.mark.parametrize("version", recorded("pages"))
def test_released_pages_are_still_there(version):
    released = recorded("pages")[version].keys() - RENUMBERED
    assert released <= {page.stem for page in PAGES}


def test_numbers_are_those_that_the_notebooks_show():
    book = {path: files.read(path) for path in pages.paths()}
    site = {file: article(file.stem) for file in book}
    for (role, label), (text, file, _) in targets.number(book).items():
        if role == "eq":
            shown = site[file].find(id=f"equation-{label}").select_one(".eqno")
        elif role in ("prf:ref", "numref") and label and re.search(r"\d$", text):
            shown = site[file].find(id=label).select_one(".caption-number")
        else:
            continue
        assert shown.get_text().strip("# ") == text, label
    listed = article("bibliography").select(".citation")
    for entry, shown in zip(targets.sources(book), listed, strict=True):
        assert entry.text.render_as("text").split()[:3] == shown.p.text.split()[:3]
        assert shown.select_one(".label").get_text() == f"[{entry.label}]"


@pytest.mark.parametrize("path", pages.paths(), ids=lambda path: path.stem)
def test_a_chapter_has_the_number_of_its_file(path):
    number = pages.number(path.stem)
    shown = [each.get_text() for each in article(path.stem).select(".section-number")]
    assert shown == ([f"{number}. "] if number else [])


def test_code_links_to_the_reference_and_that_to_the_source():
    assert article("intro").select('pre a[href="api.html#attnlib.check"]')
    entries = article("api").select("dl:is(.function, .class, .method) > dt[id]")
    assert len(entries) > 80
    assert [each["id"] for each in entries if not each.select(".viewcode-link")] == []


def test_the_reference_shows_the_arguments_and_their_defaults():
    shown = {each["id"]: each.text for each in article("api").select("dt[id]")}
    assert "beta=" in shown["attnlib.explorers.SilversteinExplorer"]
    vague = re.compile(r"\*\*(kwargs|traits)|=[A-Z_]{4,}|<class")
    assert list(filter(vague.search, shown.values())) == []


def test_the_notation_and_the_workbenches_link_to_the_pages_that_they_name():
    chapters = article("notation").select("tbody td:nth-child(3)")
    assert chapters
    for cell in chapters:
        titles = [pages.short_title(Path(link["href"])) for link in cell("a")]
        linked = [title.removeprefix("ch. ") for title in titles]
        assert linked == re.findall(r"\w+", cell.text)
    benches = [
        b for p in pages.paths() for b in article(p.stem)(class_="attn-workbench")
    ]
    assert benches
    assert all(bench.select("a[href='run-the-book.html']") for bench in benches)
