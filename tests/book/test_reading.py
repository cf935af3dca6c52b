"""What a reader does on the site: unfold, scroll, enlarge, print, follow and search."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.book.audit import CONTRAST
from tests.book.built import (
    DESKTOP,
    PHONE,
    SITE,
    address,
    article,
    intro_with,
    watched_page,
)
from tools.notebooks import files, ledger, pages
from tools.site.browser import settle, wait_for_formulas

CHAPTER = "02-normalizer-identity"


@pytest.fixture
def page(browser):
    """A phone in the dark theme, which reads the site from disk."""
    phone = {"viewport": PHONE, "has_touch": True, "color_scheme": "dark"}
    with watched_page(browser, reduced_motion="reduce", **phone) as (page, complaints):
        yield page
    assert not any(complaints.values()), complaints


def visit(page, url):
    page.goto(url)
    wait_for_formulas(page)


def test_a_bar_opens_its_own_item_and_no_other(page):
    def opened():
        return folds.evaluate_all("all => all.flatMap((d, i) => d.open ? i : [])")

    visit(page, address(CHAPTER))
    folds = page.locator("article :is(.solution, .proof-folded)")
    assert folds.count() > 3
    for number, bar in enumerate(folds.locator("> .admonition-title").all()):
        for share in 0.03, 0.4, 0.97:
            bar.tap(position={"x": share * bar.bounding_box()["width"], "y": 15})
            assert opened() == [number]
            # Chromium ends a tap a little later, and with it any press of Space.
            expect(page.locator("summary:active")).to_have_count(0)
            bar.press("Enter" if share < 0.5 else "Space", delay=200)
            assert opened() == []
    assert page.url == address(CHAPTER)


def test_a_wide_formula_breaks_or_shrinks_or_shows_that_it_scrolls(page, tmp_path):
    terms = "+".join("w" * 40)
    formulas = rf"""
        <p id="breaks"><span class="math">\({terms}\)</span>.</p>
        <p id="inline"><span class="math">\(\left({terms}\right)\)</span>.</p>
        <div id="shrinks" class="math">\[\rule{{21em}}{{1px}}\]</div>
        <div id="displayed" class="math">\[{terms}\]</div>"""
    visit(page, intro_with(formulas, tmp_path).as_uri())
    for name in "breaks", "shrinks":
        box = page.locator(f"#{name} mjx-math").bounding_box()
        assert box["x"] + box["width"] < PHONE["width"]
        expect(page.locator(f"#{name} .more-right")).to_have_count(0)
    for name in "inline", "displayed":
        scroller = page.locator(f"#{name} .more-right")
        cue = scroller.evaluate("box => getComputedStyle(box, '::after').content")
        assert "scroll" in cue
        scroller.evaluate("box => box.scrollLeft = 9999")
        expect(page.locator(f"#{name} .more-left:not(.more-right)")).to_have_count(1)


def test_a_tap_enlarges_a_figure_and_another_puts_it_back(page):
    visit(page, address(CHAPTER))
    figure = page.locator("figure img").first
    figure.tap()
    enlarged = page.locator("dialog[open] img")
    assert enlarged.bounding_box()["width"] > 2 * figure.bounding_box()["width"]
    page.get_by_role("button", name="Close").tap()
    expect(enlarged).to_have_count(0)
    expect(figure).to_be_in_viewport()


def test_the_drawer_closes_on_the_chosen_section(page):
    visit(page, address(CHAPTER))
    for heading in "Exercises", "Removing the Perron mode":
        page.locator(".secondary-toggle:visible").tap()
        page.locator("dialog[open]").get_by_role("link", name=heading).tap()
        expect(page.locator("dialog[open]")).to_have_count(0)
        settle(page)
        expect(page.locator("article h2", has_text=heading)).to_be_in_viewport()


def test_printing_unfolds_in_dark_ink_and_leaves_the_page_as_it_was(page):
    visit(page, address(CHAPTER))
    page.evaluate(
        """() => addEventListener("beforeprint", () => window.printed = {
            shut: document.querySelectorAll("details.fold:not([open])").length,
            ink: getComputedStyle(document.querySelector("article h1")).color,
        })"""
    )
    page.pdf(page_ranges="1")
    printed = page.evaluate("printed")
    assert printed["shut"] == 0
    assert max(map(int, re.findall(r"\d+", printed["ink"]))) < 100
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("details.fold[open]")).to_have_count(0)


def test_each_row_of_the_ledger_links_to_the_cell_that_prints_it():
    statements, checks = ledger.collect({p: files.as_stored(p) for p in pages.paths()})
    site = {path.stem: article(path.stem) for path in pages.paths()}
    rows = site["ledger"].select("tbody tr")
    assert len(rows) == len(checks) > 0
    for row in rows:
        label = row.find_parent("table").find_previous("code").text
        name, _, anchor = row.a["href"].partition(".html#")
        claim = label if row.a.text == "as stated" else f"{label}: {row.a.text}"
        printed = site[name].find(id=anchor).text
        assert f"✓ {claim} | ".replace("’", "'") in printed.replace("’", "'")
    for statement in statements:
        box = site[statement.path.stem].find(id=statement.label)
        assert box.select_one(".admonition-title code.label").text == statement.label


def test_from_the_ledger_into_a_folded_solution_and_on_to_the_statement(page):
    cell = article(CHAPTER).select_one(".solution .cell")
    visit(page, address("ledger"))
    page.locator(f"a[href='{CHAPTER}.html#{cell['id']}']").first.tap()
    page.wait_for_url(f"**#{cell['id']}")
    wait_for_formulas(page)
    expect(page.locator(":target .cell_input")).to_be_in_viewport()
    page.locator(":target .cell_output a").first.tap()
    expect(page.locator(".proof:target code.label")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Tracy-Widom", "07-when-the-limit-shows.html#tracywidom"),
        ("interlacing", f"{CHAPTER}.html#interlacing"),
        ("normalizer", f"{CHAPTER}.html#"),
        ("bulk_edge", "api.html#attnlib.bulk_edge"),
    ],
)
def test_search_leads_to_the_section_and_quotes_its_prose(page, query, first):
    visit(page, f"{(SITE / 'search.html').as_uri()}?q={quote(query)}")
    results = page.locator("#search-results li")
    assert first in results.first.locator("a").get_attribute("href")
    expect(results.locator(".highlighted").first).to_be_attached()
    expect(page.locator("#search-results")).not_to_contain_text(
        re.compile(r"\\[a-zA-Z(]|import ")
    )
    assert page.evaluate(CONTRAST, False) == []


def first_result(page, query):
    visit(page, f"{(SITE / 'search.html').as_uri()}?q={quote(query)}")
    return page.locator("#search-results li a").first


@pytest.mark.parametrize(
    ("query", "name", "shown"),
    [
        ("Theorem 6.1", "06-edge-sticking", "Theorem 6.1"),
        ("Theorem 6.1.", "06-edge-sticking", "Theorem 6.1"),
        ('"thm. 6.1",', "06-edge-sticking", "Theorem 6.1"),
        ("exercise 4.2", "04-silverstein-support", "Exercise 4.2"),
        ("Figure 4.2", "04-silverstein-support", "Fig. 4.2"),
        ("equation (2.1)", CHAPTER, "(2.1)"),
    ],
)
def test_search_finds_a_thing_by_its_number(page, query, name, shown):
    file, _, anchor = first_result(page, query).get_attribute("href").partition("#")
    assert file == f"book/{name}.html"
    found = article(name).find(id=anchor).select_one(".caption-number, .eqno")
    assert found.text.strip("# ") == shown


@pytest.mark.parametrize("query", ["Solution to Exercise 4.2", "solution 4.2."])
def test_search_opens_a_solution_by_its_number(page, query):
    first_result(page, query).tap()
    page.wait_for_url("**/04-*")
    wait_for_formulas(page)
    bar = page.locator("details.solution[open] > summary")
    expect(bar).to_contain_text("Solution to Exercise 4.2")


@pytest.mark.parametrize(("query", "number"), [("chapter 7", 7), ("Ch. 12", 12)])
def test_search_finds_a_chapter_by_its_number(page, query, number):
    href = first_result(page, query).get_attribute("href")
    assert href.startswith(f"book/{number:02}-")


def test_a_formula_is_a_stop_for_the_tab_key_only_if_it_scrolls(page):
    page.set_viewport_size(DESKTOP)
    visit(page, address(CHAPTER))
    assert page.locator("mjx-container").count() > 100
    expect(page.locator("mjx-container[tabindex='0']:not(.more-right)")).to_have_count(
        0
    )


@pytest.mark.parametrize("name", ["speed-and-limits", "stored-data"])
def test_the_wide_tables_of_the_appendix_fit_a_phone(page, name):
    visit(page, address(name))
    expect(page.locator(".more-right:has(table)")).to_have_count(0)


def test_each_level_of_heading_is_smaller_than_the_one_above(page, tmp_path):
    headings = "".join(f"<h{i} class='trial'>Heading</h{i}>" for i in range(1, 5))
    visit(page, intro_with(headings, tmp_path).as_uri())
    sizes = page.locator(".trial").evaluate_all(
        "all => all.map(heading => parseFloat(getComputedStyle(heading).fontSize))"
    )
    assert sizes == sorted(set(sizes), reverse=True)


def test_a_hit_inside_a_fold_opens_that_fold_alone(page):
    def words(element):
        return set(re.findall(r"\b[a-z]{5,}\b", element.get_text(" ")))

    text = article(CHAPTER)
    folded = set().union(*(words(p.extract()) for p in text.select(".solution p")))
    word = min(each for each in folded if each[:4] not in text.text.lower())
    first_result(page, word).wait_for()
    page.locator(f"#search-results a[href*='{CHAPTER}']").tap()
    page.wait_for_url(re.compile(CHAPTER))
    wait_for_formulas(page)
    expect(page.locator("details.fold[open]")).to_have_count(1)
    expect(page.locator("details.fold[open]")).to_contain_text(word)


@pytest.mark.parametrize("name", ["api", "bibliography", CHAPTER])
def test_the_target_of_a_link_can_be_read_in_the_dark(page, name):
    kinds = (
        "dt[id]",
        ".citation",
        "div.math[id]",
        "div.proof",
        "figure",
        "section[id] section",
    )
    visit(page, address(name))
    page.add_style_tag(content="* { transition: none !important }")
    for target in filter(None, map(article(name).select_one, kinds)):
        page.evaluate("id => location.hash = id", target["id"])
        assert page.evaluate(CONTRAST, False) == []


def test_search_passes_over_folded_code(page):
    visit(page, f"{(SITE / 'search.html').as_uri()}?q=pyplot")
    expect(page.locator(".search-summary")).not_to_be_empty()
    expect(page.locator("#search-results a[href*='book/0']")).to_have_count(0)


def test_the_index_leads_first_to_where_a_term_is_defined():
    first = {e.strong.text: e.a["href"] for e in article("terms").select("li")}
    assert first["Perron mode"] == "01-random-attention.html#the-perron-mode"
    assert first["horizon"] == "10-local-to-global.html#the-horizon"
    assert first["query"].startswith("00-")
    assert first["Weyl’s inequality"].startswith("02-")
