"""The edge of causal attention, from the two integrals of chapter 14.

The symbols are those of that chapter: ``c = rho b``, and m rises from 1/2 to the height
``h = 1/2 + rise`` and falls back, in a time that must be 1.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import CAUSAL_BETA_RANGE, RHO_RANGE
from attnlib._validation import in_range
from attnlib.spectrum._numerics import legendre_rule
from attnlib.spectrum.silverstein import broadcast_shape, coefficients

_MOST_PAIRS = 10**5
# Both brackets hold the solution with room to spare, over the whole range.
_LOG_RISE, _LOG_Y = (-30, 8), (-60, 40)


def causal_edge(beta: ArrayLike, rho: ArrayLike) -> Any:
    r"""Return :math:`E_{\rm c}(\beta,\rho)`, the edge of attention with a causal mask.

    It is the limit of :math:`\|\operatorname{diag}(1,\dots,\ell)(A-\bar A)\|^2/\ell`,
    where :math:`\bar A` is the running average. Beyond :math:`\beta=\sqrt2` it is only
    the end of the bulk, and the norm can be larger. The formula is heuristic, and is
    evaluated to a relative error below 1e-8. See :doc:`/book/14-causal-edge`.

    Parameters
    ----------
    beta : array_like
        Inverse temperature, from 0.001 to 3. From about 0.7 on, large entries hide
        the limit in matrices of a few thousand tokens.
    rho : array_like
        Tokens per head dimension, from 1e-5 to 1e4. Broadcasts against `beta`, to
        at most 100,000 pairs; each takes about 10 ms.

    Returns
    -------
    float or ndarray

    See Also
    --------
    bulk_edge : The edge without a mask.

    Examples
    --------
    >>> causal_edge(0.5, [1, 4]).round(6)
    array([1.04594 , 1.654736])
    """
    beta = in_range("beta", beta, *CAUSAL_BETA_RANGE)
    rho = in_range("rho", rho, *RHO_RANGE)
    if math.prod(shape := broadcast_shape(beta, rho)) > _MOST_PAIRS:
        raise ValueError(
            f"beta and rho may make at most {_MOST_PAIRS:,} pairs; got shape {shape}"
        )
    return np.vectorize(_edge, otypes=[float])(beta, rho)[()]


def _edge(beta: float, rho: float) -> float:
    from scipy.optimize import brentq, minimize_scalar

    a, b = map(float, coefficients(beta))
    c = rho * b
    nodes, weights = legendre_rule(60)
    angle = (nodes + 1) * np.pi / 4  # m = 1/2 + rise sin²(angle)
    sine, cosine2 = np.sin(angle), np.cos(angle) ** 2

    def trip(y: float, rise: float) -> tuple[float, float]:
        """Return the duration of the trip, and the integral of m over it."""
        h, drop = 0.5 + rise, rise * cosine2
        m = h - drop
        f_at_top = math.sqrt(4 * c * y * rise * (1 + rise))
        f_slope = y * (a + b * (h + m))
        # Δ(m) / (h − m), as a sum of positive terms.
        reduced = f_slope * (drop * f_slope + 2 * f_at_top) + 4 * c * y * (h + m)
        dt = np.pi * weights * sine * np.sqrt(rise / reduced)
        return float(dt.sum()), float(dt @ m)

    def log_x(log_rise: float) -> float:
        rise = math.exp(log_rise)
        log_y = brentq(
            lambda log_y: math.log(trip(math.exp(log_y), rise)[0]), *_LOG_Y, xtol=1e-14
        )
        y = math.exp(log_y)
        return y * (a + 2 * b * trip(y, rise)[1]) - log_y

    least = minimize_scalar(
        log_x, bounds=_LOG_RISE, method="bounded", options={"xatol": 1e-7}
    )
    return math.exp(least.fun)
