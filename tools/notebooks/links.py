"""Links from a generated page into a chapter, as the site and as Jupyter need them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    path: Path
    cell_id: str
    anchor: str  # on the site, where only headings and code cells have one


Link = Callable[[str, Place], str]


def cell_anchor(cell_id: str) -> str:
    return f"cell-{cell_id}"


def on_site(text: str, place: Place) -> str:
    return f'<a href="{place.path.stem}.html#{place.anchor}">{text}</a>'


def in_jupyter(text: str, place: Place) -> str:
    return f"[{text}](../{place.path.stem}.ipynb#cell-id={place.cell_id})"
