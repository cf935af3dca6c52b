"""Attention over scalar tokens, for many queries at once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, real_array, scalar
from attnlib.attention import softmax_in_place

_UNDERFLOW = 750.0  # a score this far below the best has weight exactly 0
_TERMS = 12  # of the series of exp on [-1/4, 1/4], whose remainder is then 1e-16
_BLOCK_ENTRIES = 2**15  # fits in the cache


class _Bins(NamedTuple):
    """Tokens y, written as ``centre + width * d`` with |d| at most 1."""

    centres: Array  # of the occupied bins
    width: float
    moments: Array  # a row a bin: its sums of d^0 to d^_TERMS, over the tokens' number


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
        The context; no token may exceed 1e290 in size.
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
    means = np.empty(tilts.shape)
    for members, window in _windows(tilts, tokens):
        means[members] = _means_in_window(tilts[members], window)
    return np.clip(means, tokens.min(), tokens.max())


def _windows(tilts: Array, tokens: Array) -> Iterator[tuple[Array, Array]]:
    """Yield groups of tilts, each with the tokens to which it gives any weight.

    A gentle tilt sees every token. A steep one sees only a window at one end, which
    tilts within a factor of two can share. Either way few bins cover what it sees.
    """
    steepness = np.log2(np.abs(tilts)) + np.log2(np.ptp(tokens) / _UNDERFLOW)
    octaves = np.ceil(np.maximum(steepness, 0))
    if (gentle := octaves == 0).any():
        yield gentle, tokens
    for side, end in (tilts < 0, tokens.min()), (tilts > 0, tokens.max()):
        window = tokens
        for octave in np.unique(octaves[side & ~gentle]):  # each window holds the next
            members = side & (octaves == octave)
            depth = _UNDERFLOW / np.abs(tilts[members]).min()
            window = window[np.abs(window - end) <= depth]
            yield members, window


def _means_in_window(tilts: Array, tokens: Array) -> Array:
    low, high = tokens.min(), tokens.max()
    if low == high:
        return np.full(tilts.shape, low)
    # So many that no tilt changes a score by more than 1/4 across a bin.
    n_bins = math.ceil(4 * (np.abs(tilts).max() * (high - low))) or 1
    bins = None
    if len(tilts) > _TERMS and len(tokens) > 4 * n_bins:  # else bins save nothing
        bins = _bin(tokens, low, (high - low) / n_bins)
    points = tokens if bins is None else bins.centres

    means = np.empty(tilts.shape)
    step = max(1, _BLOCK_ENTRIES // len(points))
    for start in range(0, len(tilts), step):
        t = tilts[start : start + step, None]
        scores = points - np.where(t > 0, high, low)  # so that no score is positive
        scores *= t
        weights = softmax_in_place(scores)
        means[start : start + step] = (
            weights @ tokens if bins is None else _taylor_means(t, weights, bins)
        )
    return means


def _bin(tokens: Array, low: float, width: float) -> _Bins:
    # A window has at most 8 * _UNDERFLOW bins, and 16-bit keys sort in linear time.
    bin_of_token = ((tokens - low) / width).astype(np.uint16)
    tokens = tokens[bin_of_token.argsort(kind="stable")]
    sizes = np.bincount(bin_of_token)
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
    return _Bins(centres, width, np.stack(moments, axis=1) / len(tokens))


def _taylor_means(t: Array, weights: Array, bins: _Bins) -> Array:
    """Return Σ y exp(t y) / Σ exp(t y), given the weights exp(t c) of the centres.

    For a token ``y = c + h d``, exp(t y) is exp(t c) Σ_k d^k (t h)^k / k!.
    """
    c, h, moments = bins
    series = np.ones((len(t), _TERMS))  # (t h)^k / k!
    series[:, 1:] = np.cumprod(t * h / np.arange(1, _TERMS), axis=1)
    powers = weights @ moments  # Σ exp(t c) d^k
    y_powers = (weights * c) @ moments[:, :-1] + h * powers[:, 1:]  # Σ exp(t c) d^k y
    Z = (series * powers[:, :-1]).sum(axis=1)
    return np.asarray((series * y_powers).sum(axis=1) / Z)
