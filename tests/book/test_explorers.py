"""The explorers as a reader meets them, on the pages of the built site."""

import contextlib
import itertools
import re

import pytest

from attnlib import explorers
from tests.book.built import PAGES, PHONE, settle, watched_page
from tools.browser import wait_for_formulas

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


def test_the_book_shows_every_kind_and_opens_with_one():
    classes = [getattr(explorers, name) for name in explorers.__all__]
    assert set(FIRST) == {cls._kind for cls in classes if isinstance(cls, type)}
    assert "intro" in {path.stem for path, *_ in FOUND}


@each_explorer
def test_every_control_changes_the_picture_by_keyboard(browser, place):
    with opened(browser, place) as explorer:
        controls = explorer.locator(".attn-explorer :is(input, button)").all()
        assert len(controls) >= 2
        for control in controls:
            before, name = picture(explorer), control.get_attribute("name")
            if control.get_attribute("type") == "button":
                assert control.inner_text()
                control.press("Enter")
            else:
                assert control.get_attribute("type") == "range"
                assert control.evaluate("input => input.labels[0].innerText")
                at_end = control.input_value() == control.get_attribute("max")
                control.press("ArrowLeft" if at_end else "ArrowRight")
            assert picture(explorer) != before, name


@each_kind
def test_every_corner_of_the_controls_draws_within_a_phone(browser, place):
    with opened(browser, place, viewport=PHONE) as explorer:
        sliders = explorer.locator("input").all()
        for keys in itertools.product(["Home", "End"], repeat=len(sliders)):
            for slider, key in zip(sliders, keys, strict=True):
                slider.press(key)
            settle(explorer.page)
            assert not re.search("NaN|Infinity|undefined", explorer.inner_html()), keys
            spilt = explorer.evaluate(
                """node => {
                    const frame = node.getBoundingClientRect();
                    return [...node.querySelectorAll("text, input, .attn-number")]
                        .filter(part => {
                            const box = part.getBoundingClientRect();
                            return box.left < frame.left || box.right > frame.right;
                        }).map(part => part.textContent);
                }"""
            )
            assert not spilt, keys


@each_kind
def test_there_is_a_picture_without_javascript(browser, place):
    with opened(browser, place, java_script_enabled=False) as explorer:
        box = explorer.locator("img").bounding_box()
        assert box["width"] > 400 and box["height"] > 150


@each_kind
def test_a_dark_page_is_dark_on_screen_and_light_in_print(browser, place):
    with opened(browser, place, color_scheme="dark") as explorer:
        text = explorer.locator("svg text").first
        assert explorer.page.locator("html").get_attribute("data-theme") == "dark"

        def brightness(part, style):
            colour = part.evaluate(f"node => getComputedStyle(node).{style}")
            return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

        def contrast():
            card = explorer.locator(".attn-explorer")
            return brightness(text, "fill") - brightness(card, "backgroundColor")

        assert contrast() > 100
        explorer.page.emulate_media(media="print")
        settle(explorer.page)
        assert contrast() < -100
        assert text.is_visible()


def handle_centre(explorer):
    wait_for_formulas(explorer.page)
    handle = explorer.locator('circle[stroke-width="2.5"]')
    explorer.locator(".attn-draggable").evaluate(
        "node => node.scrollIntoView({block: 'center', behavior: 'instant'})"
    )
    settle(explorer.page)
    box = handle.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("kind", ["tilting", "visibility"])
def test_the_handle_follows_the_mouse(browser, kind):
    with opened(browser, FIRST[kind]) as explorer:
        (x, y), mouse = handle_centre(explorer), explorer.page.mouse
        mouse.move(x, y)
        mouse.down()
        mouse.move(x - 20, y - 30, steps=4)
        mouse.up()
        mouse.move(x, y)
        # The handle snaps to the steps of the sliders, which are under 4 px apart.
        assert handle_centre(explorer) == pytest.approx((x - 20, y - 30), abs=2)


def test_a_finger_drags_the_query_and_not_the_page(browser):
    with opened(browser, FIRST["tilting"], viewport=PHONE, has_touch=True) as explorer:
        page = explorer.page
        x, y = handle_centre(explorer)
        touch = page.context.new_cdp_session(page)
        for step, phase in enumerate(["Start", "Move", "Move", "Move", "End"]):
            points = (
                [] if phase == "End" else [{"x": x - 20 * step, "y": y - 15 * step}]
            )
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": f"touch{phase}", "touchPoints": points},
            )
        assert handle_centre(explorer) == pytest.approx((x - 60, y - 45), abs=2)
