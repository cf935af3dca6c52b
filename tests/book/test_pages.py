import pprint

import pytest

from tests.book.audit import audit
from tests.book.built import PAGES, SITE


def test_the_site_is_built():
    assert SITE / "book" / "intro.html" in PAGES, f"no book in {SITE}: run make book"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_page_has_no_fault(browser, path):
    faults = audit(browser, path)
    assert not faults, pprint.pformat(faults)


# Each fault with a word by which the audit must report it.
LONG = "+".join(["w_i"] * 60)
PLANTED = [
    ("bad formulas", "frac{1}", r'<p class="math">\(\frac{1}\)</p>'),
    ("bad formulas", "nosuchmacro", r'<p class="math">\(\nosuchmacro\)</p>'),
    ("unrendered formulas", "$z^9$", "<p>$z^9$</p>"),
    (
        "clipped formulas",
        LONG,
        rf'<details><div class="math">\[{LONG}\]</div></details>',
    ),
    ("broken links", "nowhere.html", '<a href="nowhere.html">a</a>'),
    ("broken links", "#nowhere", '<a href="intro.html#nowhere">a</a>'),
    ("broken images", "lost.png", '<img src="lost.png" alt="A picture of nothing">'),
    ("images without alt text", "bare.png", '<img src="bare.png" alt="../bare.png">'),
    ("missing files", "lost.css", '<link rel="stylesheet" href="lost.css">'),
    ("outside requests", ".invalid", '<script src="https://a.invalid/a.js"></script>'),
    ("script errors", "planted", '<script>throw new Error("planted")</script>'),
    (
        "dead explorers",
        "planted",
        '<div class="attn-static" data-kind="planted"></div>',
    ),
    (
        "unused widget state",
        "planted",
        '<script type="jupyter.widget-planted"></script>',
    ),
    ("sideways scroll", "px", '<p style="position: absolute; width: 600px">wide</p>'),
]


def test_the_audit_finds_planted_faults(browser, tmp_path):
    intro = SITE / "book" / "intro.html"
    faulty = (
        intro.read_text(encoding="utf-8")
        .replace("<head>", f'<head><base href="{intro.as_uri()}">', 1)
        .replace("</article>", "".join(html for *_, html in PLANTED) + "</article>", 1)
    )
    (tmp_path / "faulty.html").write_text(faulty, encoding="utf-8")
    faults = audit(browser, tmp_path / "faulty.html")
    missed = [
        (kind, word)
        for kind, word, _ in PLANTED
        if not any(word in found for found in faults.get(kind, []))
    ]
    assert not missed
