import math

import mpmath as mp
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import brentq

from attnlib import bulk_edge, silverstein_map


def by_quadrature(q, beta, rho, derivative=0):
    """The defining integral, in the angle that parametrises Marchenko–Pastur."""
    a, b = math.expm1(beta**2) - beta**2, beta**2

    def term(t):
        return (t / (1 - q * t)) ** (derivative + 1)

    def integrand(angle):
        x = 1 + rho + 2 * math.sqrt(rho) * math.cos(angle)
        return term(a + b * x) * 2 * math.sin(angle) ** 2 / (math.pi * x)

    total = quad(integrand, 0, math.pi, epsabs=0, epsrel=1e-12)[0]
    if rho > 1:
        total += (1 - 1 / rho) * term(a)
    return math.factorial(derivative) * (total - (-1 / q) ** (derivative + 1))


@pytest.mark.parametrize("derivative", [0, 1, 2])
@pytest.mark.parametrize("rho", [0.25, 4])
@pytest.mark.parametrize("q", [-3, 1e-3, 0.3, 12, 25, 100])
def test_every_branch_equals_the_integral(q, rho, derivative):
    value = silverstein_map(q, 0.5, rho, derivative=derivative)
    assert_allclose(value, by_quadrature(q, 0.5, rho, derivative), rtol=1e-10)


def test_regular_at_one_over_a_when_there_is_no_atom():
    q = 1 / (math.e - 2)
    assert_allclose(silverstein_map(q, 1, 0.25), by_quadrature(q, 1, 0.25), rtol=1e-10)


@pytest.mark.parametrize(("beta", "rho"), [(0.5, 0.1), (1, 1), (0.75, 6)])
def test_edge_is_the_minimum_of_the_integral(beta, rho):
    top = math.expm1(beta**2) + beta**2 * (rho + 2 * math.sqrt(rho))
    q = brentq(by_quadrature, 1e-3 / top, 0.999 / top, args=(beta, rho, 1))
    assert_allclose(bulk_edge(beta, rho), by_quadrature(q, beta, rho), rtol=1e-12)


@pytest.mark.parametrize("beta", [1e-6, 1e-3, 0.44, 0.45, 3, 20])
@pytest.mark.parametrize("rho", [1e-5, 1, 9, 1e4])
def test_edge_in_high_precision(beta, rho):
    with mp.workdps(250):
        b, r = mp.mpf(beta) ** 2, mp.mpf(rho)
        a, low, high = mp.expm1(b) - b, (1 - mp.sqrt(r)) ** 2, (1 + mp.sqrt(r)) ** 2

        def closed_form(q):
            z = b * q / (1 - a * q)
            root = mp.sqrt((1 - high * z) * (1 - low * z))
            return (1 - (1 - r) * z - root) / (2 * r * z * q * (1 - a * q))

        left, right = mp.mpf(0), 1 / (a + b * high)
        for _ in range(70):
            x, y = (2 * left + right) / 3, (left + 2 * right) / 3
            left, right = (left, y) if closed_form(x) < closed_form(y) else (x, right)
        assert_allclose(bulk_edge(beta, rho), float(closed_form(left)), rtol=1e-12)


def test_broadcasting():
    edges = bulk_edge([[0.5], [1]], [1, 2, 3])
    assert edges.shape == (2, 3)
    assert isinstance(bulk_edge(1, 3), float)
    assert_allclose(edges[1, 2], bulk_edge(1, 3), rtol=1e-15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bulk_edge([1, -1], 1), "beta must be positive"),
        (lambda: bulk_edge(1, 1e5), "rho must be between"),
        (lambda: bulk_edge([1, 2], [1, 2, 3]), "beta and rho do not broadcast"),
        (lambda: silverstein_map(0, 1, 1), "q must not be 0"),
        (lambda: silverstein_map(0.5, 1, 1), "1/q must lie off the support"),
        (lambda: silverstein_map(1e-200, 1, 1, derivative=2), "overflows"),
        (lambda: silverstein_map(0.1, 1, 1, derivative=3), "derivative must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
