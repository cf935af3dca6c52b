"""Attention over scalar tokens, for many queries at once."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, real_array, scalar
from attnlib.attention import softmax_in_place

_UNDERFLOW = 750.0  # a score this far below the best has weight exactly 0
_TERMS = 12  # of the series of exp on [-1/4, 1/4], whose remainder is then 1e-16
_BLOCK_ENTRIES = 2**15  # fits in the cache


def attend_1d(x: ArrayLike, tokens: ArrayLike, tau: float) -> Any:
    r"""Return :math:`T_n(x)=\sum_j Y_je^{\tau xY_j}/\sum_j e^{\tau xY_j}`.

    Nearby tokens are summed through a few Taylor moments, so the cost is about
    that of sorting the tokens, and the result is exact up to rounding for any
    :math:`\tau x`. See :doc:`/book/08-gaussian-tilting`.

    Parameters
    ----------
    x : array_like
        Queries, of any shape.
    tokens : array_like, shape (n,)
        The context.
    tau : float
        The strength of attention, at least 0.

    Returns
    -------
    float or ndarray
        Of the shape of `x`.

    Examples
    --------
    >>> attend_1d([-1e9, 0, 1e9], tokens=[-1, 0, 4], tau=1)
    array([-1.,  1.,  4.])
    """
    x, tau = real_array("x", x), scalar("tau", tau, 0)
    tokens = sorted_tokens(tokens)
    with np.errstate(over="ignore"):
        tilts = np.clip(tau * x.ravel(), -1e307, 1e307)
    return tilted_means(tilts, tokens).reshape(x.shape)[()]


def sorted_tokens(tokens: ArrayLike) -> Array:
    """Validate a context of scalar tokens and return it in ascending order."""
    tokens = real_array("tokens", tokens)
    if tokens.ndim != 1 or tokens.size == 0:
        raise ValueError(
            f"tokens must have shape (n,) with at least one token; got {tokens.shape}"
        )
    tokens = np.sort(tokens)
    if max(-tokens[0], tokens[-1]) > 1e290:
        raise ValueError("tokens must not exceed 1e290 in size, or their sums overflow")
    return tokens


@np.errstate(over="ignore", under="ignore", divide="ignore")
def tilted_means(tilts: Array, tokens: Array) -> Array:
    """Return the mean of the ascending `tokens` under each exponential tilt."""
    means = np.empty(tilts.shape)
    # Group 0 sees every token. A steeper tilt sees only a window at one end, and
    # tilts within a factor of two share it. Either way the bins are few.
    reach = np.log2(np.abs(tilts)) + np.log2((tokens[-1] - tokens[0]) / _UNDERFLOW)
    groups = np.sign(tilts) * np.ceil(np.maximum(reach, 0))
    for group in np.unique(groups):
        members = groups == group
        chosen, seen = tilts[members], tokens
        if group > 0:
            seen = tokens[tokens.searchsorted(tokens[-1] - _UNDERFLOW / chosen.min()) :]
        elif group < 0:
            last = tokens[0] - _UNDERFLOW / chosen.max()
            seen = tokens[: tokens.searchsorted(last, side="right")]
        means[members] = _means_in_window(chosen, seen)
    return np.clip(means, tokens[0], tokens[-1])


def _means_in_window(tilts: Array, tokens: Array) -> Array:
    span = tokens[-1] - tokens[0]
    if span == 0:
        return np.full(tilts.shape, tokens[0])
    n_bins = math.ceil(4 * (np.abs(tilts).max() * span)) or 1
    binned = len(tilts) > _TERMS and len(tokens) > 4 * n_bins
    width = span / n_bins
    centres, moments = _bin(tokens, n_bins, width) if binned else (tokens, None)
    means = np.empty(tilts.shape)
    step = max(1, _BLOCK_ENTRIES // len(centres))
    for start in range(0, len(tilts), step):
        t = tilts[start : start + step, None]
        best = np.where(t > 0, tokens[-1], tokens[0])
        scores = centres - best
        scores *= t
        weights = softmax_in_place(scores)
        if moments is None:
            means[start : start + step] = weights @ centres
            continue
        series = np.ones((len(t), _TERMS))
        series[:, 1:] = np.cumprod(t * width / np.arange(1, _TERMS), axis=1)
        sums = weights @ moments
        firsts = (weights * centres) @ moments[:, :-1] + width * sums[:, 1:]
        mass = (series * sums[:, :-1]).sum(axis=1)
        means[start : start + step] = (series * firsts).sum(axis=1) / mass
    return means


def _bin(tokens: Array, n_bins: int, width: float) -> tuple[Array, Array]:
    """Return the means of the occupied bins, and the moments about them."""
    edges = width * np.arange(n_bins)
    starts = np.unique((tokens - tokens[0]).searchsorted(edges))
    sizes = np.diff(starts, append=len(tokens))
    # Means, because sums about a midpoint far from most of a bin's tokens would cancel.
    centres = np.add.reduceat(tokens, starts) / sizes
    offsets = tokens - np.repeat(centres, sizes)
    offsets /= width
    moments, power = [sizes], np.ones_like(offsets)
    for _ in range(_TERMS):
        power *= offsets
        moments.append(np.add.reduceat(power, starts))
    return centres, np.stack(moments, axis=1) / len(tokens)
