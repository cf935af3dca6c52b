"""A Gaussian context too large to draw: exact extremes, and noise for the rest.

The tokens beyond ±c are drawn as a Poisson process. Those within are replaced by
their mean measure plus Gaussian white noise of the same intensity. Chapter 11
derives the scheme and tests it against real contexts.
"""

import math

import numpy as np
from scipy import special

from attnlib._validation import Array
from attnlib.tokens._quadrature import legendre_rule, query_rule

_TAIL_TOKENS = 200  # expected on each side
_NOISE_NODES = 128
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_NEGLIGIBLE = -600.0  # exp is slow where it underflows


def hybrid_errors(n: float, tau: float, size: int, rng: np.random.Generator) -> Array:
    """Draw `size` values of E_n, at a cost that does not depend on n."""
    log_n, cut = math.log(n), -float(special.ndtri(_TAIL_TOKENS / n))
    x, query_mass = _queries(log_n, tau, cut)
    # Negative queries see the mirrored context, so only t > 0 is needed.
    t, query_mass = tau * x[len(x) // 2 :], query_mass[len(x) // 2 :]

    # Every sum is divided by the larger of the mean of the inner tokens and the
    # weight of one token at the cut.
    log_inner = special.log_ndtr(cut - t)
    log_inner += np.log1p(-np.exp(special.log_ndtr(-cut - t) - log_inner))
    log_full = log_n + t * t / 2
    log_unit = np.maximum(log_full + log_inner, t * cut)
    inner_mass = np.exp(log_full + log_inner - log_unit)
    inner_pull = np.expm1(-2 * cut * t) * np.exp(
        log_n + t * cut - cut * cut / 2 - _LOG_ROOT_TWO_PI - log_unit
    )

    nodes, weights = legendre_rule(_NOISE_NODES)
    y = cut * nodes
    log_variance = log_n + np.log(cut * weights) - y * y / 2 - _LOG_ROOT_TWO_PI
    noise_mass = _exp(np.outer(t, y) + log_variance / 2 - log_unit[:, None])
    noise_pull = noise_mass * (y - t[:, None])

    errors = np.empty(size)
    for draw in range(size):
        noise = rng.standard_normal(_NOISE_NODES)
        upper, lower = _beyond_cut(n, rng), _beyond_cut(n, rng)
        outer = np.concatenate([upper, -lower])
        squared = 0.0
        for tokens, xi in (outer, noise), (-outer, noise[::-1]):
            shift = np.maximum(t * tokens.max() - log_unit, 0)
            mass = _exp(np.outer(t, tokens) - (log_unit + shift)[:, None])
            total, shrink = mass.sum(axis=1), np.exp(-shift)
            pull = mass @ tokens - t * total + shrink * (inner_pull + noise_pull @ xi)
            total += shrink * (inner_mass + noise_mass @ xi)
            squared += query_mass @ (pull / total) ** 2
        errors[draw] = math.sqrt(squared)
    return errors


def _queries(log_n: float, tau: float, cut: float) -> tuple[Array, Array]:
    """Cover all queries whose density is not far below 1/n, finely until saturation."""
    end = math.sqrt(2 * log_n + 60)
    saturated = (cut + 6) / tau if tau * end > cut + 6 else end
    edges = np.linspace(0, saturated, 21)
    if saturated < end:
        edges = np.append(edges, np.geomspace(saturated, end, 9)[1:])
    return query_rule(edges, 6)


def _beyond_cut(n: float, rng: np.random.Generator) -> Array:
    ranks = _TAIL_TOKENS * (1 - rng.random(rng.poisson(_TAIL_TOKENS)))
    tokens: Array = -special.ndtri(ranks / n)
    return tokens


def _exp(exponents: Array) -> Array:
    np.maximum(exponents, _NEGLIGIBLE, out=exponents)
    result: Array = np.exp(exponents, out=exponents)
    return result
