"""A fixed head that reads Gaussian tokens."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import (
    Array,
    Seed,
    count,
    finite_result,
    generator,
    real_array,
    require_memory,
)
from attnlib.attention import attend


class GaussianHead:
    r"""An attention head whose tokens are drawn from :math:`N(m,\Sigma)`.

    A query :math:`x` gives the token :math:`y` the score :math:`\langle Bx,y\rangle`
    and reads the value :math:`Vy`. See :doc:`/book/08-gaussian-tilting`.

    Parameters
    ----------
    B : array_like, shape (d, d)
        The query and key projections combined, scaling included. A number stands
        for a 1 × 1 matrix.
    V : array_like, shape (r, d), optional
        The value projection; the identity by default.
    cov : array_like, shape (d, d), optional
        The token covariance, positive semidefinite; the identity by default.
        An eigenvalue below 1e-15 of the largest counts as zero.
    mean : array_like, shape (d,), optional
        The token mean; zero by default.

    See Also
    --------
    attend_1d : A faster route for scalar tokens.
    sharp_exponent : The rate of convergence, from the :attr:`horizon`.

    References
    ----------
    L. Bohbot, C. Letrouit, G. Peyré and F.-X. Vialard, "Token sample complexity of
    attention", ICML, 2026. arXiv:2512.10656.

    Examples
    --------
    >>> head = GaussianHead([[0, 1], [0, 0]], cov=[[4, 0], [0, 1]])
    >>> head.population([0, 1]), head.horizon
    (array([4., 0.]), 2.0)
    """

    def __init__(
        self,
        B: ArrayLike,
        V: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        mean: ArrayLike | None = None,
    ) -> None:
        self._B = _frozen("B", B, 2)
        d = len(self._B)
        self._V = _frozen("V", np.eye(d) if V is None else V, 2)
        self._cov = _frozen("cov", np.eye(d) if cov is None else cov, 2)
        self._mean = _frozen("mean", np.zeros(d) if mean is None else mean, 1)
        for name, array, shape in [
            ("B", self._B, (d, d)),
            ("V", self._V, (len(self._V), d)),
            ("cov", self._cov, (d, d)),
            ("mean", self._mean, (d,)),
        ]:
            if array.shape != shape:
                raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
        # A singular covariance that was computed in float32 is off by its rounding.
        is_single = np.asarray(cov).dtype in (np.float16, np.float32)
        self._root = _square_root(self._cov, 5e-7 if is_single else 1e-13)

    def __repr__(self) -> str:
        return f"<GaussianHead from dimension {len(self.B)} to {len(self.V)}>"

    @property
    def B(self) -> Array:
        """The score matrix."""
        return self._B

    @property
    def V(self) -> Array:
        """The value matrix."""
        return self._V

    @property
    def cov(self) -> Array:
        """The token covariance."""
        return self._cov

    @property
    def mean(self) -> Array:
        """The token mean."""
        return self._mean

    @property
    @np.errstate(over="ignore", invalid="ignore")
    def horizon(self) -> float:
        r"""The operator norm :math:`H=\|\Sigma^{1/2}B\Sigma^{1/2}\|`."""
        whitened = self._root @ self.B @ self._root
        return float(np.linalg.norm(finite_result("B times cov", whitened), 2))

    @np.errstate(over="ignore", invalid="ignore")
    def population(self, x: ArrayLike) -> Array:
        r"""Return :math:`T(x)=V(m+\Sigma Bx)`, from shape (..., d) to (..., r)."""
        output = (self.mean + self._tilt(x) @ self.cov) @ self.V.T
        return np.asarray(finite_result("the output at x", output))

    @np.errstate(over="ignore", invalid="ignore")
    def empirical(self, x: ArrayLike, tokens: ArrayLike) -> Array:
        """Return :math:`T_n(x)`, attention over the rows of `tokens`.

        `x` has shape (d,) or (..., m, d), and `tokens` has shape (..., n, d).
        Leading axes broadcast, so that one call can read many contexts.
        """
        tilt, tokens = self._tilt(x), real_array("tokens", tokens)
        if tokens.ndim < 2 or tokens.shape[-1] != len(self.B) or not tokens.shape[-2]:
            raise ValueError(
                f"tokens must have shape (..., n, {len(self.B)}) with at least one "
                f"token; got {tokens.shape}"
            )
        try:
            average = attend(np.atleast_2d(tilt), tokens, tokens, scale=1)
        except ValueError as error:
            raise ValueError(
                f"x (as q) cannot attend to tokens (as k): {error}"
            ) from None
        output = (average[..., 0, :] if tilt.ndim == 1 else average) @ self.V.T
        return np.asarray(finite_result("V times tokens", output))

    @np.errstate(over="ignore", invalid="ignore")
    def clt_covariance(self, x: ArrayLike) -> Array:
        r"""Return the covariance of the normal limit of :math:`\sqrt n(T_n(x)-T(x))`.

        With :math:`t=Bx` it is
        :math:`e^{t^\top\Sigma t}\,V(\Sigma+\Sigma tt^\top\Sigma)V^\top`, of shape
        (..., r, r). See :doc:`/book/09-one-query`.
        """
        tilt = self._tilt(x)
        shift = tilt @ self.cov
        penalty = np.exp((tilt * shift).sum(axis=-1))[..., None, None]
        moved = shift @ self.V.T
        spread = self.V @ self.cov @ self.V.T + moved[..., None] * moved[..., None, :]
        return np.asarray(finite_result("the covariance at x", penalty * spread))

    def sample_tokens(self, n: int, rng: Seed = None) -> Array:
        """Draw `n` tokens as the rows of an array; `rng` is a seed or a Generator."""
        shape = count("n", n), len(self.B)
        require_memory(f"the workspace for n={n} tokens", (2, *shape))
        tokens: Array = generator(rng).standard_normal(shape) @ self._root
        tokens += self.mean
        return tokens

    def _tilt(self, x: ArrayLike) -> Array:
        x = np.atleast_1d(real_array("x", x))
        if x.shape[-1] != len(self.B):
            raise ValueError(f"x must have shape (..., {len(self.B)}); got {x.shape}")
        return np.asarray(finite_result("B times x", x @ self.B.T))


def _frozen(name: str, value: ArrayLike, ndim: int) -> Array:
    array = np.array(real_array(name, value), ndmin=ndim)
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    array.flags.writeable = False
    return array


@np.errstate(over="ignore", invalid="ignore")
def _square_root(cov: Array, rounding: float) -> Array:
    """Return the symmetric root, which is unique and exists for a singular `cov`."""
    slack = rounding * finite_result("the trace of cov", np.abs(cov).trace())
    if np.abs(cov - cov.T).max() > slack:
        raise ValueError("cov must be symmetric")
    values, vectors = np.linalg.eigh(cov)
    if values[0] < -slack:
        raise ValueError(
            f"cov must be positive semidefinite; it has the eigenvalue {values[0]:.3g}"
        )
    # The root of a rounding error is 1e-8, enough to push tokens off their subspace.
    values[values < 4 * np.finfo(float).eps * values[-1]] = 0
    return np.asarray((vectors * np.sqrt(values)) @ vectors.T)
