"""The order of the book's pages, their titles and their numbers."""

import re
from pathlib import Path

import yaml
from nbformat import NotebookNode

from tools.notebooks import files

Book = dict[Path, NotebookNode]
# Each with its short title and its prefix.
_UNNUMBERED = {
    "intro": ("intro", ""),
    "00-what-attention-does": ("opening", "0."),
    "00b-what-random-matrices-do": ("primer", "R."),
    "21-what-is-known": ("closing", "C."),
}


def parts() -> list[tuple[str, list[str]]]:
    """Return the parts of _toc.yml, each with its caption and its pages' names."""
    toc = yaml.safe_load((files.ROOT / "_toc.yml").read_text(encoding="utf-8"))
    return [("", [Path(toc["root"]).name])] + [
        (part.get("caption") or "", [Path(c["file"]).name for c in part["chapters"]])
        for part in toc["parts"]
    ]


def paths() -> list[Path]:
    """Return the files of the pages, in the order of _toc.yml."""
    return [files.BOOK / f"{name}.md" for _, names in parts() for name in names]


def chapter(name: str) -> int | None:
    """Return the number in a page's name, which is its place among the chapters."""
    return int(name[:2]) if name[:2].isdigit() else None


def number(name: str) -> int | None:
    """Return the number that a page shows; some chapters show none."""
    return None if name in _UNNUMBERED else chapter(name)


def prefix(name: str) -> str:
    """Return what stands before the count of a page's figures, equations and so on."""
    if name in _UNNUMBERED:
        return _UNNUMBERED[name][1]
    if chapter(name) is not None:
        return f"{chapter(name)}."
    return "A." if files.has_code(files.BOOK / f"{name}.md") else ""


def title(path: Path) -> str:
    """Return a page's title, after its number if it shows one."""
    if path.stem == "intro":
        return "Introduction"
    heading = re.search(r"^# (.+)", path.read_text("utf-8"), re.MULTILINE)[1]
    return f"{number(path.stem)}. {heading}" if number(path.stem) else heading


def short_title(path: Path) -> str:
    if path.stem in _UNNUMBERED:
        return _UNNUMBERED[path.stem][0]
    return f"ch. {number(path.stem)}" if number(path.stem) else "appendix"
