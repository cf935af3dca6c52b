"""The output error when queries read n keys: by formula, and by simulation."""

import bisect
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, require_memory
from attnlib.attention import softmax_in_place
from attnlib.heads._progress import progress
from attnlib.heads.head import Head, allowed_scores
from attnlib.heads.masks import allowed_by
from attnlib.heads.selection import Selection, token_positions

ENOUGH_KEYS = 30  # with more effective keys, the delta method errs by about 5%
SLACK = 1.1  # on a simulated error: those 5%, and as much for noise
_UNSTEADY_SLACK = 1.03  # a noisy error leaves most of that to the later simulation
_CLOSE, _AIM = 0.93, 0.965  # a search stops this near the target, and aims halfway
_NOISE = 0.04  # the standard error of a measured square, as a share of its bound
# A measurement takes rounds of about 512 errors, or of 2²⁰ scores if that is less.
_ROUNDS, _ROUND_ERRORS, _ROUND_SCORES = 12, 512, 2**20
_LATEST = 64  # queries that stand for a causal head
_MOST_KEYS = 2**53  # a float counts no further


class Queries(Selection):
    """Some queries of a head, with its values in the unit of the error."""

    def __init__(
        self,
        head: Head,
        queries: ArrayLike | slice | None,
        keep: ArrayLike | slice,
        relative_to: str,
    ) -> None:
        if not isinstance(relative_to, str) or relative_to not in ("values", "output"):
            raise ValueError(
                f'relative_to must be "values" or "output"; got {relative_to!r}'
            )
        n, self.relative_to = len(head.q), relative_to
        chosen = queries
        if chosen is None:  # early causal queries are exact, and would dilute the mean
            chosen = slice(-_LATEST if _sees_no_later_key(head) else 0, None)
        rows = np.flatnonzero(token_positions("queries", chosen, n))
        if not len(rows):
            raise ValueError(f"queries names none of the {n} tokens; got {queries!r}")
        kept = token_positions("keep", keep, n)
        if head.v is None:
            raise ValueError("head has no values: pass v when you make the Head")
        require_memory("the workspace for these queries", (10, len(rows), n))
        scores, self.allowed = allowed_scores(head, rows)
        super().__init__(scores, self.allowed, kept, rows)
        seen = self.allowed.any(axis=0)
        v = head.v[seen].astype(np.float64)
        if relative_to == "values" and (v == v[0]).all():
            raise ValueError("the values that the queries of head see are all equal")
        v /= np.abs(v).max() or 1  # so that no square overflows
        mean = v.mean(axis=0)
        self.values = np.zeros(head.v.shape)
        self.values[seen] = v = v - mean
        self.outputs = self.weights @ self.values
        reference = v if relative_to == "values" else self.outputs + mean
        unit = np.linalg.norm(reference) / math.sqrt(len(reference))
        if relative_to == "output" and unit < 1e-12:
            raise ValueError('head has an output of 0: pass relative_to="values"')
        self.values /= unit
        self.outputs /= unit

    @cached_property
    def distances(self) -> Array:
        """|v - T|² for each query and key."""
        squares = -2 * self.outputs @ self.values.T
        squares += np.sum(self.values**2, axis=1)
        squares += np.sum(self.outputs**2, axis=1, keepdims=True)
        return np.asarray(np.maximum(squares, 0, out=squares))

    def squared_errors(self, weights: Array) -> Array:
        """Return the squared error of each query with these unnormalised weights."""
        outputs = weights @ self.values / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.sum((outputs - self.outputs) ** 2, axis=1))


class Rule:
    """The error of "top" or "window", which draw nothing, so the formula is exact."""

    replace = False

    def __init__(self, queries: Queries, method: str) -> None:
        self.queries, self.method = queries, method
        self.sizes = queries.sizes[:, 0]
        self.enough = max(int(self.sizes.max()), 1)  # so many keys are exact

    def predict(self, n: int) -> float:
        return 0 if n >= self.enough else self.simulate(n, 1, np.random.default_rng())

    def effective_keys(self, n: int) -> float:
        return math.inf

    def simulate(self, n: int, draws: int, random: np.random.Generator) -> float:
        return math.sqrt(self._draw(n, random)[0].mean())

    def formula_keys(self, target: float) -> int:
        return _least(lambda n: self.predict(n) <= target, self.enough)

    def budgets(self, target: float, random: np.random.Generator) -> tuple[int, int]:
        """Return the formula's budget, and the one that meets the target."""
        target = min(target, 1e100)  # so that its square is finite
        n = self.formula_keys(target)
        return n, self._search(n, target, random)

    def _search(self, n: int, target: float, random: np.random.Generator) -> int:
        return n

    def _draw(self, n: int, random: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return each query's squared error, its chosen keys and their weights."""
        chosen = self.queries.choose(self.method, n, random)
        weights = self.queries.reweight(self.method, n, chosen)
        return self.queries.squared_errors(weights), chosen, weights


class _Sampling(Rule):
    """A random rule, whose formula is the delta method's and may be far off."""

    def simulate(self, n: int, draws: int, random: np.random.Generator) -> float:
        rounds = progress(range(draws), "subsamples")
        return math.sqrt(sum(self._draw(n, random)[0].mean() for _ in rounds) / draws)

    def _search(self, n: int, target: float, random: np.random.Generator) -> int:
        """Return n if it errs by little more than the target, or more that suffice."""
        steady = self.method == "uniform" and self.effective_keys(n) > ENOUGH_KEYS
        slack = SLACK if steady else _UNSTEADY_SLACK
        error = self._measure(n, slack * target, random)
        if error <= slack * target:
            return n
        too_few, enough = n, _MOST_KEYS if self.replace else self.enough
        while enough > too_few + 1 and not _CLOSE * target <= error <= target:
            n = self._rescaled(n, _AIM * target / max(error, 1e-300), enough)
            if not too_few < n < enough:
                n = (too_few + enough) // 2
            error = self._measure(n, target, random)
            too_few, enough = (too_few, n) if error <= target else (n, enough)
        return enough

    def _rescaled(self, n: int, factor: float, most: int) -> int:
        """Guess how many keys multiply the error at n by `factor`."""
        goal = factor * self._trend(n)
        return _least(lambda n: self._trend(n) <= goal, most)

    def _measure(self, n: int, bound: float, random: np.random.Generator) -> float:
        """Simulate until the error is precise, or 3 standard errors from `bound`.

        Twice the noise that is left over is added, so that doubt costs keys.
        """
        rows, keys = self.queries.pool.shape
        batch = max(2, min(_ROUND_ERRORS, _ROUND_SCORES // keys) // rows)
        samples: list[Array] = []
        for _ in range(_ROUNDS):
            samples += [self._steadied(n, random) for _ in range(batch)]
            square = max(float(np.mean(samples)), 0)
            variance = np.var(samples, axis=0, ddof=1).mean() / (rows * len(samples))
            doubt = max(math.sqrt(variance) - _NOISE * bound**2, 0)
            if doubt == 0 or 3 * math.sqrt(variance) < abs(square - bound**2):
                break
        return math.sqrt(square + 2 * doubt)

    def _trend(self, n: int) -> float:
        return self.predict(n)

    def _steadied(self, n: int, random: np.random.Generator) -> Array:
        """Return squared errors, less a control variate of mean 0."""
        raise NotImplementedError


class Weighted(_Sampling):
    def __init__(self, queries: Queries, method: str) -> None:
        super().__init__(queries, method)
        self.spreads = queries.weights * queries.pool * queries.distances

    def predict(self, n: int) -> float:
        return math.sqrt(np.vdot(self.spreads, self._shortfall(n)) / len(self.sizes))

    def effective_keys(self, n: int) -> float:
        variance = np.vdot(self.queries.weights * self.queries.pool, self._shortfall(n))
        return float(np.sum(self.sizes > n) / variance) if variance else math.inf

    def _shortfall(self, n: int) -> Array:
        """Return (θ - A)₊, or 0 for a query that reads its whole pool."""
        queries = self.queries
        shortfall = queries.threshold(n) * (queries.sizes > n) - queries.weights
        return np.asarray(np.maximum(shortfall, 0, out=shortfall))

    def _steadied(self, n: int, random: np.random.Generator) -> Array:
        # Z² times the squared error has the formula as its exact mean.
        errors, chosen, weights = self._draw(n, random)
        z = weights.sum(axis=1) * (chosen | self.queries.kept).any(axis=1)
        return np.asarray(errors * (1 - z**2) + self.predict(n) ** 2)


class Uniform(_Sampling):
    def __init__(self, queries: Queries, replace: bool) -> None:
        super().__init__(queries, "uniform")
        self.replace = replace
        weights = queries.weights * queries.pool
        squares = weights**2
        self.squared_weight = squares.sum(axis=1)
        # The sums over a pool of y = A (v - T) and of |y|², without forming any y.
        total = weights @ queries.values
        total -= weights.sum(axis=1, keepdims=True) * queries.outputs
        total_square = np.einsum("ij,ij->i", squares, queries.distances)
        self.variances = np.maximum(
            self.sizes * total_square - np.sum(total**2, axis=1), 0
        )

    def predict(self, n: int) -> float:
        correction = np.maximum(self.sizes - n, 0) / np.maximum(self.sizes - 1, 1)
        return math.sqrt(np.mean(self.variances * (self.replace or correction)) / n)

    def effective_keys(self, n: int) -> float:
        """Return n ESS / N: the inverse variance of the sampled denominator."""
        inexact = self.sizes > (1 if self.replace else n)
        if not inexact.any():
            return math.inf
        # Not the median: a few sharp queries can make most of the error.
        variance = float(np.mean((self.sizes * self.squared_weight)[inexact]))
        return n / variance if variance else math.inf

    def formula_keys(self, target: float) -> int:
        # No error falls more slowly than 1 / sqrt(n), which bounds the search.
        most = math.ceil(min((self.predict(1) / target) ** 2, _MOST_KEYS)) + 1
        return _least(lambda n: self.predict(n) <= target, most)

    def _draw(self, n: int, random: np.random.Generator) -> tuple[Array, Array, Array]:
        if not self.replace:
            return super()._draw(n, random)
        queries, sizes = self.queries, np.maximum(self.queries.sizes, 1)
        times = queries.pool * random.multinomial(n, queries.pool / sizes)
        scores = queries.scores + np.log(np.where(times, times * (sizes / n), 1))
        weights = softmax_in_place(scores, (times > 0) | queries.kept)
        return queries.squared_errors(weights), times > 0, weights

    def _missed(self, n: int) -> Array:
        """Return the chance that each query misses a given key of its pool."""
        sizes = np.maximum(self.sizes, 1)
        chance = (1 - 1 / sizes) ** n if self.replace else 1 - n / sizes
        return np.asarray(np.maximum(chance, 0))

    def _trend(self, n: int) -> float:
        return math.sqrt((self.replace or self._missed(n).mean()) / n)

    def _steadied(self, n: int, random: np.random.Generator) -> Array:
        # A sharp query errs rarely and much: when it misses a heavy key.
        errors, chosen, _ = self._draw(n, random)
        total = self._costs.sum(axis=1)
        missed = total - np.einsum("ij,ij->i", self._costs, chosen)
        return np.asarray(errors - missed + self._missed(n) * total)

    @cached_property
    def _costs(self) -> Array:
        """The squared error from missing each key of the pool, and no other."""
        queries, weights = self.queries, self.queries.weights
        costs = (weights / np.maximum(1 - weights, 0.5)) ** 2 * queries.distances
        # For the heaviest key, 1 - A may have lost all its digits.
        heaviest = np.arange(len(weights)), weights.argmax(axis=1)
        others = queries.allowed.copy()
        others[heaviest] = others.sum(axis=1) == 1
        without = softmax_in_place(queries.scores.copy(), others)
        costs[heaviest] = queries.squared_errors(without)
        return np.asarray(costs * queries.pool)


def rule_for(queries: Queries, method: str, replace: bool = False) -> Rule:
    """Return the error of these queries under the rule that `method` names."""
    if method == "uniform":
        return Uniform(queries, replace)
    return (Weighted if method == "weighted" else Rule)(queries, method)


def _sees_no_later_key(head: Head) -> bool:
    if head.causal or head.mask is None:
        return head.causal
    square = head.mask.shape == (len(head.q), len(head.q))
    return square and not np.triu(allowed_by(head.mask), 1).any()


def _least(suffices: Callable[[int], bool], most: int) -> int:
    """Return the n up to `most` that suffices where n - 1 does not."""
    return 1 + bisect.bisect_left(range(1, most), True, key=suffices)
