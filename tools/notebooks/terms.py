"""The index: where the prose of the chapters treats each term of book/terms.yml.

Sphinx's own index lists only what is marked by hand in the text, does not put the
definition first, and cannot serve JupyterLab.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml
from docutils.nodes import make_id

from tools.notebooks import files, links, markup, pages

_MOST_PLACES = 4
_ENDINGS = ("Exercises", "Sources")
_HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
_NOT_PROSE = re.compile(r"\$\$[\s\S]+?\$\$|`[^`]+`|\]\(\S+\)|^:\w+:.*", re.MULTILINE)


class Section(NamedTuple):
    place: links.Place
    heading: str
    text: str


def sections() -> Iterator[Section]:
    for path in filter(files.has_code, pages.paths()):
        found: list[Section] = []
        for cell in files.text_cells(files.read(path)):
            rest, *parts = _HEADING.split(markup.without_code(cell.source))
            if found:
                found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{rest}")
            for heading, text in zip(parts[::2], parts[1::2], strict=True):
                place = links.Place(path, cell.id, make_id(heading))
                found.append(Section(place, heading, text))
        yield from (s._replace(text=_NOT_PROSE.sub("", s.text)) for s in found)


def index() -> dict[str, list[Section]]:
    """Return for each term the section that defines it, and those that say most."""
    terms = yaml.safe_load((files.BOOK / "terms.yml").read_text("utf-8"))
    everywhere, found = list(sections()), {}
    for term in sorted(terms, key=str.casefold):
        pattern = re.compile(rf"\b(?:{terms[term] or re.escape(term)})", re.IGNORECASE)
        uses = {s: len(pattern.findall(f"{s.heading}\n{s.text}")) for s in everywhere}
        marks = {s: _marks(pattern, s) for s in everywhere if uses[s]}
        # Of equals max takes the first, so an unmarked term leads to its first use.
        first = [max(marks, key=marks.get)] if marks else []
        others = [s for s in marks if s not in first and marks[s][0] and uses[s] > 1]
        others.sort(key=lambda s: (marks[s], uses[s]), reverse=True)
        found[term] = (first + others)[:_MOST_PLACES]
    return found


def _marks(pattern: re.Pattern[str], section: Section) -> tuple[bool, ...]:
    """Return the signs that a section defines a term, the surest first."""
    stressed = re.findall(r"(\*\*?)([^*\n]+)\1", section.text)
    stresses = {stars for stars, words in stressed if pattern.fullmatch(words)}
    return (
        section.place.path.stem != "intro" and section.heading not in _ENDINGS,
        "**" in stresses,
        bool(stresses),
        bool(pattern.search(section.heading)),
    )


def fill(page: str, link: links.Link) -> str:
    """Return the page of the index with its body."""
    lines = []
    entries = ((term, found) for term, found in index().items() if found)
    for letter, group in itertools.groupby(entries, lambda entry: entry[0][0].upper()):
        lines += ["", f"## {letter}", ""]
        for term, found in group:
            places = (
                f"{link(s.heading, s.place)} ({pages.short_title(s.place.path)})"
                for s in found
            )
            lines.append(f"- **{term}**: {' · '.join(places)}")
    return page.replace("<!-- terms -->", "\n".join(lines))
