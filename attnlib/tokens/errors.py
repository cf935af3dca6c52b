"""The root-mean-square error of a finite context against the line tau x."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import TAU_RANGE
from attnlib._validation import Array, Seed, count, generator, require_memory, scalar
from attnlib.tokens._hybrid import hybrid_errors
from attnlib.tokens._quadrature import query_rule
from attnlib.tokens.one_dimension import scalar_tokens, tilted_means

_DIRECT_UP_TO = 20_000
_HYBRID_FROM = 2_000


def l2_error(tokens: ArrayLike, tau: float) -> float:
    r"""Return :math:`E_n=\|T_n(x)-\tau x\|_{L^2}` over a standard Gaussian query.

    The integral is over the whole line, to a relative error below 1e-6. See
    :doc:`/book/10-local-to-global`.

    Parameters
    ----------
    tokens : array_like, shape (n,)
        The context. The target is :math:`\tau x` whatever their law.
    tau : float
        The strength of attention, from 0 to 10.

    See Also
    --------
    sample_l2_error : Its law for Gaussian tokens, up to n = 1e100.

    Examples
    --------
    One token gives a constant output, so the error is the hypotenuse:

    >>> round(l2_error([3.0], tau=4), 9)
    5.0
    """
    tokens, tau = scalar_tokens(tokens), scalar("tau", tau, *TAU_RANGE)
    # Weight passes between tokens a distance D apart over a stretch 1/(tau D) of
    # queries, within log(n)/(tau D) of 0. Geometric panels resolve every such step.
    first = 1 / min(max(tau * float(np.ptp(tokens)), 1), 1e12)
    panels = math.ceil(math.log(4 / first) / math.log(1.3))
    edges = np.concatenate([[0], np.geomspace(first, 4, panels + 1), np.arange(5, 13)])
    x, mass = query_rule(edges, 10)
    return math.hypot(*np.sqrt(mass) * (tilted_means(tau * x, tokens) - tau * x))


def sample_l2_error(
    n: float,
    tau: float,
    *,
    size: int = 1,
    rng: Seed = None,
    method: Literal["auto", "direct", "hybrid"] = "auto",
) -> Array:
    """Draw :func:`l2_error` for independent contexts of `n` standard Gaussian tokens.

    Parameters
    ----------
    n : int or float
        The number of tokens, from 1 to 1e100; whole if the contexts are drawn.
    tau : float
        The strength of attention, from 0 to 10.
    size : int, optional
        The number of contexts.
    rng : int or numpy.random.Generator, optional
        A seed, or the generator to draw from.
    method : {"auto", "direct", "hybrid"}, optional
        ``"direct"`` draws every token. ``"hybrid"`` draws the 400 or so most
        extreme ones and replaces the rest by their mean and Gaussian noise; it needs
        n ≥ 2,000, and its cost does not grow with `n`. ``"auto"`` is direct up to
        n = 20,000. See :doc:`/book/11-true-rate`.

    Returns
    -------
    ndarray, shape (size,)

    See Also
    --------
    sharp_exponent : The power of n at which these errors fall.

    Examples
    --------
    >>> errors = sample_l2_error(1e100, tau=0.3, size=5, rng=0)
    >>> bool((errors < 1e-49).all())
    True
    """
    n, tau = scalar("n", n, 1, 1e100), scalar("tau", tau, *TAU_RANGE)
    size, random = count("size", size, 0), generator(rng)
    require_memory("the result for this size", (size,))
    if method not in ("auto", "direct", "hybrid"):
        raise ValueError(f"method must be 'auto', 'direct' or 'hybrid'; got {method!r}")
    if method == "hybrid" or (method == "auto" and n > _DIRECT_UP_TO):
        n = scalar("n, for the hybrid method,", n, _HYBRID_FROM)
        return hybrid_errors(n, tau, size, random)
    n = count("n", n)
    require_memory(f"the workspace for n={n:g} real tokens", (5, n))
    return np.array([l2_error(random.standard_normal(n), tau) for _ in range(size)])
