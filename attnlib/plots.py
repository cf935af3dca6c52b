"""The style of the book's figures, and the figures that recur.

Theory is drawn as a line, simulation as points or bars. The colours are those of
Okabe and Ito, which readers with any common colour deficiency can tell apart.
"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from attnlib._validation import count, real_array
from attnlib.spectrum.bulk import BulkLaw

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["head_map", "label", "log_ticks", "panels", "spectrum", "use_style"]

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]


def use_style() -> None:
    """Switch Matplotlib to the book's style; ``"C0"`` to ``"C5"`` are its colours."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=_COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": "medium",
            "figure.constrained_layout.use": True,
            "figure.dpi": 130,
            "figure.facecolor": "white",  # a light card, also on a dark page
            "figure.figsize": (6.4, 3.3),
            "font.size": 10,
            "image.cmap": "cividis",
            "legend.fontsize": 9,
            "legend.frameon": False,
            "lines.linewidth": 1.6,
            "lines.markersize": 4.5,
        }
    )


def panels(*settings: dict[str, Any], **shared: Any) -> Any:
    """Start a figure with one panel for each dictionary of axis settings.

    The settings are those of `matplotlib.axes.Axes.set`, and `shared` applies to
    every panel. Without dictionaries the result is one Axes; otherwise a list.
    """
    columns = max(len(settings), 1)
    size = (6.4, 3.3) if columns == 1 else (7.2, 3.1 if columns == 2 else 2.7)
    axes = list(plt.subplots(1, columns, figsize=size, squeeze=False)[1][0])
    for ax, own in zip(axes, settings or [{}], strict=True):
        ax.set(**{**shared, **own})
    return axes if settings else axes[0]


def label(
    text: str,
    x: float,
    y: float,
    color: str = "black",
    *,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Name a curve where it lies, at the data point (x, y), and return the Axes."""
    ax = ax or plt.gca()
    ax.text(x, y, text, color=color, **{"fontsize": 9, "va": "center", **style})
    return ax


def log_ticks(
    x: ArrayLike | None = None, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Mark logarithmic axes with plain numbers at `x` and `y`, and return the Axes."""
    ax = ax or plt.gca()
    for name, axis, ticks in (("x", ax.xaxis, x), ("y", ax.yaxis, y)):
        if ticks is not None:
            ticks = real_array(name, ticks).ravel()
            axis.set_ticks(ticks, labels=[f"{tick:,g}" for tick in ticks])
            axis.set_ticks([], minor=True)
    return ax


def spectrum(
    values: ArrayLike,
    law: BulkLaw | None = None,
    *,
    bins: int = 60,
    ax: Axes | None = None,
) -> Axes:
    r"""Draw a histogram of values :math:`\ell s_k^2` under a limiting density.

    Parameters
    ----------
    values : array_like
        Scaled squared singular values, without the Perron value.
    law : BulkLaw, optional
        Its density is drawn as a line and its edge as a dashed one.
    bins : int, optional
        The number of bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw; the current Axes by default. It is returned.
    """
    values = real_array("values", values).ravel()
    if values.size == 0:
        raise ValueError("values is empty, so there is nothing to draw")
    if not isinstance(law, BulkLaw | None):
        raise TypeError(f"law must be a BulkLaw or None; got {type(law).__name__}")
    ax = ax or plt.gca()
    right = max(values.max(), law.edge if law else 0) or 1
    edges = np.linspace(min(values.min(), 0), right, count("bins", bins) + 1)
    ax.hist(values, edges.tolist(), density=True, color="C5", alpha=0.8)
    if law is not None:
        x = law.edge * np.linspace(0, 1, 1500)[1:] ** 2
        ax.plot(x, law.pdf(x), color="black")
        ax.axvline(law.edge, color="black", linestyle="--", linewidth=1)
        # The density is unbounded at 0, so the view is cut where the bulk is.
        ax.set_ylim(0, 3 / law.edge)
    ax.set(xlabel=r"$\ell\,s_k^2$", ylabel="density")
    return ax


def head_map(table: pd.DataFrame, column: str, *, ax: Axes | None = None) -> Axes:
    """Draw one column of a table of heads as a map of layers by heads.

    Missing values, and heads that the table lacks, are hatched. If the column
    ``name`` shows several towers, each row is labelled with its name.

    Parameters
    ----------
    table : pandas.DataFrame
        From :func:`attnlib.survey` or :func:`attnlib.compare_budgets`, or any table
        with the columns ``layer`` and ``index`` and at most one row for each head.
    column : str
        The column to show. Numbers get a colour scale. Booleans and text get a
        colour for each value; of more than six values, the rarer ones share one.
    ax : matplotlib.axes.Axes, optional
        Where to draw; the current Axes by default. It is returned.
    """
    layers, indices, modules = _head_positions(table, column)
    values = table[column].infer_objects()
    names: list[str] = []
    style: dict[str, Any] = {}
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float, na_value=np.nan)
    else:
        numbers, names = _categories(values)
        colours = ListedColormap(_COLOURS[: len(names)])
        style = {"cmap": colours, "vmin": -0.5, "vmax": len(names) - 0.5}
    grid = np.full((layers.max() + 1, indices.max() + 1), np.nan)
    grid[layers, indices] = numbers
    ax = ax or plt.gca()
    ax.patch.set(hatch="////", edgecolor="0.7")  # shows through the missing cells
    image = ax.imshow(
        grid, origin="lower", aspect="auto", interpolation="none", **style
    )
    bar = ax.figure.colorbar(image, ax=ax, label=column)
    if names:
        bar.set_ticks(range(len(names)), labels=names)
    if max(map(len, names), default=0) > 24:
        bar.ax.tick_params(labelsize=6)  # a reason runs to several lines
    ax.set(xlabel="head", ylabel="layer")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if modules:
        ax.set_yticks(range(len(modules)), modules, size=6, parse_math=False)
    return ax


def _head_positions(table: pd.DataFrame, column: str) -> tuple[Any, Any, list[str]]:
    """Return the row and column of each head, and the rows' names if they need any."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"table must be a DataFrame; got {type(table).__name__}")
    for name in ("layer", "index", column):
        if name not in table.columns:
            raise ValueError(
                f"table has no column {name!r}, only {list(table.columns)}"
            )
    places = table[["layer", "index"]]
    if places.empty or places.isna().to_numpy().any():
        raise ValueError("table must have rows, each with a layer and an index")
    layers, indices = (
        np.array([count(f"the {name} in table", value, 0) for value in places[name]])
        for name in ("layer", "index")
    )
    modules = []
    if "name" in table.columns and _several_towers(table):
        names = table["name"].fillna("unnamed").astype(str)
        towers = pd.factorize(names.str.replace(r"\.\d+", "", regex=True))[0]
        keys = list(zip(towers, layers, names, strict=True))
        rows = sorted(set(keys))
        layers, modules = np.array([*map(rows.index, keys)]), [row[2] for row in rows]
    if len(set(zip(layers, indices, strict=True))) < len(table):
        raise ValueError("table has several rows for one head: select one model first")
    return layers, indices, modules


def _several_towers(table: pd.DataFrame) -> bool:
    """Whether the paths of the modules differ in more than the number of a layer."""
    paths = table["name"].fillna("").astype(str).str.split(".", expand=True).fillna("")
    varying = paths.loc[:, paths.nunique() > 1]
    return varying.shape[1] > 1 or not all(map(str.isdigit, varying.to_numpy().flat))


def _categories(values: pd.Series[Any]) -> tuple[Any, list[str]]:
    """Return a code for each value, NaN for a missing one, and the codes' names."""
    kinds = values.value_counts().index.tolist()
    if all(isinstance(kind, bool | np.bool_) for kind in kinds):
        kinds = [False, True]  # each keeps its colour when the other is absent
    names = [textwrap.fill(str(kind), 64) or "(empty)" for kind in kinds]
    if len(kinds) > len(_COLOURS):
        names = [*names[: len(_COLOURS) - 1], "other"]
    codes = {kind: min(code, len(names) - 1) for code, kind in enumerate(kinds)}
    return [codes.get(value, np.nan) for value in values], names
