"""The style of the book's figures, and the figures that recur.

Theory is drawn as a line, simulation as points or bars. The colours are those of
Okabe and Ito, which readers with any common colour deficiency can tell apart.
"""

from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from attnlib._validation import count, real_array
from attnlib.spectrum.bulk import BulkLaw

__all__ = ["label", "panels", "spectrum", "use_style"]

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
