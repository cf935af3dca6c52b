"""Quadrature over a standard Gaussian query."""

import functools

import numpy as np

from attnlib._validation import Array

legendre_rule = functools.cache(np.polynomial.legendre.leggauss)


def query_rule(edges: Array, order: int) -> tuple[Array, Array]:
    """Return nodes and weights for N(0, 1), on panels from 0 up and their mirrors."""
    nodes, weights = legendre_rule(order)
    half = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + half * (1 + nodes)).ravel()
    mass = (half * weights).ravel() * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    return np.concatenate([-x, x]), np.tile(mass, 2)
