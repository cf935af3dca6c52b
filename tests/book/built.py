"""The built site, and a browser page that reports what goes wrong on it."""

import contextlib
import os
import re
from pathlib import Path

from bs4 import BeautifulSoup

ROOT = Path(__file__).resolve().parents[2]
SITE = Path(os.environ.get("BOOK_SITE") or ROOT / "_build" / "html").resolve()
PAGES = sorted((SITE / "book").glob("*.html"))
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
PATIENCE = 90  # seconds, for a kernel that starts on a busy machine


def address(name):
    return (SITE / "book" / f"{name}.html").as_uri()


def article(name):
    html = (SITE / "book" / f"{name}.html").read_text(encoding="utf-8")
    return BeautifulSoup(html, "html.parser").select_one("article.bd-article")


def intro_with(html, folder):
    """Return a copy of the introduction that ends with `html`."""
    text = (SITE / "book" / "intro.html").read_text(encoding="utf-8")
    text = text.replace("<head>", f'<head><base href="{address("intro")}">', 1)
    copy = folder / "copy.html"
    copy.write_text(text.replace("</article>", f"{html}</article>", 1), "utf-8")
    return copy


@contextlib.contextmanager
def watched_page(browser, origin="file:", **options):
    """Yield a page and its complaints. Requests beyond `origin` never leave."""
    complaints = {"outside requests": [], "missing files": [], "script errors": []}

    def refuse(route):
        complaints["outside requests"].append(route.request.url)
        route.abort()

    def on_failure(request):
        if request.url.startswith("file:"):
            complaints["missing files"].append(request.url)

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            complaints["script errors"].append(message.text)

    with browser.new_context(**{"viewport": DESKTOP, **options}) as context:
        # A pattern is matched in the browser; a function would be asked of every file.
        context.route(re.compile(f"^(?!{re.escape(origin)}|blob:)"), refuse)
        page = context.new_page()
        page.on("requestfailed", on_failure)
        page.on("console", on_console)
        page.on("pageerror", lambda e: complaints["script errors"].append(str(e)))
        yield page, complaints
