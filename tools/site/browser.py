"""Find and launch the machine's own Chromium; Playwright's is a download."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, Page, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = ("--disable-gpu", "--disable-quic")


def find_chromium() -> str:
    """Return the program that the variable CHROMIUM names, or else one on PATH."""
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _NAMES
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    raise FileNotFoundError(
        f"Found no program {' or '.join(names)}. Install Chromium (on Debian: apt-get "
        "install chromium), or set CHROMIUM to the path of Chromium or Chrome."
    )


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """Run a headless Chromium for the length of a ``with`` block."""
    path = find_chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser


def wait_for_formulas(page: Page) -> None:
    """Wait for MathJax, its fonts and wide.js, which move the page as they arrive."""
    page.wait_for_selector("html.fitted", state="attached")


def settle(page: Page) -> None:
    """Wait for three frames: a change is noticed, then answered, then drawn."""
    page.evaluate("""async () => {
        for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
    }""")
