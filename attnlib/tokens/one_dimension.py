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

    Nearby tokens are summed through a few Taylor moments, so the cost is that
    of a few dozen passes over them, and the result is exact up to rounding for any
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
    tokens = scalar_tokens(tokens)
    with np.errstate(over="ignore"):
        tilts = np.clip(tau * x.ravel(), -1e307, 1e307)
    return tilted_means(tilts, tokens).reshape(x.shape)[()]


def scalar_tokens(tokens: ArrayLike) -> Array:
    """Validate a context of scalar tokens."""
    tokens = real_array("tokens", tokens)
    if tokens.ndim != 1 or tokens.size == 0:
        raise ValueError(
            f"tokens must have shape (n,) with at least one token; got {tokens.shape}"
        )
    if max(-tokens.min(), tokens.max()) > 1e290:
        raise ValueError("tokens must not exceed 1e290 in size, or their sums overflow")
    return tokens


@np.errstate(over="ignore", under="ignore", divide="ignore")
def tilted_means(tilts: Array, tokens: Array) -> Array:
    """Return the mean of `tokens` under each exponential tilt."""
    means, low, high = np.empty(tilts.shape), tokens.min(), tokens.max()
    # Group 0 sees every token. A steeper tilt sees only a window at one end, and
    # tilts within a factor of two share it. Either way the bins are few.
    reach = np.log2(np.abs(tilts)) + np.log2((high - low) / _UNDERFLOW)
    groups = np.sign(tilts) * np.ceil(np.maximum(reach, 0))
    windows = dict.fromkeys([-1, 0, 1], tokens)
    for group in sorted(np.unique(groups), key=abs):  # the windows only shrink
        members, side = groups == group, np.sign(group)
        if side:
            depth = np.abs(windows[side] - (high if side > 0 else low))
            windows[side] = windows[side][
                depth <= _UNDERFLOW / min(abs(tilts[members]))
            ]
        means[members] = _means_in_window(tilts[members], windows[side])
    return np.clip(means, low, high)


def _means_in_window(tilts: Array, tokens: Array) -> Array:
    low, high = tokens.min(), tokens.max()
    if low == high:
        return np.full(tilts.shape, low)
    n_bins = math.ceil(4 * (np.abs(tilts).max() * (high - low))) or 1
    binned = len(tilts) > _TERMS and len(tokens) > 4 * n_bins
    width = (high - low) / n_bins
    centres, moments = _bin(tokens, low, width) if binned else (tokens, None)
    means = np.empty(tilts.shape)
    step = max(1, _BLOCK_ENTRIES // len(centres))
    for start in range(0, len(tilts), step):
        t = tilts[start : start + step, None]
        best = np.where(t > 0, high, low)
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


def _bin(tokens: Array, low: float, width: float) -> tuple[Array, Array]:
    """Return the means of the occupied bins, and the moments about them."""
    # A window has at most 8 * _UNDERFLOW bins, and 16-bit keys sort in linear time.
    bins = ((tokens - low) / width).astype(np.uint16)
    tokens, sizes = tokens[bins.argsort(kind="stable")], np.bincount(bins)
    sizes = sizes[sizes > 0]
    starts = np.cumsum(sizes) - sizes
    # Means, because sums about a midpoint far from most of a bin's tokens would cancel.
    centres = np.add.reduceat(tokens, starts) / sizes
    offsets = tokens - np.repeat(centres, sizes)
    offsets /= width
    moments, power = [sizes], np.ones_like(offsets)
    for _ in range(_TERMS):
        power *= offsets
        moments.append(np.add.reduceat(power, starts))
    return centres, np.stack(moments, axis=1) / len(tokens)
