"""The limit of attention with a few strong directions."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, count, finite_result, in_range, real_array

THRESHOLD = 1 / math.sqrt(2)


def limit_singular_values(
    sigma: ArrayLike, k: int, *, mean: ArrayLike | None = None
) -> Array:
    r"""Return the top singular values of attention on infinitely many tokens.

    The score is :math:`\sum_i(\sigma_ix_i+\mu_i)y_i`, for a standard Gaussian query
    :math:`x` and key :math:`y` of fixed dimension. By Mehler's formula the singular
    values of the limit operator are

    .. math::

        \prod_i \sqrt{r_i/\sigma_i}\; e^{\mu_i^2/(2-4\sigma_i^2)}\, r_i^{n_i}

    for all :math:`n_i=0,1,2,\dots`, where :math:`r_i<1` solves
    :math:`r^2+r^{-2}=\sigma_i^{-2}`. See :doc:`/book/15-strong-directions`.

    Parameters
    ----------
    sigma : float or array_like, shape (d,)
        The strength of each direction, in any order; zeros are allowed. The largest,
        the horizon, must be below :math:`1/\sqrt2`.
    k : int
        How many values to return; at most 10,000.
    mean : float or array_like, shape (d,), optional
        The mean query :math:`\mu`, in the same directions; 0 by default.

    Returns
    -------
    ndarray, shape (k,)
        In descending order, each as often as it occurs. For horizons up to 0.69 the
        relative error is below 1e-10.

    Raises
    ------
    ValueError
        From the horizon :math:`1/\sqrt2` on, where the operator is not compact.

    Examples
    --------
    >>> limit_singular_values(0.5, 4).round(4)
    array([1.0175, 0.5267, 0.2726, 0.1411])
    >>> limit_singular_values([0.1, 0.1], 4).round(3)
    array([1.  , 0.1 , 0.1 , 0.01])
    """
    sigma, k = np.atleast_1d(in_range("sigma", sigma, 0)), count("k", k, 1, 10_000)
    if sigma.ndim > 1 or sigma.size == 0:
        raise ValueError(f"sigma must be a number or a vector; got shape {sigma.shape}")
    if sigma.max() >= THRESHOLD:
        raise ValueError(
            "sigma must be below 1/√2 = 0.7071, where the limit operator stops being "
            f"compact; its largest entry is {sigma.max():g}"
        )
    mean = 0 * sigma if mean is None else np.atleast_1d(real_array("mean", mean))
    if mean.shape != sigma.shape:
        raise ValueError(f"mean needs sigma's shape {sigma.shape}; got {mean.shape}")

    stretch = np.sqrt(2 / (1 + np.sqrt(1 - 4 * sigma**4)))  # r/σ, without cancellation
    with np.errstate(over="ignore", under="ignore"):
        top = np.exp(np.sum(np.log(stretch) / 2 + mean**2 / (2 - 4 * sigma**2)))
        top = finite_result("the top singular value for this sigma and mean", top)
        return np.asarray(top * _largest_products(sigma * stretch, k))


def _largest_products(ratios: Array, k: int) -> Array:
    """Return the k largest products of powers of `ratios`, which lie in [0, 1)."""
    # Value i times power n has (i + 1)(n + 1) - 1 products at or above it.
    ranks = np.concatenate([np.arange(k // (n + 1)) for n in range(k)])
    powers = np.repeat(np.arange(k), k // np.arange(1, k + 1))
    values: Array = np.eye(1, k)[0]
    for ratio in np.sort(ratios)[::-1]:
        if ratio <= values[-1]:
            break
        values = -np.sort(-values[ranks] * (ratio ** np.arange(k))[powers])[:k]
    return values
