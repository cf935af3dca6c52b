"""Find each number of the book's text in a cell; CONTRIBUTING.md gives the rules."""

import ast
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode

from tools.notebooks import files, markup

_DIGITS = r"\d{1,3}(?:,\d{3})+(?!\d)|\d*\.\d+|\d+"
_NUMBER = re.compile(
    r"(?P<rough>(?:about|near|nearly|some|roughly|≈)[\s$]*[-−]?)?(?<![\w.,])"
    rf"(?P<digits>{_DIGITS})(?:e(?P<power>[-+]?\d+))?"
    r"(?P<unit>\$?(?:%| times\b))?(?!\w)",
    re.IGNORECASE,
)
_GIVEN = re.compile(r"^\[//\]: # \(given: (.+)\)$", re.MULTILINE)
# What an author typed into an output: the words of a check, and its tolerance.
_TYPED = re.compile(r"<Figure .*|✓ .*? \| |\| tolerance .*")
_MATH = re.compile(r"\$\$[\s\S]+?\$\$|\$[^$]+\$")
_POWER = re.compile(r"(?:([\d.]+)\s*\\(?:times|cdot)\s*)?10\^(?:\{(-?\d+)\}|(\d))")
_NAMES = re.compile(
    r"`[^`]*`|(?:\[\d+)?\]\([^)]*\)|\(\d+\)|^\s*:\w+:.*|^\s*\d+\. "
    r"|\b[A-Z][A-Za-z]*\d?-[\d.]+\w*"
    r"|\b(?:[Cc]hapters?|Theorems?|Propositions?|Lemmas?|Corollary|Sections?|Figure"
    r"|Remark|Definition|Assumption|[Ee]quation|[Ll]ecture|Apache|Llama|Python)"
    r"\s\(?\d[\d.]*(?:(?:,|, and| and| to| or)\s\d[\d.]*|–\d+)*",
    re.MULTILINE,
)


class Number(NamedTuple):
    text: str
    values: tuple[Decimal, ...]  # a percentage has two readings
    is_small_count: bool
    is_setting: bool = False  # a formula gives it to a symbol, as in β = 0.5

    @property
    def is_short(self) -> bool:
        """Tell whether it might match by chance, somewhere in a chapter."""
        return len(self.values[0].as_tuple().digits) < 3

    def is_among(self, pool: set[Decimal]) -> bool:
        return any(
            2 * abs(value - other) <= Decimal(1).scaleb(value.as_tuple().exponent)
            for value in self.values
            for other in pool
        )


@dataclass
class Passage:
    """A run of text, and the run of code cells below it."""

    text: list[tuple[int, str, str]] = field(default_factory=list)  # section and id
    shown: set[Decimal] = field(default_factory=set)
    literals: set[Decimal] = field(default_factory=set)


def numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        written = match["digits"].replace(",", "")
        value = Decimal(f"{written}e{match['power'] or 0}")
        if match["rough"] and written.isdigit():
            value = value.normalize()
        percent = "%" in (match["unit"] or "")
        small = written.isdigit() and value < 10 and not match["power"]
        yield Number(
            match[0].removeprefix(match["rough"] or "").replace("$", ""),
            (value, value.scaleb(-2)) if percent else (value,),
            small and not match["unit"],
        )


def quoted(text: str) -> list[Number]:
    """Return the numbers that a text states, without names and constants of algebra."""
    text = _NAMES.sub(" ", _GIVEN.sub("", markup.without_code(text)))
    in_words = numbers(_MATH.sub(" ", text))
    in_formulas = numbers(" ; ".join(map(_plain, _MATH.finditer(text))))
    found = [*in_words, *(n._replace(is_setting=True) for n in in_formulas)]
    return [number for number in found if not number.is_small_count]


def _plain(formula: re.Match[str]) -> str:
    tex = formula[0].replace("{,}", "").replace(r"\%", "%").replace(r"\approx", "≈")
    tex = _POWER.sub(lambda m: f" {m[1] or 1}e{m[2] or m[3]}", tex)
    tex = re.sub(r"\\[a-zA-Z]+|[_,]", lambda m: m[0] + " ", tex)
    alone = r"(?<=[$=≈])\s*\d+(?=\s*[$,]|\.\s*\$)"
    kept = re.findall(rf"≈?(?:\s*[\d.]+(?:e-?\d+|%)|\s*\d*\.\d+|{alone})", tex)
    return " ; ".join(kept)


def _values(text: str) -> set[Decimal]:
    return {value for number in numbers(text) for value in number.values}


def _literals(tree: ast.AST) -> set[Decimal]:
    if isinstance(tree, ast.keyword) and tree.arg in ("rtol", "atol"):
        return set()
    if re.fullmatch(
        r"10 \*\* -?\d+", ast.unparse(tree) if isinstance(tree, ast.BinOp) else ""
    ):
        return {Decimal(10) ** ast.literal_eval(tree.right)}
    if isinstance(tree, ast.Constant) and type(tree.value) in (int, float):
        return {Decimal(repr(tree.value))}
    return set().union(*map(_literals, ast.iter_child_nodes(tree)))


def _parameters(tree: ast.Module) -> set[Decimal]:
    """Return the numbers of the lines that bind names to numbers, and call nothing."""
    lines = (line for line in tree.body if isinstance(line, ast.Assign))
    plain = (line for line in lines if not re.search(r"\w\(", ast.unparse(line)))
    return set().union(*map(_literals, plain))


def _read(page: NotebookNode) -> tuple[list[Passage], set[Decimal]]:
    passages, parameters, section = [Passage()], set[Decimal](), 0
    for above, cell in itertools.pairwise([page.cells[0], *page.cells]):
        if cell.cell_type == "markdown":
            section += cell.source.startswith("## ")
            passages += [Passage()] * (above.cell_type == "code")
            passages[-1].text.append((section, cell.id, cell.source))
            continue
        tree, passage = ast.parse(cell.source), passages[-1]
        passage.text.append((section, cell.id, files.figure(cell).get("caption", "")))
        if not files.figure(cell):  # a drawing's numbers are its layout
            passage.literals |= _literals(tree)
        if not files.is_folded(cell):
            parameters |= _parameters(tree)
        for output in cell.outputs:
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            passage.shown |= _values(_TYPED.sub("", text))
    return passages, parameters


def untied(page: NotebookNode) -> list[tuple[str, str]]:
    """Return the numbers that no cell of a page bears out, each after its cell's id."""
    passages, parameters = _read(page)
    given = defaultdict[int, set[Decimal]](set)
    for section, _, text in (each for passage in passages for each in passage.text):
        given[section] |= _values(" ".join(_GIVEN.findall(text)).replace(", ", " "))
    missing = []
    for index, passage in enumerate(passages):
        beside = passages[max(index - 1, 0) : index + 1]
        for section, cell, text in passage.text:
            for number in quoted(text):
                scope = beside if number.is_short else passages
                exact = set(given[section])
                # A decimal in plain words is a result, which a literal cannot bear out.
                if number.is_setting or "." not in number.text:
                    exact = exact.union(parameters, *(each.literals for each in scope))
                shown = set().union(*(each.shown for each in scope))
                if exact.isdisjoint(number.values) and not number.is_among(shown):
                    missing.append((cell, number.text))
    return missing


def untied_results(readme: str, introduction: NotebookNode) -> list[tuple[str, str]]:
    """The README's results may quote only what the introduction's cells show."""
    results = re.search(r"^## Results\n(.*?)^## ", readme, re.MULTILINE | re.DOTALL)[1]
    passages, parameters = _read(introduction)
    shown = parameters.union(*(passage.shown for passage in passages))
    return [("Results", n.text) for n in quoted(results) if not n.is_among(shown)]


def main(paths: list[Path]) -> int:
    missing = {path.name: untied(files.as_stored(path)) for path in paths}
    if (introduction := files.BOOK / "intro.md") in paths:
        readme = (files.ROOT / "README.md").read_text("utf-8")
        missing["README.md"] = untied_results(readme, files.as_stored(introduction))
    for name, numbers in missing.items():
        for where, number in numbers:
            print(f"{name}, {where}: no cell gives {number}")
    return int(any(missing.values()))


if __name__ == "__main__":
    sys.exit(main(files.named(sys.argv[1:])))
