"""Exponents alpha in the decay E_n ≈ n^-alpha."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import in_range


@np.errstate(over="ignore")
def guaranteed_exponent(tau: ArrayLike) -> Any:
    r"""Return :math:`1/(2(1+32\tau^2))`, the blog post's exponent, for `tau` ≥ 0.

    It is a guarantee, and far below the true exponent. See
    :doc:`/book/10-local-to-global`.

    See Also
    --------
    sharp_exponent : The true exponent.

    References
    ----------
    G. Peyré, "How many tokens does attention need?", 2026.

    Examples
    --------
    >>> print(guaranteed_exponent(0.125))
    0.3333333333333333
    """
    return (0.5 / (1 + 32 * in_range("tau", tau, 0) ** 2))[()]


@np.errstate(over="ignore")
def sharp_exponent(tau: ArrayLike) -> Any:
    r"""Return :math:`\min(1/2, 1/(1+2\tau^2))`, the true exponent, for `tau` ≥ 0.

    It is proved, as an upper and a lower bound, in :doc:`/book/11-true-rate`.

    Examples
    --------
    >>> sharp_exponent([0.5, 1, 2]).round(3)
    array([0.5  , 0.333, 0.111])
    """
    return np.minimum(0.5, 1 / (1 + 2 * in_range("tau", tau, 0) ** 2))[()]
