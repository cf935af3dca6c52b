"""Laws of a scalar token, of mean 0 and variance 1, whose tilted mean is known."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from attnlib._validation import Array

_HALF_WIDTH = math.sqrt(3)
_CENTRE, _SPREAD = 0.96, 0.28  # of the two clusters; their squares add up to 1


class TokenLaw(NamedTuple):
    sample: Callable[[np.random.Generator, int], Array]
    tilted_mean: Callable[[Array], Array]  # T at t = tau x; NaN where there is none


def _signs(rng: np.random.Generator, n: int) -> Array:
    return rng.choice([-1.0, 1.0], n)


def _uniform_mean(t: Array) -> Array:
    u = _HALF_WIDTH * t
    small = abs(u) < 1e-4  # where coth u - 1/u cancels
    u = np.where(small, 1, u)
    return np.where(small, t, _HALF_WIDTH * (1 / np.tanh(u) - 1 / u))


TOKEN_LAWS = {
    "gaussian": TokenLaw(lambda rng, n: rng.standard_normal(n), lambda t: t),
    "uniform": TokenLaw(
        lambda rng, n: rng.uniform(-_HALF_WIDTH, _HALF_WIDTH, n), _uniform_mean
    ),
    "signs": TokenLaw(_signs, np.tanh),
    "clusters": TokenLaw(
        lambda rng, n: rng.normal(_CENTRE * _signs(rng, n), _SPREAD),
        lambda t: _CENTRE * np.tanh(_CENTRE * t) + _SPREAD**2 * t,
    ),
    "laplace": TokenLaw(
        lambda rng, n: rng.laplace(0, math.sqrt(0.5), n),
        lambda t: t / np.where(t * t < 2, 1 - t * t / 2, np.nan),
    ),
    "student": TokenLaw(
        lambda rng, n: math.sqrt(3 / 5) * rng.standard_t(5, n),
        lambda t: np.where(t == 0, 0, np.nan),
    ),
}
