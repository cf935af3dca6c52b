"""The explorers as a reader meets them, on the pages of the built site."""

import contextlib
import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from attnlib import Head, explorers
from tests.book.built import PAGES, PHONE, watched_page
from tools.site.browser import settle, wait_for_formulas

SMALL_PHONE = {"width": 360, "height": 720}
FOUND = [
    (path, index, kind)
    for path in PAGES
    for index, kind in enumerate(
        re.findall(r'"attn-static" data-kind="(\w+)"', path.read_text(encoding="utf-8"))
    )
]
FIRST = {kind: (path, index) for path, index, kind in reversed(FOUND)}
each_explorer = pytest.mark.parametrize(
    "place", [found[:2] for found in FOUND], ids=[f"{p.stem}-{k}" for p, _, k in FOUND]
)
each_kind = pytest.mark.parametrize("place", FIRST.values(), ids=FIRST)


@contextlib.contextmanager
def opened(browser, place, **options):
    path, index = place
    with watched_page(browser, **options) as (page, complaints):
        page.goto(path.as_uri())
        yield page.locator(".attn-static").nth(index)
        assert not complaints["script errors"]


def picture(explorer):
    """Return what the panels show, without the controls and the numbers."""
    settle(explorer.page)
    return explorer.locator(".attn-panels").evaluate(
        """node => node.innerHTML
            + [...node.querySelectorAll("canvas")].map(c => c.toDataURL())"""
    )


def brightness(part, style):
    colour = part.evaluate(f"node => getComputedStyle(node).{style}")
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_the_book_shows_every_kind_and_opens_with_one():
    classes = [getattr(explorers, name) for name in explorers.__all__]
    assert set(FIRST) == {cls._kind for cls in classes if isinstance(cls, type)}
    assert "intro" in {path.stem for path, *_ in FOUND}


@each_explorer
def test_every_control_changes_the_picture_by_keyboard(browser, place):
    with opened(browser, place) as explorer:
        controls = explorer.locator("button, [type=range], :checked")
        names = controls.evaluate_all("nodes => nodes.map(node => node.name)")
        assert len(names) >= 2
        for name in names:
            control = controls.and_(explorer.locator(f"[name={name}]"))
            before, key = picture(explorer), "ArrowRight"
            expect(control).to_have_accessible_name(re.compile("."))
            if control.get_attribute("type") == "button":
                key = "Enter"
            elif control.input_value() == control.get_attribute("max"):
                key = "ArrowLeft"
            control.press(key)
            assert picture(explorer) != before, name
            control.press("ArrowLeft")  # a choice may have hidden what the next changes


MISPLACED = """node => {
    const frame = node.getBoundingClientRect();
    const boxes = selector => [...node.querySelectorAll(selector)]
        .map(part => [part.textContent, part.getBoundingClientRect()]);
    const spilt = boxes("text, input, .attn-number")
        .filter(([, box]) => box.left < frame.left || box.right > frame.right);
    // A line of text is some pixels taller than its letters.
    const meet = (a, b) => Math.min(a.right, b.right) > Math.max(a.left, b.left)
        && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 3;
    const overprinted = boxes("text").filter(([, a], i, all) =>
        all.some(([, b], j) => i !== j && meet(a, b)));
    const cut = [...node.querySelectorAll(".attn-value, .attn-number")]
        .filter(box => box.scrollWidth > box.clientWidth)
        .map(box => [box.value ?? box.textContent]);
    return [...spilt, ...overprinted, ...cut].map(([text]) => text);
}"""


@each_kind
def test_every_corner_of_the_controls_is_legible_on_a_phone(browser, place):
    with opened(browser, place, viewport=SMALL_PHONE) as explorer:
        sliders, faults = explorer.locator("[type=range]").all(), {}
        for keys in itertools.product(["Home", "End"], repeat=len(sliders)):
            for slider, key in zip(sliders, keys, strict=True):
                slider.press(key)
            settle(explorer.page)
            assert not re.search("NaN|Infinity|undefined", explorer.inner_html()), keys
            faults[keys] = explorer.evaluate(MISPLACED)
        assert not {keys: found for keys, found in faults.items() if found}


COVERED = """async node => {
    const frames = async () => {
        for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
    };
    const covered = new Set();
    node.scrollIntoView({block: "end", behavior: "instant"});
    scrollBy({top: innerHeight, behavior: "instant"});
    while (scrollY > 0 && node.getBoundingClientRect().top < innerHeight / 2) {
        scrollBy({top: -30, behavior: "instant"});  // which calls up "Back to top"
        await frames();
        for (const control of node.querySelectorAll("input, button")) {
            const {x, y, width, height} = control.getBoundingClientRect();
            const top = document.elementFromPoint(x + width / 2, y + height / 2);
            // Everything passes behind the header.
            if (y > 60 && top && !node.contains(top)) covered.add(top.outerHTML);
        }
    }
    return [...covered];
}"""


@each_kind
def test_each_panel_is_on_a_phone_with_its_controls_uncovered(browser, place):
    with opened(browser, place, viewport=SMALL_PHONE) as explorer:
        wait_for_formulas(explorer.page)
        header, bottom = 60, SMALL_PHONE["height"]
        for panel in explorer.locator(".attn-panel").all():
            top = panel.bounding_box()["y"] - header
            explorer.page.evaluate("top => scrollBy({top, behavior: 'instant'})", top)
            settle(explorer.page)
            box = panel.bounding_box()
            desk = explorer.locator(".attn-desk").bounding_box()
            assert box["y"] + box["height"] <= desk["y"] + 1
            assert desk["y"] + desk["height"] <= bottom + 1
        assert not explorer.evaluate(COVERED)


def value_box(explorer, name):
    return explorer.locator(f".attn-slider:has([name={name}]) .attn-value")


def type_in(explorer, **values):
    for name, text in values.items():
        box = value_box(explorer, name)
        box.fill(text)
        box.press("Enter")
    settle(explorer.page)
    return box


def test_a_real_shape_can_be_typed_and_a_bad_value_is_refused(browser):
    with opened(browser, FIRST["visibility"]) as explorer:
        box = type_in(explorer, rho="512", n_tokens="32,768")
        assert value_box(explorer, "head_dim").input_value() == "64"
        before, notice = picture(explorer), explorer.get_by_role("alert")
        for text in "99", "1e17", "many", "":
            type_in(explorer, n_tokens=text)
            expect(notice).to_contain_text(f"from 100 to 1e16; got “{text}”")
            assert (box.input_value(), picture(explorer)) == ("32768", before)
        for text in "2.8e11", "2.8×10^11", "2.8 x 10¹¹", "28 * 10**10":
            type_in(explorer, n_tokens="2^15")
            assert box.input_value() == "32768"
            assert type_in(explorer, n_tokens=text).input_value() == "2.8e11"
        assert type_in(explorer, n_tokens="10^16").input_value() == "1e16"
        assert type_in(explorer, beta="1.234").input_value() == "1.234"
        expect(notice).to_be_empty()


def test_a_typed_head_dimension_is_the_one_that_is_judged(browser):
    with opened(browser, FIRST["visibility"]) as explorer:
        regime = explorer.locator(".attn-number").first
        type_in(explorer, beta="1", n_tokens="10,000", head_dim="64")
        expect(regime).to_have_text("edge")
        assert value_box(explorer, "rho").input_value() == "156"
        type_in(explorer, n_tokens="32768")
        assert value_box(explorer, "rho").input_value() == "512"
        type_in(explorer, n_tokens="10,000", rho="1")
        expect(regime).to_have_text("outliers")
        assert value_box(explorer, "head_dim").input_value() == "10000"


@each_kind
def test_no_number_is_cut_however_long(browser, place):
    with opened(browser, place, viewport=SMALL_PHONE) as explorer:
        for box in explorer.locator(".attn-value").all():
            low, high = map(float, box.get_attribute("title").split()[-3::2])
            for share in 1 / 7, 1e-10 / 7:
                box.fill(repr(low + share * (high - low)))
                assert not explorer.evaluate(MISPLACED)
                box.press("Enter")
                settle(explorer.page)
                assert not explorer.evaluate(MISPLACED)


def test_a_long_length_and_a_narrow_gap_are_shown_whole(browser):
    with opened(browser, FIRST["visibility"], viewport=SMALL_PHONE) as explorer:
        assert type_in(explorer, n_tokens="1234567").input_value() == "1234567"
        assert not explorer.evaluate(MISPLACED)
    with opened(browser, FIRST["silverstein"], viewport=SMALL_PHONE) as explorer:
        type_in(explorer, beta="0.5", rho="2.495")
        assert re.search(r"0.07446414 to 0.0744\d{4}", explorer.inner_text())
        assert not explorer.evaluate(MISPLACED)


@each_kind
@pytest.mark.parametrize("way", ["skip link", "Tab"])
def test_the_keyboard_arrives_with_the_panels_in_view(browser, place, way):
    with opened(browser, place, reduced_motion="reduce") as explorer:
        page = explorer.page
        wait_for_formulas(page)
        if way == "skip link":
            keys = ["Tab"] * (2 + place[1]) + ["Enter"]
        else:  # from just above an explorer whose top is at the foot of the window
            explorer.evaluate("""node => {
                node.tabIndex = -1;
                node.focus();
                scrollBy(0, node.getBoundingClientRect().top - innerHeight + 200);
            }""")
            keys = ["Tab"]
        for key in keys:
            page.keyboard.press(key)
        settle(page)
        expect(explorer.locator(":focus")).to_be_in_viewport()
        panels = explorer.locator(".attn-panels").bounding_box()
        desk = explorer.locator(".attn-desk").bounding_box()
        assert 0 < panels["y"] < panels["y"] + panels["height"] <= desk["y"]


def test_numbers_keep_their_zeros_and_tell_two_ends_apart(browser):
    with opened(browser, FIRST["silverstein"]) as explorer:
        type_in(explorer, beta="1", rho="1")
        assert "9.0095" in explorer.inner_text()
        type_in(explorer, beta="0.5", rho="2.5")  # the gap has just opened
        low, high = re.search(r"([\d.]+) to ([\d.]+)", explorer.inner_text()).groups()
        assert float(low) < float(high) and len(low) == len(high)


def test_the_sink_is_clear_of_the_axis_and_shows_when_it_is_missed(browser):
    with opened(browser, FIRST["keys"], viewport=PHONE) as explorer:
        panel = explorer.locator(".attn-panel").first
        starts = re.findall(
            r'd="M([\d.]+) [^"]*L[^"]*" opacity="0.3"', panel.inner_html()
        )
        assert len(starts) == 4 and min(map(float, starts)) > 5  # pixels
        assert panel.locator("path[opacity='1'][stroke-width='2']").count() == 2 * 4


@pytest.mark.parametrize("kind", ["silverstein", "sentence"])
def test_back_restores_the_settings_and_a_new_visit_does_not(browser, kind):
    with opened(browser, FIRST[kind]) as explorer:

        def state():
            inputs = "nodes => nodes.map(node => [node.value, node.checked])"
            return picture(explorer), explorer.locator("input").evaluate_all(inputs)

        first = state()
        for control in explorer.locator("[type=range], :checked").all():
            control.press("ArrowLeft")
        moved = state()
        explorer.page.goto("about:blank")
        explorer.page.go_back()
        assert state() == moved != first
        explorer.page.goto("about:blank")
        explorer.page.goto(FIRST[kind][0].as_uri())
        assert state() == first


def test_the_first_explorer_says_why_its_edge_is_gone(browser):
    with opened(browser, FIRST["attention"]) as explorer:
        for beta, gone in ("0.5", False), ("3", True):
            type_in(explorer, beta=beta)
            assert ("ℓ is too small for this β" in picture(explorer)) == gone


def test_a_value_that_python_has_not_checked_gets_a_reason_and_no_picture(
    browser, tmp_path
):
    # As with ipywidgets.jslink, which passes a value from one view to another.
    path = tmp_path / "page.html"
    page = explorers.SilversteinExplorer()._repr_mimebundle_()[0]["text/html"]
    path.write_text(page.replace("beta&quot;: 0.5", "beta&quot;: 2.5"), "utf-8-sig")
    with opened(browser, (path, 0)) as explorer:
        notice, panels = explorer.get_by_role("alert"), explorer.locator(".attn-panels")
        expect(notice).to_contain_text("from 0.20 to 1.50; got “2.5”")
        expect(panels).to_have_css("visibility", "hidden")
        type_in(explorer, beta="1")
        expect(notice).to_be_empty()
        expect(panels).to_be_visible()


def test_a_tapped_word_becomes_the_query_and_words_stay_text(browser, tmp_path):
    words = ["a_{b}", "$x$", "<b>c</b>", "</script>", "w" * 300]
    head = Head(np.zeros((5, 1)), np.zeros((5, 1)), causal=True)
    widget = explorers.SentenceExplorer(words, {"<i>^{h}": head, "__proto__": head})
    path = tmp_path / "page.html"
    path.write_text(widget._repr_mimebundle_()[0]["text/html"] * 2, "utf-8-sig")
    with opened(browser, (path, 0), viewport=SMALL_PHONE, has_touch=True) as explorer:
        assert explorer.locator(".attn-word").all_inner_texts() == words
        assert "<i>^{h}" in explorer.locator(".attn-choice").inner_text()
        explorer.locator("label", has_text="$x$").tap()
        shares = explorer.locator(".attn-share")
        expect(shares).to_have_text(["50%", "50%", "hidden", "hidden", "hidden"])
        assert not explorer.evaluate(MISPLACED)
        # The second view on the page keeps its own word and head.
        expect(explorer.page.locator(":checked")).to_have_count(4)


@each_kind
def test_there_is_a_picture_without_javascript(browser, place):
    with opened(browser, place, java_script_enabled=False) as explorer:
        box = explorer.locator("img").bounding_box()
        assert box["width"] > 400 and box["height"] > 150


@each_kind
def test_a_dark_page_is_dark_on_screen_and_light_in_print(browser, place):
    with opened(browser, place, color_scheme="dark") as explorer:
        text = explorer.locator("svg text, .attn-word").first
        assert explorer.page.locator("html").get_attribute("data-theme") == "dark"

        def contrast():
            card = explorer.locator(".attn-explorer")
            style = "fill" if explorer.locator("svg").count() else "color"
            return brightness(text, style) - brightness(card, "backgroundColor")

        assert contrast() > 100
        explorer.page.emulate_media(media="print")
        settle(explorer.page)
        assert contrast() < -100
        assert text.is_visible()


def test_the_note_under_a_workbench_has_its_link_and_suits_the_dark(browser):
    path = next(p for p in PAGES if '"attn-workbench"' in p.read_text(encoding="utf-8"))
    with watched_page(browser, color_scheme="dark") as (page, _):
        page.goto(path.as_uri())
        link = page.locator(".attn-workbench").get_by_role("link", name="Run the book")
        assert (path.parent / link.first.get_attribute("href")).exists()
        for part in page.locator(".attn-workbench :is(p, code)").all():
            assert brightness(part, "color") > 150
        # What is transparent counts as black, as is the page behind it.
        behind = ".text_html:has(.attn-workbench), .attn-workbench :is(p, code)"
        for part in page.locator(behind).all():
            assert brightness(part, "backgroundColor") < 60


def handle_centre(explorer):
    settle(explorer.page)
    box = explorer.locator(".attn-grip").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def find_handle(explorer):
    wait_for_formulas(explorer.page)
    explorer.locator(".attn-grip").evaluate(
        "node => node.scrollIntoView({block: 'center', behavior: 'instant'})"
    )
    return handle_centre(explorer)


# How far each handle can follow a move upwards.
each_handle = pytest.mark.parametrize(
    ("kind", "rise"), [("tilting", 30), ("visibility", 30), ("ladder", 0)]
)


@each_handle
def test_the_handle_follows_the_mouse(browser, kind, rise):
    with opened(browser, FIRST[kind]) as explorer:
        (x, y), mouse = find_handle(explorer), explorer.page.mouse
        mouse.move(x, y)
        mouse.down()
        mouse.move(x - 21, y - 30, steps=4)
        mouse.up()
        mouse.move(x, y)
        # The handle snaps to the steps of the sliders, which are under 4 px apart.
        assert handle_centre(explorer) == pytest.approx((x - 21, y - rise), abs=2)


def swipe(page, x, y, dx, dy):
    touch = page.context.new_cdp_session(page)
    for step, phase in enumerate(["Start", "Move", "Move", "Move", "End"]):
        point = {"x": x + dx * step / 3, "y": y + dy * step / 3}
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": f"touch{phase}", "touchPoints": [] if phase == "End" else [point]},
        )
        settle(page)


@each_handle
def test_a_finger_drags_the_handle_and_elsewhere_the_page(browser, kind, rise):
    with opened(browser, FIRST[kind], viewport=PHONE, has_touch=True) as explorer:
        page, (x, y) = explorer.page, find_handle(explorer)
        swipe(page, x + 10, y, -21, -30)
        assert handle_centre(explorer) == pytest.approx((x - 21, y - rise), abs=2)

        before, scrolled = picture(explorer), page.evaluate("scrollY")
        swipe(page, x - 60, y + 20, 0, -90)
        page.wait_for_function("before => scrollY > before + 30", arg=scrolled)
        assert picture(explorer) == before
