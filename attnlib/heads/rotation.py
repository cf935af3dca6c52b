"""A null test that keeps the means and covariances of a head."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from attnlib._validation import Array, Seed, count, generator, require_memory, scalar
from attnlib.heads._display import InWords
from attnlib.heads._progress import progress
from attnlib.heads.head import Head, one_head, weights_with
from attnlib.spectrum.svd import singular_values

_EXACT_UP_TO = 400  # tokens; for so few, float32 saves no time


@dataclass(frozen=True, eq=False, repr=False)
class RotationResult(InWords):
    """What :func:`rotation_test` returns. It prints, and displays, in words.

    Attributes
    ----------
    statistic : float
        The statistic of the head itself.
    pvalue : float
        Two-sided: twice the smaller tail.
    null_distribution : numpy.ndarray
        The statistic of each draw.
    """

    statistic: float
    pvalue: float
    null_distribution: Array
    _name: str

    def __str__(self) -> str:
        null = self.null_distribution
        least = self.pvalue <= 2 / (len(null) + 1)
        verdict = "Such a value does not show that the head is"
        if self.pvalue <= 0.05:
            verdict = "At the 5% level this rejects chance: the head is"
        return (
            f"The head's {self._name} is {self.statistic:.3g}. In {len(null)} "
            "rotations, which keep only the means and covariances of Q and K, it "
            f"ranges from {null.min():.3g} to {null.max():.3g}, with median "
            f"{np.median(null):.3g}. The two-sided p-value is {self.pvalue:.2g}"
            f"{', the least that so few draws can give' if least else ''}. "
            f"{verdict} more than Gaussian noise with those means and covariances."
        )


def rotation_test(
    head: Head,
    statistic: Callable[[Array], float] | None = None,
    *,
    draws: int = 199,
    rng: Seed = None,
) -> RotationResult:
    """Test whether a head is more than the means and covariances of its Q and K.

    Each draw rotates the centred queries, and independently the centred keys, along
    the token axis. That keeps their sample means and covariances exactly, and
    destroys all else, such as clusters and positions. The scale, mask and cap stay.
    The test is exact when queries and keys are independent Gaussian samples, of
    any means and covariances. See :doc:`/book/17-your-model`.

    Parameters
    ----------
    head : Head
        With at least three tokens, which may be fewer than its dimensions.
    statistic : callable, optional
        Takes an attention matrix and returns a number. The default is the second
        singular value. Beyond 400 tokens its draws have five digits, and more
        wherever the p-value depends on them.
    draws : int, optional
        The number of rotations. The p-value is at least ``2 / (draws + 1)``.
    rng : int or numpy.random.Generator, optional
        A seed, or the generator to draw from.

    Returns
    -------
    RotationResult
        With the attributes of a result of ``scipy.stats.monte_carlo_test``.

    See Also
    --------
    survey : Tests a head against the isotropic model.

    References
    ----------
    Langsrud :cite:`langsrud2005` describes rotation tests.

    Examples
    --------
    When each query is its own key, the diagonal is heavier than in any rotation:

    >>> x = np.random.default_rng(0).standard_normal((40, 8))
    >>> rotation_test(Head(x, x), np.trace, rng=1).pvalue
    0.01
    """
    head, draws, random = one_head(head), count("draws", draws), generator(rng)
    if len(head.q) < 3:
        raise ValueError(f"head needs 3 tokens to be rotated; it has {len(head.q)}")
    name = f"statistic ({getattr(statistic, '__name__', 'your function')})"
    if statistic is None:
        statistic, name = _second_singular_value, "second singular value"
    if not callable(statistic):
        raise TypeError(
            f"statistic must be a function of the attention matrix; got {statistic!r}"
        )
    require_memory("the null distribution for draws", (draws,))

    def measure(function: Callable[[Array], float], q: Array, k: Array) -> float:
        return scalar("the value of statistic", function(weights_with(head, q, k)))

    observed, null = measure(statistic, head.q, head.k), np.empty(draws)
    if statistic is _second_singular_value and len(head.q) > _EXACT_UP_TO:
        statistic = partial(_screened, observed=observed)
    rotated_q, rotated_k = rotations(head.q, random), rotations(head.k, random)
    for draw in progress(range(draws), "rotations"):
        null[draw] = measure(statistic, rotated_q(), rotated_k())
    tie = 1e-12 * abs(observed)  # rounding must not separate equal values
    tail = min(np.sum(null <= observed + tie), np.sum(null >= observed - tie))
    pvalue = min(2 * (int(tail) + 1) / (draws + 1), 1.0)
    return RotationResult(observed, pvalue, null, name)


def _second_singular_value(weights: Array) -> float:
    s1, s2 = singular_values(weights, 2)
    return float(s2) if s2 > 1e-12 * s1 else 0.0  # rank one, but for rounding


def _screened(weights: Array, observed: float) -> float:
    """Return s2 from float32, unless that is too coarse to rank it with `observed`."""
    single = np.maximum(weights, 1e-20, dtype=np.float32)  # subnormals are slow
    s1, s2 = singular_values(single, 2)
    settled = abs(s2 - observed) > 1e-5 * s2 and s2 > 1e-3 * s1
    return float(s2) if settled else _second_singular_value(weights)


def rotations(x: Array, random: np.random.Generator) -> Callable[[], Array]:
    """Return a sampler of Ox, with O a Haar rotation that fixes the constant vector.

    The centred x is a frame times `root`, and rotating a frame gives a uniform one.
    """
    x = x.astype(np.float64)
    (n, p), mean = x.shape, x.mean(axis=0)
    if p < n:
        # The symmetric root is unique, so a seed gives the same draws on any BLAS.
        _, values, axes = np.linalg.svd(x - mean, full_matrices=False)
        root = axes.T * values @ axes
    else:
        root = linalg.helmert(n) @ (x - mean)

    def draw() -> Array:
        noise = random.standard_normal((n, len(root)))
        return np.asarray(mean + _frame_times(noise - noise.mean(axis=0), root))

    return draw


def _frame_times(noise: Array, root: Array) -> Any:
    """Return Q @ root, where noise = QR and R has a positive diagonal."""
    if len(noise) > 4 * len(root):  # so well conditioned that the quick route is safe
        # Not SciPy's solver: the idle threads of its own BLAS would slow NumPy's.
        return noise @ np.linalg.solve(np.linalg.cholesky(noise.T @ noise).T, root)
    frame, triangle = np.linalg.qr(noise)
    return frame * np.sign(np.diag(triangle)) @ root
