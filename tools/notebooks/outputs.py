"""What a stored notebook keeps of its outputs: text, tables and small pictures."""

import base64
import io
import re
from pathlib import Path

import numpy as np
from nbformat import NotebookNode
from PIL import Image

from tools.notebooks import files

_WIDGET = "application/vnd.jupyter.widget-view+json"
_DRAWING = re.compile(r"<Figure |\w+(Explorer|_workbench)\(")
_STYLER_ID = re.compile(r"\bT_[0-9a-f]{5}(?![0-9a-f])")  # pandas draws it at random


def make_storable(notebook: NotebookNode, before: Path) -> None:
    """Drop what differs between two runs; keep the look-alike pictures of `before`."""
    earlier = files.code_cells(files.stored(before)) if before.exists() else []
    old = {cell.id: pictures(cell) for cell in earlier}
    for cell in files.code_cells(notebook):
        for output in cell.outputs:
            if "data" not in output:
                continue
            data, output.metadata = output.data, {}
            if data.pop(_WIDGET, None):
                data.pop("text/html", None)  # a script, which no viewer would run
            if "text/html" in data:
                data["text/html"] = _STYLER_ID.sub(f"T_{cell.id}", data["text/html"])
            if "image/png" in data and _open(data["image/png"]).mode != "P":
                new = _with_palette(data["image/png"])
                alike = (each for each in old.get(cell.id, []) if _alike(each, new))
                data["image/png"] = next(alike, new)


def pictures(cell: NotebookNode) -> list[str]:
    """Return the PNG outputs of a cell, in base 64."""
    bundles = (output.get("data", {}) for output in cell.outputs)
    return [data["image/png"] for data in bundles if "image/png" in data]


def should_show_picture(cell: NotebookNode) -> bool:
    """Tell whether a cell draws a figure, or shows an explorer or a workbench."""
    texts = (output.get("data", {}).get("text/plain", "") for output in cell.outputs)
    return bool(files.figure(cell)) or any(map(_DRAWING.match, texts))


def _open(png: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(png)))


def _with_palette(png: str) -> str:
    image = _open(png).convert("RGBA")
    card = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    file = io.BytesIO()
    small = card.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def _alike(old: str, new: str) -> bool:
    """Allow for another machine's rounding, which shades a few edges differently."""
    if _open(old).mode != "P" or _open(old).size != _open(new).size:
        return False
    first, second = (np.asarray(_open(png).convert("RGB"), int) for png in (old, new))
    difference = np.abs(first - second)
    return bool(difference.max() <= 64 and (difference > 16).mean() < 0.001)
