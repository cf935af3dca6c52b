"""Draws of the Gaussian attention matrix."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import DTypeLike

from attnlib._ranges import BETA_RANGE
from attnlib._validation import (
    Array,
    Seed,
    count,
    float_type,
    generator,
    require_memory,
    scalar,
)
from attnlib.attention import attention_matrix


def sample_attention(
    n_tokens: int,
    head_dim: int,
    beta: float,
    *,
    causal: bool = False,
    dtype: DTypeLike = np.float64,
    rng: Seed = None,
) -> Array:
    r"""Draw :math:`A=\operatorname{softmax}(\beta QK^\top/\sqrt p)`, Q and K Gaussian.

    See :doc:`/book/01-random-attention`. The cost does not grow with `head_dim`
    once it exceeds `n_tokens`.

    Parameters
    ----------
    n_tokens : int
        The number of tokens :math:`\ell`.
    head_dim : int
        The head dimension :math:`p`, at most 1e30.
    beta : float
        Inverse temperature, from 0 (uniform weights) to 20.
    causal : bool, optional
        Let each token see only itself and earlier tokens.
    dtype : data-type, optional
        float64 or float32, as NumPy or torch spells it. The two types use the random
        stream differently.
    rng : int or numpy.random.Generator, optional
        A seed, or the generator to draw from.

    Returns
    -------
    ndarray, shape (n_tokens, n_tokens)

    See Also
    --------
    singular_values : Its spectrum.
    BulkLaw : The limit law of that spectrum.

    Examples
    --------
    >>> sample_attention(3, 8, beta=0.5, rng=0).sum(axis=1)
    array([1., 1., 1.])
    """
    n, p = count("n_tokens", n_tokens), count("head_dim", head_dim, 1, 1e30)
    beta = scalar("beta", beta, 0, BETA_RANGE[1])
    kind = float_type(dtype)
    width = min(n, p)
    require_memory(
        f"the matrix for n_tokens={n}, with Q and K,", (n, n + 2 * width), kind
    )
    random = generator(rng)
    q = random.standard_normal((n, width), dtype=kind)
    if p <= n:
        k = random.standard_normal((n, p), dtype=kind)
    else:
        # Bartlett: K = LO with L triangular and O orthonormal, and QO' is Gaussian.
        k = np.zeros((n, n), kind)
        for row in range(1, n):
            k[row, :row] = random.standard_normal(row, dtype=kind)
        np.fill_diagonal(k, np.sqrt(random.chisquare(float(p) - np.arange(n))))
    return attention_matrix(q, k, scale=beta / math.sqrt(p), causal=causal)
