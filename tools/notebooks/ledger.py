"""Collect the statements of the chapters, and the checks that test them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from mdit_py_plugins.colon_fence import colon_fence_plugin
from nbformat import NotebookNode

from attnlib.claims import EXPECTS_FAILURE
from tools.notebooks import files, links, markup, pages

Kind = Literal["identity", "limit", "bound", "rejection", "failure"]
_PARSER = MarkdownIt().use(colon_fence_plugin)
_LABEL = re.compile(r"^:label: (\S+)$", re.MULTILINE)
_STATUS = re.compile(
    r"^\*\*(Proved|Cited|Heuristic|Measured)\*\* · (.+)\s*\Z", re.MULTILINE
)
_EXCUSE = " Not checked: "
# Read from the right, since a claim may itself contain " | ".
_CHECK = re.compile(
    r"✓ (?P<claim>.+) \| (?P<expected>(?:predicted|both|rejects|at most|at least) "
    r"[^|]+?)(?: \| observed (?P<observed>[^|]+?))?"
    r"(?: \| tolerance (?P<tolerance>[^|]+))?"
)


@dataclass(frozen=True)
class Statement:
    path: Path
    label: str
    title: str
    status: str
    source: str
    why_unchecked: str


@dataclass(frozen=True)
class Check:
    place: links.Place
    label: str
    detail: str
    predicted: str
    observed: str
    tolerance: str

    @property
    def kind(self) -> Kind:
        if EXPECTS_FAILURE.match(self.detail):
            return "failure"
        if self.predicted.startswith("rejects"):
            return "rejection"
        if self.predicted.startswith("at "):
            return "bound"
        return "identity" if self.observed == "the same" else "limit"

    @property
    def is_read(self) -> bool:
        """Tell whether the observed side comes from a stored table."""
        return bool(re.match(r"(fails\b.*)?\bstored\b", self.detail))


def statements(path: Path, notebook: NotebookNode) -> list[Statement]:
    """Return the statements of every kind; each must have a label and a status line."""
    found = []
    for cell in files.text_cells(notebook):
        for name, title, body in _directives(cell.source):
            if not name.startswith("prf:") or name == "prf:proof":
                continue
            label, status = _LABEL.search(body), _STATUS.search(body)
            if not (label and status):
                raise ValueError(
                    f"{path.name}: '{title}' needs a :label: and a last line "
                    "such as '**Proved** · source'"
                )
            source, _, excuse = status[2].partition(_EXCUSE)
            found.append(Statement(path, label[1], title, status[1], source, excuse))
    return found


def _directives(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the name, title and body of each, in any fence and at any depth."""
    for token in _PARSER.parse(text):
        if opening := re.fullmatch(r"\{(\S+)\}(.*)", token.info.strip()):
            yield opening[1], opening[2].strip(), token.content
            yield from _directives(token.content)


def checks(path: Path, notebook: NotebookNode) -> list[Check]:
    """Return the checks as their outputs report them."""
    found = []
    for cell in files.code_cells(notebook):
        place = links.Place(path, cell.id, links.cell_anchor(cell.id))
        printed = "".join(output.get("text", "") for output in cell.outputs)
        for line in re.findall("✓ .*", printed):
            if not (match := _CHECK.fullmatch(line)):
                raise ValueError(f"{path.name}: {line!r} is not the line of a check")
            claim, expected, observed, tolerance = match.groups("")
            label, _, detail = claim.partition(": ")
            predicted = re.sub("^(predicted|both) ", "", expected)
            observed = observed or "the same"
            found.append(Check(place, label, detail, predicted, observed, tolerance))
    return found


def collect(book: pages.Book) -> tuple[list[Statement], list[Check]]:
    return (
        [statement for page in book.items() for statement in statements(*page)],
        [check for page in book.items() for check in checks(*page)],
    )


def unsupported(all_statements: list[Statement], all_checks: list[Check]) -> list[str]:
    """Return the labels with no check in their favour, and no reason for that."""
    checked = {c.label for c in all_checks if c.kind not in ("rejection", "failure")}
    return [
        s.label for s in all_statements if not (s.label in checked or s.why_unchecked)
    ]


def fill(page: str, link: links.Link, book: pages.Book) -> str:
    """Return the ledger page with its body."""
    all_statements, all_checks = collect(book)
    kinds = Counter(check.kind for check in all_checks).most_common()
    lines = [
        f"There are {len(all_statements)} statements and {len(all_checks)} checks: "
        + ", ".join(f"{count} of the kind *{kind}*" for kind, count in kinds[:1])
        + "".join(f", {count} *{kind}*" for kind, count in kinds[1:])
        + f". Of these, {sum(check.is_read for check in all_checks)} read a stored "
        "table, and the others recompute their values."
    ]
    path = None
    for statement in all_statements:
        if statement.path != path:
            path = statement.path
            lines += ["", f"## {pages.title(path)}"]
        lines += [
            "",
            f"{{prf:ref}}`{statement.label}` **{statement.title}.** "
            f"`{statement.label}` · {statement.status} · {statement.source}",
            "",
        ]
        if statement.why_unchecked:
            lines += [f"Not checked: {statement.why_unchecked}", ""]
        if own := [check for check in all_checks if check.label == statement.label]:
            lines += ["| Check | Kind | Predicted | Observed | Tolerance |", "|---" * 5]
            lines += [_row(check, statement, link) for check in own]
    return page.replace("<!-- ledger -->", "\n".join(lines))


def _row(check: Check, statement: Statement, link: links.Link) -> str:
    detail = link(markup.escape(check.detail or "as stated"), check.place)
    if check.place.path != statement.path:
        detail += f" ({pages.short_title(check.place.path)})"
    kind = check.kind + ", read" * check.is_read
    cells = [detail, kind, check.predicted, check.observed, check.tolerance]
    return f"| {' | '.join(cells)} |"
