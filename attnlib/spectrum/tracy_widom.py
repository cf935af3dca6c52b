"""The Tracy–Widom law of the real case, by Bornemann's method."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from attnlib._validation import Array, in_range, real_array

# To the left the distribution function is below 1e-16, where the determinant is
# rounding error. To the right the tail is below the smallest float.
_LEFT, _RIGHT = -9.0, 110.0
_NODES = 40


class TracyWidom:
    r"""The Tracy–Widom law for real matrices; use the instance ``tracy_widom``.

    Its distribution function at :math:`s` is the Fredholm determinant of the kernel
    :math:`\operatorname{Ai}(s+x+y)` on :math:`(0,\infty)`, evaluated to an absolute
    error below 1e-10. It is taken as 0 below :math:`s=-9`. See
    :doc:`/book/07-when-the-limit-shows`.

    Examples
    --------
    >>> print(f"{tracy_widom.cdf(0):.10f}")
    0.8319080662
    """

    def __repr__(self) -> str:
        return "tracy_widom"

    def cdf(self, x: ArrayLike) -> Any:
        """Return the distribution function."""
        return np.exp(_map(_log_cdf, real_array("x", x, allow_inf=True)))

    def sf(self, x: ArrayLike) -> Any:
        """Return ``1 - cdf(x)``, accurate also far in the right tail."""
        return np.abs(np.expm1(_map(_log_cdf, real_array("x", x, allow_inf=True))))

    def pdf(self, x: ArrayLike) -> Any:
        """Return the density."""
        return _map(_pdf, real_array("x", x, allow_inf=True))

    def ppf(self, probability: ArrayLike) -> Any:
        """Return the quantile of a probability that is 0, or from 1e-12 to 1."""
        probability = in_range("probability", probability, 0, 1)
        in_range("probability", probability[probability > 0], 1e-12, 1)
        return _map(_quantile, probability)


tracy_widom = TracyWidom()


def _map(function: Callable[[float], float], x: Array) -> Any:
    return np.array([function(value) for value in x.flat]).reshape(x.shape)[()]


@functools.cache
def _rule() -> tuple[Array, Array]:
    """Return x + y and the square roots of the weights, for a rule on (0, 1)²."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return np.add.outer(nodes, nodes) / 2 + 1, np.sqrt(np.outer(weights, weights)) / 2


def _kernel(s: float) -> tuple[Array, Array]:
    """Return the discretised kernel and its derivative in s."""
    sums, weights = _rule()
    length = (max(s, 0) ** 1.5 + 30) ** (2 / 3) - s  # Ai falls by e^-20 along it
    lower = np.tril_indices(_NODES)
    both = np.zeros((2, _NODES, _NODES))
    values = special.airy(s + length * sums[lower])[:2]
    both[:, lower[0], lower[1]] = both[:, lower[1], lower[0]] = values
    return length * weights * both[0], length * weights * both[1]


def _log_cdf(s: float) -> float:
    if not _LEFT <= s <= _RIGHT:
        return -math.inf if s < 0 else 0.0
    return float(np.log1p(-np.linalg.eigvalsh(_kernel(s)[0])).sum())


def _pdf(s: float) -> float:
    if not _LEFT <= s <= _RIGHT:
        return 0.0
    kernel, slope = _kernel(s)
    operator = np.eye(_NODES) - kernel
    return float(-np.linalg.det(operator) * np.linalg.solve(operator, slope).trace())


def _quantile(probability: float) -> float:
    from scipy.optimize import brentq

    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return float(brentq(lambda s: _log_cdf(s) - math.log(probability), _LEFT, 20))
