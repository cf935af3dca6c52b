"""Singular values: all of them, or the top few of a large matrix."""

import math

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, count, finite_result, real_array, require_memory

_DENSE_UP_TO = 400  # below this size a full SVD beats the iteration
_LEAST_IN_FLOAT32 = 3e-4  # of the top value; products in float32 blur what is smaller


def singular_values(matrix: ArrayLike, k: int | None = None) -> Array:
    """Return the singular values of a matrix in descending order.

    Parameters
    ----------
    matrix : array_like, shape (..., m, n)
        A real matrix, or a stack of them.
    k : int, optional
        Return only the top `k`. For a large matrix they come from Lanczos
        iteration, which makes no copy of it, unless float32 is too coarse for the
        smallest of them.

    Returns
    -------
    ndarray, shape (..., k) or (..., min(m, n))
        In float64. The top values of a float32 attention matrix have a relative
        error below 1e-5.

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
        single = matrix.dtype == np.float32
        if single and top is not None and top[-1] < _LEAST_IN_FLOAT32 * top[0]:
            top = _lanczos(real_array("matrix", matrix[index]), k)
        values[index] = _dense(matrix[index])[:k] if top is None else top
    return np.asarray(finite_result("a singular value of matrix", values))


def _dense(matrix: Array) -> Array:
    require_memory("the workspace for a full SVD of matrix", (2, *matrix.shape))
    return np.linalg.svd(matrix.astype(np.float64, copy=False), compute_uv=False)


def _lanczos(matrix: Array, k: int) -> Array | None:
    """Return the top k values by block Golub–Kahan iteration; None if it stalls.

    ARPACK follows one vector and silently drops copies of a repeated value. A block
    of k vectors finds them all, and reads the matrix fewer times.
    """
    if not 1e-20 < max(matrix.max(), -matrix.min()) < 1e20:
        return None  # products could leave the range of float32
    if not matrix.flags.forc:
        matrix = np.ascontiguousarray(matrix)  # BLAS would copy it at every product
    eps, (m, n) = np.finfo(matrix.dtype).eps, matrix.shape
    # Basis vectors are rows. A fixed start makes the result reproducible.
    start = np.random.default_rng(0).standard_normal((k, n))
    left, (right, _) = np.empty((0, m)), _extend(np.empty((0, n)), start)
    projected = np.empty((0, 0))  # left @ matrix @ right.T
    for step in range(min(m, n) // (2 * k)):
        left, column = _extend(left, right[-k:].astype(matrix.dtype) @ matrix.T)
        right, row = _extend(right, left[-k:].astype(matrix.dtype) @ matrix)
        projected = np.pad(projected, (0, k))
        projected[:, -k:] = column.T
        if step % 3 == 2:
            vectors, values, _ = np.linalg.svd(projected)
            residuals = np.linalg.norm(vectors[-k:, :k].T @ row[:, -k:], axis=1)
            # The error of a value is of the order of its squared residual.
            if (residuals <= math.sqrt(eps) * values[:k] + eps * values[0]).all():
                return values[:k]
    return None


def _extend(basis: Array, block: Array) -> tuple[Array, Array]:
    """Extend orthonormal rows to span `block`; also return its coordinates in them."""
    block = block.astype(np.float64)
    # Noise at rounding level supplies new directions when the block has too few.
    noise = np.random.default_rng(len(basis) + 1).standard_normal(block.shape)
    new = block + 1e-16 * (np.abs(block).max() or 1) * noise
    for _ in range(3):  # later passes restore the orthogonality lost to rounding
        new = np.linalg.qr((new - (new @ basis.T) @ basis).T)[0].T
    basis = np.vstack([basis, new])
    return basis, block @ basis.T
