"""The explorer of chapter 7."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from attnlib import plots
from attnlib.explorers._explorer import Explorer
from attnlib.explorers._parameters import Choice, Number
from attnlib.spectrum.finite_size import spike, top_score
from attnlib.spectrum.silverstein import coefficients, edge_root, rational_map

_SIZES, _BETAS = (1e2, 1e16), (0.25, 3.5)
_TINTS = ["#cce3f0", "#f7dfcc", "0.85"]
_LEVELS = (0.05, 0.5, 0.95)
_LABELS = [("edge", 1e12, 0.7), ("outliers", 1e7, 2.5), ("no bulk", 150, 3.3)]


def _edge_and_outlier(n: Any, rho: Any, beta: Any, score: Any) -> tuple[Any, Any]:
    """Return them on a grid, and beyond the largest `rho` that BulkLaw takes."""
    a, b = coefficients(beta)
    w_edge = edge_root(a / b, rho)
    excess = spike(n, beta, score) / b - rho
    w = np.where(excess > 1 / w_edge, 1 / excess, w_edge)
    edge, outlier = (b * rational_map(x, 1 + rho * x, a / b) for x in (w_edge, w))
    return edge, outlier


class VisibilityExplorer(Explorer):
    r"""The edge against the outlier of the largest entry, and the three regimes.

    It also gives the length from which the regime is ``"edge"`` at this `beta`. That
    length, the outlier and the map are heuristic, and an extrapolation where `rho` is
    large. See :doc:`/book/07-when-the-limit-shows`.

    Parameters
    ----------
    beta : float, default 1.5
        Inverse temperature, from 0.25 to 3.5.
    n_tokens : float, default 10000
        The number of tokens :math:`\ell`, from 100 to 1e16.
    rho : float, default 1
        Tokens per head dimension, from 0.125 to 512.
    head_dim : int, default 64
        The dimension :math:`p` of the head, from 16 to 1024.
    fixed : {"rho", "head_dim"}, default "rho"
        The parameter that is used, and keeps its value as the context grows. Setting
        either makes it the fixed one. The control of the other shows what follows
        from :math:`\rho = \ell/p`.
    """

    _kind = "visibility"
    _hint = (
        "Raise ℓ until the outlier sinks back into the edge, then add 0.25 to β "
        "and see how much further you must go. For a real head, type its p."
    )
    _alt = (
        "The predicted second singular value against the number of tokens, and a map "
        "of the regimes edge, outliers and no bulk by number of tokens and β."
    )

    beta = Number(1.5, *_BETAS, "inverse temperature β", step=0.05)
    n_tokens = Number(1e4, *_SIZES, "tokens ℓ", factor=10**0.1)
    rho = Number(1, 0.125, 512, "shape ρ = ℓ/p", factor=2**0.25)
    head_dim = Number(64, 16, 1024, "dimension p", factor=2**0.25, whole=True)
    fixed = Choice(["rho", "head_dim"], "as ℓ grows, keep", lambda _: ["ρ", "p"])

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.fixed = traits.get("fixed", self.fixed)  # whatever the order of keywords

    def _accept(self, name: str) -> None:
        super()._accept(name)
        # An observer would miss a value that equals the old one.
        if name in ("rho", "head_dim"):
            self.fixed = name

    def _draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2, sharex=True)
        if self.fixed == "rho":
            sizes = np.geomspace(max(_SIZES[0], self.rho), _SIZES[1], 113)  # p ≥ 1
            shapes = np.full_like(sizes, self.rho)
        else:
            sizes = np.geomspace(*_SIZES, 113)
            shapes = sizes / self.head_dim

        # The top score is slow to compute, and changes slowly.
        heads = np.column_stack([sizes, sizes / shapes])[::8]
        tops = [[top_score(n, p, u) for n, p in heads] for u in _LEVELS]
        scores = CubicSpline(np.log(sizes[::8]), tops, axis=1)(np.log(sizes))
        edge, outliers = _edge_and_outlier(sizes, shapes, self.beta, scores)
        low, median, high = np.where(sizes > edge, outliers / edge, np.nan)
        left.fill_between(sizes, low, high, color="C1", alpha=0.2, linewidth=0)
        left.loglog(sizes, median, color="C1", label="predicted, with 90% band")
        left.axhline(1, color="C0", label="edge")
        left.axvline(self.n_tokens, color="black", linewidth=1)
        left.set(xlabel=r"tokens $\ell$", ylabel=r"$\ell\,s_2^2/E_+$", xlim=_SIZES)
        left.set_ylim(0.5, 10 * np.nanmax(high))

        betas = np.linspace(*_BETAS, 261)
        edge, outliers = _edge_and_outlier(sizes, shapes, betas[:, None], scores[-1])
        regimes = np.where(sizes > edge, outliers > edge, 2)
        right.contourf(sizes, betas, regimes, [-0.5, 0.5, 1.5, 2.5], colors=_TINTS)
        right.plot(self.n_tokens, self.beta, "o", color="black", clip_on=False)
        right.set(xlabel=r"tokens $\ell$", ylabel=r"$\beta$", ylim=_BETAS)
        for name, n, beta in _LABELS:
            plots.label(name, n, beta, ax=right)
