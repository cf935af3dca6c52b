"""Everything that can be wrong with one page, from one visit."""

import functools
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from tests.book.built import PHONE, SITE, settle, watched_page

_IN_PAGE = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def audit(browser, path):
    """Return the faults of a page, as a list under the name of each kind found."""
    with watched_page(browser) as (page, complaints):
        page.goto(path.as_uri())
        page.add_style_tag(content="* { transition: none !important }")
        faults = page.evaluate(_IN_PAGE)
        page.set_viewport_size(PHONE)
        settle(page)
        width = page.evaluate("document.documentElement.scrollWidth")
    faults["sideways scroll"] = [f"{width} px"] if width > PHONE["width"] else []
    faults["broken links"] = sorted(filter(_is_broken, set(faults.pop("links"))))
    return {kind: found for kind, found in {**faults, **complaints}.items() if found}


def _is_broken(link):
    url = urlsplit(link)
    if url.scheme != "file":
        return False  # the tests have no network
    target = Path(url2pathname(url.path))
    if not (target.is_relative_to(SITE) and target.is_file()):
        return True
    return bool(url.fragment) and unquote(url.fragment) not in _anchors(target)


@functools.cache
def _anchors(path):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, pairs: found.add(dict(pairs).get("id"))
    parser.feed(path.read_text(encoding="utf-8"))
    return found
