"""The Silverstein map, its critical points and the bulk edge.

The symbols are those of chapter 4: ``b = beta**2``, ``a = exp(b) - 1 - b``,
``kappa = a / b``, and ``w`` is the variable in which the map is rational.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import BETA_RANGE, RHO_RANGE
from attnlib._validation import (
    Array,
    count,
    finite_result,
    in_range,
    real_array,
    require_memory,
    scalar,
)
from attnlib.spectrum._numerics import exp_remainder
from attnlib.spectrum.marchenko_pastur import MarchenkoPastur, disc_root


def silverstein_map(
    q: ArrayLike, beta: float, rho: float, *, derivative: int = 0
) -> Any:
    r"""Evaluate the Silverstein map, or one of its first two derivatives.

    .. math:: \Phi(q) = \frac1q + \int \frac{t}{1-qt}\,d\eta(t),

    where :math:`\eta` is the law of :math:`a+bX` with :math:`X` Marchenko–Pastur.
    See :doc:`/book/04-silverstein-support`.

    Parameters
    ----------
    q : array_like
        Non-zero real numbers, with :math:`1/q` off the support of :math:`\eta`.
    beta : float
        Inverse temperature, from 1e-6 to 20.
    rho : float
        Tokens per head dimension, from 1e-5 to 1e4.
    derivative : {0, 1, 2}, optional
        How many times to differentiate in `q`.

    Returns
    -------
    float or ndarray
        Of the shape of `q`.

    References
    ----------
    J. Silverstein and S.-I. Choi, "Analysis of the limiting spectral distribution of
    large dimensional random matrices", Journal of Multivariate Analysis, 1995.

    Examples
    --------
    >>> print(f"{silverstein_map(0.1, beta=1, rho=1):.6f}")
    12.282454
    """
    beta, rho = scalar("beta", beta, *BETA_RANGE), scalar("rho", rho, *RHO_RANGE)
    derivative = count("derivative", derivative, 0, 2)
    q = real_array("q", q)
    if (q == 0).any():
        raise ValueError("q must not be 0, where the map has a pole")
    a, b = coefficients(beta)
    low, high = MarchenkoPastur(rho).support()
    with np.errstate(all="ignore"):
        y = 1 / q
        s = (y - a) / b
        if (((low <= s) & (s <= high)) | ((s == 0) & (rho > 1))).any():
            raise ValueError(
                "1/q must lie off the support of the population law, "
                f"[{a + b * low:g}, {a + b * high:g}]"
                + (f" and the atom at {a:g}" if rho > 1 else "")
            )
        w = disc_root(s, rho)
        # Two forms of the Cauchy transform of the Marchenko–Pastur law at s; each
        # cancels where the other does not.
        cauchy = np.where(abs(1 + w) < abs(1 + rho * w), w / (1 + rho * w), (1 + w) / s)
        value = scaled_derivatives(y * cauchy / b, w, rho)[derivative]
        for _ in range(derivative + 1):
            value = value * y
    return finite_result("the Silverstein map at this q", np.asarray(value))


def bulk_edge(beta: ArrayLike, rho: ArrayLike) -> Any:
    r"""Return :math:`E_+(\beta,\rho)`, the limit of :math:`\ell s_k(A)^2`, k ≥ 2.

    It is the minimum of :func:`silverstein_map` on its first branch, found from
    a cubic to a relative error below 1e-12. See :doc:`/book/04-silverstein-support`,
    and :func:`regime` for whether a finite matrix will show it.

    Parameters
    ----------
    beta : array_like
        Inverse temperature, from 1e-6 to 20.
    rho : array_like
        Tokens per head dimension, from 1e-5 to 1e4. Broadcasts against `beta`.

    Returns
    -------
    float or ndarray

    See Also
    --------
    BulkLaw : The whole law.
    causal_edge : The edge with a causal mask.

    Examples
    --------
    >>> bulk_edge(1, [1, 8]).round(6)
    array([ 9.009543, 20.461944])
    """
    beta, rho = in_range("beta", beta, *BETA_RANGE), in_range("rho", rho, *RHO_RANGE)
    require_memory("the workspace for beta and rho", (8, *broadcast_shape(beta, rho)))
    a, b = coefficients(beta)
    kappa = a / b
    w = edge_root(kappa, rho)
    return (b * rational_map(w, 1 + rho * w, kappa))[()]


def broadcast_shape(beta: Array, rho: Array) -> tuple[int, ...]:
    """Return the shape to which the two arguments of an edge broadcast."""
    try:
        return np.broadcast_shapes(beta.shape, rho.shape)
    except ValueError:
        raise ValueError(
            f"beta and rho do not broadcast: shapes {beta.shape} and {rho.shape}"
        ) from None


def coefficients(beta: Any) -> tuple[Any, Any]:
    """Return a and b, the variances of the nonlinear and the linear part."""
    b = beta * beta
    return exp_remainder(b)[()], b


def rational_map(w: Any, v: Any, kappa: Any) -> Any:
    """Return Phi / b at w. The caller supplies ``v = 1 + rho w``, which can cancel."""
    g = (1 + w) * v + kappa * w
    return (g / w) * (g / v)


def scaled_derivatives(first: Any, w: Any, rho: float) -> tuple[Any, Any, Any]:
    """Return q Phi, q² Phi' and q³ Phi'', which stay of moderate size.

    `first`, `second` and `third` are the means of (1 - qt)^-1, ^-2 and ^-3.
    """
    ratio = first / (1 - rho * w * w)
    second, third = first * ratio, ratio**3 * (1 + rho**2 * w**3)
    return first, second - 2 * first, 6 * (first - second) + 2 * third


def edge_root(kappa: Any, rho: Any) -> Any:
    """Return the positive root of 2 rho² w³ + 3 rho w² + (1 - rho + kappa) w - 1."""
    linear = 1 - rho + kappa
    # The roots for kappa = 0 and without the cubic term both lie above the true one.
    # The cubic is convex, so from there Newton's method descends monotonically.
    w = np.minimum(
        2 / (1 + np.sqrt(1 + 8 * rho)),
        2 / (linear + np.hypot(linear, np.sqrt(12 * rho))),
    )
    for _ in range(50):
        u = rho * w
        step = (((2 * u + 3) * u + linear) * w - 1) / (6 * u * (u + 1) + linear)
        w = w - step
        if np.all(np.abs(step) <= 1e-9 * w):  # the next step would be below rounding
            break
    return w


def gap_roots(kappa: float, rho: float, w_edge: float) -> tuple[float, ...]:
    """Return ``v = 1 + rho w`` at the lower and upper end of the gap, if there is one.

    In v the cubic is 2v³ - 3v² + (1 - rho + kappa) v - kappa. Dividing out the edge
    leaves a quadratic, and there is a gap when both its roots are negative.
    """
    v_edge = 1 + rho * w_edge
    product = kappa / (2 * v_edge)
    total = ((1 - rho + kappa) / 2 - product) / v_edge
    if rho <= 1 or total >= -2 * math.sqrt(product):
        return ()
    far = (total - math.sqrt(total * total - 4 * product)) / 2
    return product / far, far
