"""Singular values: all of them, or the top few of a large matrix."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from attnlib._validation import Array, count, finite_result, real_array, require_memory

_DENSE_UP_TO = 200  # up to this size a full SVD beats the iteration


def singular_values(matrix: ArrayLike, k: int | None = None) -> Array:
    """Return the singular values of a matrix in descending order.

    Parameters
    ----------
    matrix : array_like, shape (..., m, n)
        A real matrix, or a stack of them.
    k : int, optional
        Return only the top `k`. For a large matrix they come from SciPy's Lanczos
        iteration, which makes no copy of it, unless its precision is too coarse for
        the smallest of them. A repeated value appears as often as it occurs.

    Returns
    -------
    ndarray, shape (..., k) or (..., min(m, n))
        In float64. The top values of a float32 attention matrix have a relative
        error below 1e-5, or 4e-4 where several of them agree that closely.

    See Also
    --------
    scipy.sparse.linalg.svds : Singular vectors too, and sparse matrices.

    Examples
    --------
    >>> singular_values([[3, 0], [0, -4]])
    array([4., 3.])
    """
    matrix = real_array("matrix", matrix, keep_float32=True)
    if matrix.ndim < 2 or 0 in matrix.shape[-2:]:
        raise ValueError(
            f"matrix must have rows and columns, shape (..., m, n); got {matrix.shape}"
        )
    size = min(matrix.shape[-2:])
    k = size if k is None else count("k", k, 1, size)
    values = np.empty((*matrix.shape[:-2], k))
    for index in np.ndindex(matrix.shape[:-2]):
        top = None
        if size > _DENSE_UP_TO and 20 * k <= size:
            top = _lanczos(matrix[index], k)
            if top is None and matrix.dtype == np.float32:
                top = _lanczos(real_array("matrix", matrix[index]), k)
        values[index] = _dense(matrix[index])[:k] if top is None else top
    return np.asarray(finite_result("a singular value of matrix", values))


def _dense(matrix: Array) -> Array:
    require_memory("the workspace for a full SVD of matrix", (2, *matrix.shape))
    return np.linalg.svd(matrix.astype(np.float64, copy=False), compute_uv=False)


def _lanczos(matrix: Array, k: int) -> Array | None:
    """Return the top k values, or None if the iteration cannot resolve them.

    Lanczos follows one vector, and so can miss the copies of a repeated value. We
    ask it for k - 1 values, and then for the largest that is left, until that one
    is no larger than the kth of all found.
    """
    if not 1e-12 < max(matrix.max(), -matrix.min()) < 1e12:
        return None  # products could leave the range of float32
    matrix = matrix.T if matrix.flags.f_contiguous else np.ascontiguousarray(matrix)
    random = np.random.default_rng(0)  # a fixed start makes the result reproducible
    found = np.empty((matrix.shape[1], 0))
    eps = np.finfo(matrix.dtype).eps
    try:
        if k > 1:  # the top one alone, since its rounding would blur the others
            found = _extended(matrix, found, 1, random)
        if k > 2:
            found = _extended(matrix, found, k - 2, random)
        for _ in range(k + 1):
            found = _extended(matrix, found, 1, random)
            images = (matrix @ found.astype(matrix.dtype)).astype(np.float64)
            values = np.linalg.svd(images, compute_uv=False)
            if values[k - 1] < eps ** (1 / 3) * values[0]:
                return None  # the iteration works on squares, which blur so small a one
            if np.linalg.norm(images[:, -1]) <= values[k - 1] * (1 + 30 * eps):
                return values[:k]
    except ArpackError:  # it stalled, or nothing was left
        pass
    return None


def _extended(
    matrix: Array, found: Array, k: int, random: np.random.Generator
) -> Array:
    """Add to the columns of `found` the top k right singular vectors outside them."""
    n = matrix.shape[1]

    def outside(x: Array) -> Array:
        return np.asarray(x - found @ (found.T @ x))

    def gram(x: Array) -> Array:
        return outside(matrix @ outside(x).astype(matrix.dtype) @ matrix)

    start = random.standard_normal(len(found))
    # ARPACK's tolerance is relative only for values that are not tiny.
    unit = np.linalg.norm(gram(start)) / np.linalg.norm(start) or 1
    operator = LinearOperator((n, n), lambda x: gram(x) / unit, dtype=np.float64)
    # The error of a value is of the order of its squared residual.
    tolerance = float(np.finfo(matrix.dtype).eps) ** 0.5
    _, new = eigsh(operator, k, v0=start, ncv=2 * k + 12, tol=tolerance, maxiter=n // 4)
    return np.linalg.qr(np.hstack([found, new]))[0]
