"""The two ingredients of the normalizer identity."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import BETA_RANGE
from attnlib._validation import Array, finite_result, real_array, scalar


class Decomposition(NamedTuple):
    """What :func:`decompose` returns: a pair that can be unpacked.

    Attributes
    ----------
    F : ndarray, shape (..., m, n)
        The features.
    r : ndarray, shape (..., m)
        The mean of each row of `F`.
    """

    F: Array
    r: Array


def decompose(scores: ArrayLike, beta: float) -> Decomposition:
    r"""Return F and r such that :math:`A_{ij}=(1+F_{ij})/(\ell(1+r_i))`.

    See :doc:`/book/02-normalizer-identity`.

    Parameters
    ----------
    scores : array_like, shape (..., m, n)
        The scores :math:`S=QK^\top/\sqrt p`, before multiplication by `beta`.
    beta : float
        Inverse temperature, from 1e-6 to 20.

    Returns
    -------
    Decomposition
        The features :math:`F_{ij}=e^{\beta S_{ij}-\beta^2/2}-1`, and their row
        means r.

    Raises
    ------
    ValueError
        If a feature overflows, or a whole row rounds to -1, so that the identity
        would divide by zero. :func:`attention_matrix` has neither limit.

    Examples
    --------
    >>> F, r = decompose([[0.5, 0.5]], beta=1)
    >>> F, r
    (array([[0., 0.]]), array([0.]))
    """
    beta = scalar("beta", beta, *BETA_RANGE)
    scores = real_array("scores", scores, keep_float32=True)
    if scores.ndim < 2 or 0 in scores.shape[-2:]:
        raise ValueError(
            f"scores must have shape (..., m, n) with tokens on both axes; "
            f"got {scores.shape}"
        )
    with np.errstate(over="ignore"):
        features = np.expm1(beta * scores - beta**2 / 2)
        means = finite_result("exp(beta * scores)", features.mean(axis=-1))
    if (means <= -1).any():
        raise ValueError(
            "exp(beta * scores - beta**2 / 2) is lost to rounding in a whole row, "
            "so 1 + r would be 0; reduce beta or centre the scores"
        )
    return Decomposition(features, means)
