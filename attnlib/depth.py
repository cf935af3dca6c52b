"""How alike the tokens become in a freshly initialized transformer."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from attnlib._validation import (
    Array,
    Seed,
    as_array,
    count,
    flag,
    generator,
    real_array,
    scalar,
)
from attnlib.attention import attention_matrix

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda u: u * special.ndtr(u),
    "relu": lambda u: np.maximum(u, 0),
    "silu": lambda u: u * special.expit(u),
}
_HEADS, _ENOUGH_TOKENS = 24, 32  # drawn for each block's mean; more for fewer tokens
_EPSILON = 1e-6  # of Gemma's norms, in which a small output of a sublayer drowns
_TERMS = 24  # of Mehler's series
_MOST_TOKENS = 2048  # a block costs their cube


def predict_cosines(
    embeddings: ArrayLike,
    depth: int,
    *,
    sigma: float,
    sigma_out: float | None = None,
    head_dim: int = 64,
    n_heads: int | None = None,
    qk_norm: bool = False,
    mlp_width: int | None = None,
    activation: Literal["gelu", "relu", "silu"] = "gelu",
    gated: bool = False,
    norm: Literal["pre", "post", "both"] = "pre",
    centred: bool = True,
    causal: bool = False,
    rng: Seed = None,
) -> Array:
    """Predict the mean cosine of two tokens after each block of a fresh transformer.

    This follows the Gram matrix of the tokens in the limit of wide layers, as in
    :doc:`/book/16-depth`. A block is attention and then an MLP, each with a skip
    connection and independent centred weights. The defaults are GPT-2's block, but for
    `sigma_out` and `causal`. Biases, learned gains, dropout, parallel blocks and blocks
    that start as copies, as in ``nn.TransformerEncoder``, are not modelled: measure
    such a model, as the chapter shows.

    Parameters
    ----------
    embeddings : array_like, shape (n_tokens, width)
        From 2 to 2,048 tokens in floating point, as they enter the first block. Their
        size matters, and is taken to be well above the epsilon of a norm.
    depth : int
        The number of blocks.
    sigma : float
        The standard deviation of the weights.
    sigma_out : float, optional
        That of the two matrices which write to the stream; `sigma` by default.
        GPT-2 has ``sigma / sqrt(2 * depth)``.
    head_dim : int, optional
        The dimension of a head.
    n_heads : int, optional
        The number of query heads; ``width / head_dim`` by default.
    qk_norm : bool, optional
        Whether queries and keys are normalized, as in Qwen3 and Gemma 3.
    mlp_width : int, optional
        The hidden width of the MLP, or 0 for none; four times the width by default.
    activation : {"gelu", "relu", "silu"}, optional
    gated : bool, optional
        Whether a second projection multiplies the activation, as in Llama.
    norm : {"pre", "post", "both"}, optional
        What is normalized: the input of each sublayer; the stream after it, as in
        BERT; or both its input and its output, as in Gemma 3.
    centred : bool, optional
        Whether the norms are LayerNorm, which subtracts the mean feature, or RMSNorm.
    causal : bool, optional
        Whether a token sees only itself and earlier tokens.
    rng : int or Generator, optional
        For the heads that are drawn, more of them for fewer tokens. The result
        scatters with them by under 0.002 while ``width * sigma**2`` is at most 1, and
        by up to 0.01 for sharper heads. One real network scatters by more, the more so
        if it is narrow or the tokens are few.

    Returns
    -------
    ndarray, shape (depth,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(0, 0.02, (64, 768))
    >>> predict_cosines(X, 12, sigma=0.02, rng=0)[[0, -1]].round(1)
    array([0.7, 0.9])
    """
    tokens = _tokens(embeddings)
    (n, width), depth, rng = tokens.shape, count("depth", depth), generator(rng)
    sigma = scalar("sigma", sigma, 0, 1e3)
    sigma_out = sigma if sigma_out is None else scalar("sigma_out", sigma_out, 0, 1e3)
    head_dim = count("head_dim", head_dim)
    mlp_width = 4 * width if mlp_width is None else count("mlp_width", mlp_width, 0)
    qk_norm, gated = flag("qk_norm", qk_norm), flag("gated", gated)
    centred, causal = flag("centred", centred), flag("causal", causal)
    if n_heads is None and width % head_dim:
        raise ValueError(
            f"head_dim must divide the width, {width}, unless n_heads is given; "
            f"got {head_dim}"
        )
    heads_width = width if n_heads is None else count("n_heads", n_heads) * head_dim
    if gated and not mlp_width:
        raise ValueError("gated=True needs an MLP, but mlp_width is 0")
    if activation not in list(_ACTIVATIONS):
        raise ValueError(
            f"activation must be one of {list(_ACTIVATIONS)}; got {activation!r}"
        )
    if norm not in ("pre", "post", "both"):
        raise ValueError(
            f"norm must be 'pre', 'post' or 'both'; got {norm!r}. Parallel blocks are "
            "not modelled, and nor are biases, learned gains or dropout"
        )

    beta = width * sigma**2
    series = _mehler_series(_ACTIVATIONS[activation], beta)
    kernel = np.append(0, beta * series) if gated else series

    def attention(seen: Array) -> Array:
        mixed = _mean_head(seen, beta, head_dim, qk_norm, causal, rng)
        return np.asarray(beta * heads_width * sigma_out**2 * mixed)

    def mlp(seen: Array) -> Array:
        hidden = np.polynomial.polynomial.polyval(seen, kernel)
        return np.asarray(mlp_width * sigma_out**2 * hidden)

    # The stream's Gram matrix is gram + offset. A norm drops the offset.
    gram, offset = _gram_and_offset(tokens, centred)
    cosines = np.empty(depth)
    for block in range(depth):
        for sublayer in attention, mlp:
            if norm == "post":
                gram, offset = _correlations(gram + sublayer(gram + offset)), 0 * offset
            else:
                added = sublayer(_correlations(gram))
                gram += _correlations(added, _EPSILON) if norm == "both" else added
        cosines[block] = (_correlations(gram + offset).sum() - n) / (n * (n - 1))
    return cosines


def _tokens(embeddings: ArrayLike) -> Array:
    given = as_array("embeddings", embeddings)
    if given.dtype.kind in "iu":
        raise TypeError(
            "embeddings holds integers, as token ids do. Pass the vectors that the "
            "model's embedding layer gives for them, in floating point"
        )
    tokens = real_array("embeddings", given)
    if tokens.ndim != 2 or not 2 <= len(tokens) <= _MOST_TOKENS:
        raise ValueError(
            f"embeddings must be one sequence, of shape (n_tokens, width) with 2 to "
            f"{_MOST_TOKENS:,} tokens; got shape {tokens.shape}"
        )
    sizes = np.abs(tokens).max(axis=1, initial=0)
    if bad := np.flatnonzero((sizes < 1e-50) | (sizes > 1e50)).tolist():
        raise ValueError(
            f"embeddings must have rows of a size from 1e-50 to 1e50, but row {bad[0]} "
            f"has {sizes[bad[0]]:g}; leave out padding, which has no direction"
        )
    return tokens


def _gram_and_offset(tokens: Array, centred: bool) -> tuple[Array, Array]:
    """Split the Gram matrix into what a norm keeps, and the part of the means."""
    if centred and (flat := np.flatnonzero(np.ptp(tokens, axis=1) == 0).tolist()):
        raise ValueError(
            f"row {flat[0]} of embeddings is constant, and LayerNorm makes it 0"
        )
    means = tokens.mean(axis=1, keepdims=True) * centred
    rest = tokens - means
    return rest @ rest.T / tokens.shape[1], means @ means.T


def _correlations(gram: Array, epsilon: float = 0) -> Array:
    lengths = np.sqrt(gram.diagonal() + epsilon)
    return np.asarray(gram / np.outer(lengths, lengths))


def _mean_head(
    gram: Array,
    beta: float,
    head_dim: int,
    qk_norm: bool,
    causal: bool,
    rng: np.random.Generator,
) -> Array:
    """Estimate E[A G Aᵀ], where queries and keys have columns of covariance G."""
    # Repeated or collapsed tokens make G singular.
    root = np.linalg.cholesky(gram + 1e-9 * np.diag(gram.diagonal()))
    # A mean over few pairs of tokens needs more heads to be as steady.
    batch = math.ceil((_ENOUGH_TOKENS / len(gram)) ** 1.5)
    total = np.zeros_like(gram)
    for _ in range(_HEADS):
        drawn = root @ rng.standard_normal((2, batch, len(gram), head_dim))
        if qk_norm:
            drawn /= np.sqrt(np.mean(drawn**2, axis=-1, keepdims=True))
        queries, keys = drawn[0] * (1 if qk_norm else beta), drawn[1]
        mixed = attention_matrix(queries, keys, causal=causal) @ root
        total += np.mean(mixed @ mixed.swapaxes(1, 2), axis=0)
    return total / _HEADS


def _mehler_series(activation: Callable[[Array], Array], variance: float) -> Array:
    """Return the series in c of E φ(u)φ(u′), for Gaussians of correlation c."""
    # An even grid, because a Gauss rule is poor at the kink of ReLU.
    z, step = np.linspace(-12, 12, 4801, retstep=True)
    values = activation(np.sqrt(variance) * z)
    weighted = values * step * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    moments = weighted @ np.polynomial.hermite_e.hermevander(z, _TERMS - 1)
    series = moments**2 / special.factorial(np.arange(_TERMS))
    # The last term stands for all that are left out, so that c = 1 is exact.
    return np.append(series, max(weighted @ values - series.sum(), 0))
