"""The explorer of chapter 18."""

from __future__ import annotations  # or help() would spell ArrayLike out

import base64
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from attnlib._validation import Array
from attnlib.explorers._explorer import Explorer
from attnlib.explorers._parameters import Choice, Number, Seed
from attnlib.explorers._random import uniforms
from attnlib.explorers._real_heads import relative_scores, rounded, word_list
from attnlib.heads.head import Head, one_head
from attnlib.heads.selection import Selection, token_positions

_LARGEST, _MOST_QUERIES = (1024, 256), 8
_COLOURS = {"uniform": "C1", "window": "C3", "top": "C2", "weighted": "C0"}


class KeysExplorer(Explorer):
    """The keys that four rules choose for one query, and the error that each makes.

    The rules are the methods of :func:`attnlib.token_budget`, and errors are relative
    to the spread of the values that the query sees. See :doc:`/book/18-choosing-keys`.

    Parameters
    ----------
    head : Head
        With values: at most 1,024 of them, of dimension at most 256. They go into the
        page, which takes 44 kB for 256 values of dimension 64.
    words : sequence of str, optional
        The text of each token.
    queries : slice or array_like of int, optional
        The positions of at most 8 queries to choose from. The default is four, spread
        over the second half of the context.
    query : int, optional
        The position that is shown; the last of `queries` by default.
    n : int, optional
        The budget, at most the number of tokens; 16 by default.
    seed : int, default 0
        Selects the two random samples, from 0 to ``2**32 - 1``.
    """

    _kind = "keys"
    _hint = (
        "Each rule reads about n keys, the coloured ones. Resample, and see how often "
        "the uniform sample misses the tall bars; then raise n until it catches up."
    )
    _alt = (
        "The weights of one query, four times over, with the keys that the uniform, "
        "window, top and weighted rules read, and the error of each."
    )

    query = Choice(lambda self: self._queries, "query", lambda self: self._captions())
    n = Number(
        16,
        1,
        lambda self: len(self._values),
        "keys read n",
        stops=lambda self: _budgets(len(self._values)),
        whole=True,
    )
    seed = Seed()

    def __init__(
        self,
        head: Head,
        words: Sequence[str] | None = None,
        *,
        queries: ArrayLike | slice | None = None,
        query: int | None = None,
        n: int | None = None,
        **traits: Any,
    ) -> None:
        values = one_head(head).v
        if values is None or np.greater(values.shape, _LARGEST).any():
            got = "none" if values is None else values.shape
            raise ValueError(f"head needs values of shape up to {_LARGEST}; got {got}")
        size = len(values)
        self._words = None if words is None else word_list(words)
        if self._words is not None and len(self._words) != size:
            raise ValueError(f"head has {size} tokens, and words {len(self._words)}")
        if queries is None:
            queries = np.linspace(size // 2, size - 1, 4).astype(int)
        rows = np.flatnonzero(token_positions("queries", queries, size))
        if not 1 <= len(rows) <= _MOST_QUERIES:
            raise ValueError(f"queries must name 1 to {_MOST_QUERIES}; got {len(rows)}")
        self._queries, self._scores = tuple(rows.tolist()), relative_scores(head, rows)

        # Relative errors survive a shift and a scaling, so 16 bits a number will do.
        seen = np.isfinite(self._scores)
        values = np.where(seen.max(axis=0)[:, None], values, values[seen[0]][0])
        values = values - values.mean(axis=0, dtype=float)
        self._values = np.rint(values / (abs(values).max() or 1) * 32767).astype("<i2")
        for row, keys in zip(rows, seen, strict=True):
            if (self._values[keys] == self._values[keys][0]).all():
                raise ValueError(f"queries has {row}, which sees only one value")
        query = self._queries[-1] if query is None else query
        super().__init__(query=query, n=min(16, size) if n is None else n, **traits)

    def _captions(self) -> list[str]:
        words = self._words
        return [f"{i} {words[i][:12]}" if words else str(i) for i in self._queries]

    def _data(self) -> dict[str, Any]:
        return {
            "words": self._words,
            "queries": self._queries,
            "scores": rounded(self._scores),
            "values": base64.b64encode(self._values.tobytes()).decode(),
            "budgets": _budgets(len(self._values)),
        }

    def _read(self, method: str) -> tuple[Array, Array, float]:
        """Return the weights, which keys the rule reads, and its relative error."""
        scores = self._scores[[self._queries.index(self.query)]]
        seen, lots = np.isfinite(scores), uniforms(self.seed, 0, scores.size)[None]
        rules = Selection(scores, seen, np.zeros_like(seen), np.array([self.query]))
        browser: Any = SimpleNamespace(random=lambda shape: lots)
        weights, used = rules.weights[0], rules.draw(method, self.n, browser)[0]
        spread = np.sqrt(self._values[seen[0]].var(axis=0).sum())
        error = np.linalg.norm((used - weights) @ self._values) / spread
        return weights, used > 0, float(error)

    def _draw(self, figure: Figure) -> None:
        axes = figure.subplots(4, sharex=True, sharey=True)
        for ax, (method, colour) in zip(axes, _COLOURS.items(), strict=True):
            weights, read, error = self._read(method)
            keys, heights = np.arange(len(weights)), np.maximum(weights, 2e-5)
            ax.vlines(keys[weights > 0], 1e-5, heights[weights > 0], "0.85", lw=1.2)
            ax.vlines(keys[read], 1e-5, heights[read], colour, lw=1.6)
            ax.set(yscale="log", ylim=(1e-5, 1), yticks=[1e-4, 1e-1])
            note = f"{method}\n{read.sum()} keys\nerror {error:.1%}"
            ax.text(1, 0.5, note, color=colour, va="center", transform=ax.transAxes)
        axes[-1].set(xlabel=f"key $j$, for the query at {self.query}")
        figure.supylabel("weight $A_j$", fontsize="medium")


def _budgets(size: int) -> list[int]:
    """Return the budgets that the slider stops at: 1, 2, 3, 4, 6, 8, 12, ..., size."""
    return sorted({min(first * 2**k, size) for first in (1, 3) for k in range(11)})
