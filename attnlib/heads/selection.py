"""The four rules by which a query chooses the keys that it reads."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, as_array, count
from attnlib.attention import softmax_in_place

METHODS = ("uniform", "weighted", "top", "window")


class Selection:
    """Rows of `scores`, shaped (..., queries, keys), from which to choose keys.

    `allowed` and `kept` broadcast to them, and `positions` places each query among
    the keys. A rule chooses n keys from the pool: those allowed and not kept.
    For scores (..., heads, queries, keys), n may be an array (heads, 1, 1).
    """

    def __init__(
        self, scores: Array, allowed: Array, kept: Array, positions: Array
    ) -> None:
        self.scores, self.positions = scores, positions
        self.kept = allowed & kept
        self.pool = np.broadcast_to(allowed & ~kept, scores.shape)
        self.sizes = self.pool.sum(axis=-1, keepdims=True)
        self.weights = softmax_in_place(scores.copy(), allowed)

    def draw(self, method: str, n: Any, random: np.random.Generator) -> Array:
        """Return the weights, summing to 1, that one use of the rule gives."""
        weights = self.reweight(method, n, self.choose(method, n, random))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def choose(self, method: str, n: Any, random: np.random.Generator) -> Array:
        """Return which keys of the pool are read."""
        if method == "weighted":  # with chance min(1, weight / threshold)
            lots = random.random(self.pool.shape)
            return np.asarray(self.pool & (lots * self.threshold(n) <= self.weights))
        if method == "uniform":
            order, ranked = self._ranked(random.random(self.pool.shape))
        else:
            order, ranked = self._top if method == "top" else self._window
        last = ranked.shape[-1] - 1
        cut, following = (
            np.take_along_axis(
                ranked, np.full_like(self.sizes, np.minimum(i, last)), -1
            )
            for i in (n - 1, n)
        )
        chosen = self.pool & (order <= cut)
        # Ties go to the earlier keys.
        if ((following == cut) & (n < self.sizes)).any():
            excess = chosen.sum(axis=-1, keepdims=True) - n
            tied = order == cut
            later = np.cumsum(tied[..., ::-1], axis=-1, dtype=np.int32)[..., ::-1]
            chosen &= ~tied | (later > excess)
        return np.asarray(chosen)

    def reweight(self, method: str, n: Any, chosen: Array) -> Array:
        """Return weights, not yet normalised, for the `chosen` keys and the kept."""
        used, weights = chosen | self.kept, self.weights
        if method == "weighted":
            weights = np.maximum(weights, chosen * self.threshold(n)) * used
            empty = ~weights.any(axis=-1)  # such a query reads its heaviest key
            weights[(*np.nonzero(empty), self.weights[empty].argmax(axis=-1))] = 1
            return np.asarray(weights)
        # Under "uniform", a chosen key stands for sizes / n keys, a kept one for one.
        factor = np.maximum(self.sizes / n, 1) if method == "uniform" else 1
        weights = weights * used
        if method == "uniform":
            np.multiply(weights, factor, out=weights, where=self.pool)
        faint = weights.sum(axis=-1) < 1e-30  # these weights may have underflowed
        if faint.any():
            scores = self.scores + chosen * np.log(factor)
            weights[faint] = softmax_in_place(scores[faint], used[faint])
        return np.asarray(weights)

    def threshold(self, n: Any) -> Array:
        """Return the θ at which min(1, weight / θ) sums to n over each pool."""
        tails = self._tails[..., : np.max(n)]
        left = (n - np.arange(tails.shape[-1])).astype(tails.dtype)
        ratios = tails / np.maximum(left, 1)
        return np.asarray(ratios.min(-1, keepdims=True, where=left > 0, initial=np.inf))

    @cached_property
    def _tails(self) -> Array:
        """The weight of each pool without its 0, 1, 2, ... heaviest keys."""
        return np.cumsum(np.sort(self.weights * self.pool), axis=-1)[..., ::-1]

    @cached_property
    def _top(self) -> tuple[Array, Array]:
        return self._ranked(-self.scores)

    @cached_property
    def _window(self) -> tuple[Array, Array]:
        offsets = np.arange(self.pool.shape[-1]) - self.positions[:, None]
        return self._ranked(abs(offsets + 0.25))  # of two as near, the earlier

    def _ranked(self, order: Array) -> tuple[Array, Array]:
        """Return `order`, least for the keys wanted most, and its sorted rows."""
        order = np.where(self.pool, order, np.inf)
        return order, np.sort(order)


def one_method(method: Any, name: str = "method") -> str:
    """Return `method`, which must name a rule."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"{name} must be one of {METHODS}; got {method!r}")
    return method


def token_positions(
    name: str, value: ArrayLike | slice, n_tokens: int, limit: int | None = None
) -> Array:
    """Return a mask of the tokens that a slice or a list of positions names.

    Positions beyond the tokens are an error, unless they are within `limit`.
    """
    named, limit = np.zeros(n_tokens, bool), limit or n_tokens
    try:
        if isinstance(value, slice):
            named[value] = True
            return named
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} is not a valid slice: {error}") from None
    listed = as_array(name, value).ravel()
    if listed.size and listed.dtype.kind not in "iu":
        raise TypeError(f"{name} must list token positions as integers; got {value!r}")
    places = [count(name, place, -limit, limit - 1) for place in listed]
    named[[place for place in places if -n_tokens <= place < n_tokens]] = True
    return named
