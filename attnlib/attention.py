"""Masked softmax and attention: the one place where scores become weights."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import (
    Array,
    as_array,
    finite_result,
    flag,
    real_array,
    require_memory,
    scalar,
)

_BLOCK_ENTRIES = 2**18  # so many scores stay in the cache
_KEYS_IN_A_SUM = 512  # in float32


def attention_matrix(
    q: ArrayLike,
    k: ArrayLike,
    *,
    scale: float | None = None,
    mask: ArrayLike | None = None,
    causal: bool = False,
) -> Array:
    r"""Return the attention weights of queries on keys.

    Row :math:`i` is the softmax over :math:`j` of
    :math:`\mathrm{scale}\cdot\mathbf{q}_i\cdot\mathbf{k}_j`.

    Parameters
    ----------
    q : array_like, shape (..., m, p)
        Queries, one in each row.
    k : array_like, shape (..., n, p)
        Keys. Leading axes broadcast against those of `q`.
    scale : float, optional
        Factor on the scores. The default is :math:`1/\sqrt{p}`.
    mask : array_like, optional
        Of shape (n,) or (m, n), or with as many axes as the result. With batch axes,
        (m, n) is refused if m is also the size of the first, as it might then be meant
        as (batch, n). A boolean mask, or an integer mask of 0 and 1, is true where
        attention is allowed. A float mask is added to the scores and may hold ``-inf``.
    causal : bool, optional
        Let query i see keys 0 to i only. Needs m = n.

    Returns
    -------
    ndarray, shape (..., m, n)
        Rows sum to 1 and masked entries are exactly 0. The type is float32 if
        both inputs are, and float64 otherwise.

    Raises
    ------
    ValueError
        If a row has no key left, a score overflows, or the result would not fit
        in memory. Also if a float mask holds just 0 and 1, as ``np.tri(n)`` does:
        it looks as if it hid keys, and would hide none.

    See Also
    --------
    attend : The weights times the values, without holding the matrix.

    References
    ----------
    A. Vaswani et al., "Attention is all you need", NeurIPS, 2017. arXiv:1706.03762.

    Examples
    --------
    >>> attention_matrix([[0], [0]], [[1], [2]], causal=True)
    array([[1. , 0. ],
           [0.5, 0.5]])
    """
    q, k, scale, mask, shape = prepare(q, k, scale, mask, causal)
    require_memory("the attention matrix of q and k", shape, q.dtype)
    return softmax_in_place(_scores(q, k, scale), mask, causal)


def attend(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    scale: float | None = None,
    mask: ArrayLike | None = None,
    causal: bool = False,
) -> Array:
    """Return ``attention_matrix(q, k) @ v``, a part of the matrix at a time.

    A part is a block of rows: at least one, and otherwise no larger than 2 MB or `k`.

    Parameters
    ----------
    q, k, scale, mask, causal
        As in :func:`attention_matrix`.
    v : array_like, shape (..., n, r)
        Values, one row for each key.

    Returns
    -------
    ndarray, shape (..., m, r)

    Examples
    --------
    >>> attend([[0.0]], [[1.0], [2.0]], [[10.0], [20.0]])
    array([[15.]])
    """
    q, k, scale, mask, shape = prepare(q, k, scale, mask, causal)
    v = _token_rows("v", v)
    n_queries, n_keys = shape[-2:]
    if v.shape[-2] != n_keys:
        raise ValueError(f"v must have a row for each key; got {v.shape}, k {k.shape}")
    batch = _batch_shape("the scores and v", shape, v.shape)
    output_shape, dtype = (*batch, n_queries, v.shape[-1]), np.result_type(q, v)
    require_memory("the output for q and v", output_shape, dtype)
    q, k, v = (array.astype(dtype, copy=False) for array in (q, k, v))
    output = np.empty(output_shape, dtype)
    step = max(1, max(_BLOCK_ENTRIES, k.size) // max(1, math.prod(batch) * n_keys))
    for start in range(0, n_queries, step):
        block = np.s_[..., start : start + step, :]
        block_mask = mask if mask is None or mask.shape[-2] == 1 else mask[block]
        scores = _scores(q[block], k, scale)
        weights = softmax_in_place(scores, block_mask, causal, start)
        with np.errstate(over="ignore", invalid="ignore"):
            output[block] = _average(weights, v)
    return np.asarray(finite_result("the average of v", output))


def _average(weights: Array, v: Array) -> Array:
    """Return ``weights @ v``. One long sum would lose digits in float32."""
    if v.dtype == np.float64:
        return np.asarray(weights @ v)
    starts = range(0, v.shape[-2], _KEYS_IN_A_SUM)
    parts = (slice(start, start + _KEYS_IN_A_SUM) for start in starts)
    sums = [weights[..., keys] @ v[..., keys, :] for keys in parts]
    return np.asarray(np.sum(sums, axis=0, dtype=np.float64))


def softmax_in_place(
    scores: Array, mask: Array | None = None, causal: bool = False, first_row: int = 0
) -> Array:
    """Overwrite `scores`, the rows from `first_row` on, with their softmax weights."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        _apply_mask(scores, mask, causal, first_row)
        top = scores.max(axis=-1, keepdims=True)
        if not np.isfinite(top).all():
            raise _bad_row_error(scores, mask, causal, first_row)
        scores -= top
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=-1, keepdims=True)
    return scores


def prepare(
    q: ArrayLike,
    k: ArrayLike,
    scale: float | None,
    mask: ArrayLike | None,
    causal: bool,
) -> tuple[Array, Array, float, Array | None, tuple[int, ...]]:
    """Validate the arguments of a head; return them, and the shape of the scores."""
    q, k = _token_rows("q", q), _token_rows("k", k)
    if q.shape[-1] != k.shape[-1]:
        raise ValueError(
            f"q and k must share their last dimension; got shapes {q.shape}, {k.shape}"
        )
    m, n = q.shape[-2], k.shape[-2]
    shape = (*_batch_shape("q and k", q.shape, k.shape), m, n)
    if flag("causal", causal) and m != n:
        advice = f"mask=np.tri({m}, {n}, dtype=bool) to align the first query and key"
        if m < n:
            advice += f", or np.tri({m}, {n}, {n - m}, dtype=bool) to align the last"
        raise ValueError(
            f"causal needs as many queries as keys; got {m} and {n}. Pass {advice}"
        )
    scale = q.shape[-1] ** -0.5 if scale is None else scalar("scale", scale)
    dtype = np.result_type(q, k)
    q, k = q.astype(dtype, copy=False), k.astype(dtype, copy=False)
    return q, k, scale, None if mask is None else _checked_mask(mask, shape), shape


def _token_rows(name: str, value: ArrayLike) -> Array:
    array = real_array(name, value, keep_float32=True)
    if array.ndim < 2:
        raise ValueError(
            f"{name} must have shape (..., tokens, features); got {array.shape}"
        )
    if 0 in array.shape[-2:]:
        missing = "tokens" if array.shape[-2] == 0 else "features"
        raise ValueError(f"{name} has no {missing}: its shape is {array.shape}")
    return array


def _batch_shape(
    names: str, first: tuple[int, ...], second: tuple[int, ...]
) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first[:-2], second[:-2])
    except ValueError:
        advice = ""
        if min(len(first), len(second)) > 2 and first[-3] > second[-3] > 1:
            group, left_over = divmod(first[-3], second[-3])
            if not left_over:
                advice = (
                    ". If heads share keys and values in groups, repeat those: "
                    f"np.repeat(k, {group}, axis=-3), and the same for v"
                )
        raise ValueError(
            f"the batch axes of {names} do not broadcast: shapes {first}, {second}"
            + advice
        ) from None


def _checked_mask(value: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return the mask with as many axes as the scores."""
    mask = as_array("mask", value)
    if mask.dtype.kind not in "biuf":
        raise TypeError(f"mask must be boolean, integer or float, not {mask.dtype}")
    if len(shape) > 2 and mask.shape == shape[-2:] and shape[0] == shape[-2] > 1:
        between = "None, " * (len(shape) - 2)
        raise ValueError(
            f"a mask of shape {mask.shape} could have a row for each query or for each "
            f"batch item; pass mask[{between[:-2]}] for the first, or "
            f"mask[:, {between[:-2]}] for the second"
        )
    if mask.ndim < len(shape) and mask.shape in (shape[-1:], shape[-2:]):
        mask = mask.reshape((1,) * (len(shape) - mask.ndim) + mask.shape)
    if mask.ndim != len(shape) or any(
        size not in (1, full) for size, full in zip(mask.shape, shape, strict=True)
    ):
        raise ValueError(
            f"mask must have shape {shape[-1:]} or {shape[-2:]}, or {len(shape)} axes "
            f"that broadcast to the scores' shape {shape}; got {mask.shape}"
        )
    low, high = mask.min(initial=1), mask.max(initial=0)
    if mask.dtype.kind == "f" and not high < np.inf:
        raise ValueError("mask contains NaN or +inf; only -inf is allowed")
    if mask.dtype.kind in "iu" and (low < 0 or high > 1):
        raise ValueError(
            "an integer mask must hold only 0 and 1; pass floats to add to the scores"
        )
    if looks_boolean(mask):
        raise ValueError(
            "mask holds only 0.0 and 1.0, and floats are added to the scores, so it "
            "would hide nothing. Pass mask.astype(bool) to hide the keys at its zeros, "
            "or mask - 1 to add it as a bias, which gives the same weights"
        )
    return mask


def looks_boolean(mask: Array) -> bool:
    """Say whether a mask of floats holds only 0 and 1, with some of each."""
    if mask.dtype.kind != "f":
        return False
    return (
        mask.min(initial=1) == 0 and mask.max(initial=0) == 1 and not np.any(mask % 1)
    )


def _scores(q: Array, k: Array, scale: float) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):  # reported by the softmax
        if 0 < abs(scale) < 1e-20:  # the products might overflow, though no score does
            root = math.sqrt(abs(scale))
            q, k, scale = q * root, k * root, math.copysign(1, scale)
        scores: Array = q @ k.swapaxes(-1, -2)
        scores *= scale
    return scores


def _apply_mask(
    scores: Array, mask: Array | None, causal: bool, first_row: int
) -> None:
    if mask is not None and mask.dtype.kind == "f":
        scores += mask
    elif mask is not None:
        np.copyto(scores, -np.inf, where=mask == 0)
    if causal:
        for row in range(scores.shape[-2]):
            scores[..., row, first_row + row + 1 :] = -np.inf


def _bad_row_error(
    scores: Array, mask: Array | None, causal: bool, first_row: int
) -> ValueError:
    """Tell a row without keys from one that overflowed, by masking zero scores."""
    scores.fill(0)
    culprits = "scale"
    if mask is not None and mask.dtype.kind == "f":
        mask, culprits = mask > -np.inf, "scale, or the finite entries of mask"
    _apply_mask(scores, mask, causal, first_row)
    empty = np.argwhere(scores.max(axis=-1) < 0)
    if len(empty):
        *batch, row = empty[0].tolist()
        place = f"{first_row + row}" + (f" of batch item {batch}" if batch else "")
        return ValueError(f"mask leaves no key for query row {place}: all are masked")
    return ValueError(
        f"the scores of q and k overflow {scores.dtype}; reduce {culprits}"
    )
