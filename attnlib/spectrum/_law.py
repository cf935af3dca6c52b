"""The methods of `scipy.stats` that the three laws share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import MAX_MOMENT
from attnlib._validation import (
    Array,
    Seed,
    count,
    finite_result,
    generator,
    in_range,
    real_array,
    require_memory,
)


class Law(ABC):
    """A law on the line. Its private methods receive checked arrays of any shape."""

    @abstractmethod
    def support(self) -> tuple[float, float]: ...
    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...
    @abstractmethod
    def _moment(self, k: int) -> float: ...

    @abstractmethod
    def _tail(self, x: Array, upper: bool) -> Array:
        """Return the mass above x if `upper`, and else the mass up to x."""

    @abstractmethod
    def _quantile(self, mass: Array, upper: bool) -> Array:
        """Return the least x at which that tail has this mass."""

    def pdf(self, x: ArrayLike) -> Any:
        """Return the density."""
        return self._pdf(real_array("x", x, allow_inf=True))[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """Return the logarithm of the density; ``-inf`` off the support."""
        with np.errstate(divide="ignore", over="ignore"):
            return self._logpdf(real_array("x", x, allow_inf=True))[()]

    def _logpdf(self, x: Array) -> Array:
        return np.asarray(np.log(self._pdf(x)))

    def cdf(self, x: ArrayLike) -> Any:
        """Return the distribution function."""
        return self._tail(real_array("x", x, allow_inf=True), upper=False)[()]

    def sf(self, x: ArrayLike) -> Any:
        """Return ``1 - cdf(x)``, without the subtraction that would lose the tail."""
        return self._tail(real_array("x", x, allow_inf=True), upper=True)[()]

    def ppf(self, probability: ArrayLike) -> Any:
        """Return the least x at which ``cdf(x)`` reaches `probability`."""
        mass = in_range("probability", probability, 0, 1)
        return self._quantile(mass, upper=False)[()]

    def isf(self, probability: ArrayLike) -> Any:
        """Return the least x at which ``sf(x)`` falls to `probability`."""
        mass = in_range("probability", probability, 0, 1)
        return self._quantile(mass, upper=True)[()]

    def rvs(
        self,
        size: int | Sequence[int] | None = None,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Any:
        """Draw one value, or an array of shape `size`.

        `rng` is a seed or a Generator, and `random_state` is SciPy's name for it.
        """
        if rng is not None and random_state is not None:
            raise TypeError("rng and random_state are one argument; pass only one")
        sizes = np.atleast_1d([] if size is None else size)
        shape = tuple(count("size", length, 0) for length in sizes)
        require_memory("the workspace for this size", (24, *shape))
        random = generator(random_state if rng is None else rng)
        return self.ppf(random.uniform(1e-12, 1, shape))  # within every ppf's range

    def moment(self, order: int) -> float:
        """Return the mean of ``x**order``, for an order from 0 to 100."""
        k = count("order", order, 0, MAX_MOMENT)
        with np.errstate(over="ignore"):
            value = np.asarray(self._moment(k))
        return float(finite_result(f"the moment of order {k}", value))

    def mean(self) -> float:
        """Return the mean."""
        return self.moment(1)

    def var(self) -> float:
        """Return the variance."""
        return self.moment(2) - self.mean() ** 2

    def std(self) -> float:
        """Return the standard deviation."""
        return math.sqrt(self.var())

    def median(self) -> float:
        """Return the median."""
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """Return the ends of the interval with this mass, and equal tails."""
        tail = (1 - in_range("confidence", confidence, 0, 1)) / 2
        return self.ppf(tail), self.isf(tail)
