import functools
import math

import numpy as np
import pytest
from scipy import stats

from attnlib import limit_singular_values


def by_quadrature(sigma, mean):
    """Singular values of the kernel exp(qy)/Z(q) on L²(N(0, 1)), with q = σx + μ."""
    x, step = np.linspace(-36, 36, 289, retstep=True)
    query, root = sigma * x[:, None] + mean, stats.norm.logpdf(x) / 2
    kernel = np.exp(root[:, None] + query * x - query**2 / 2 + root)
    return np.linalg.svd(step * kernel, compute_uv=False)[:40]


@pytest.mark.parametrize(
    ("sigma", "mean"),
    [
        ([0.5], [0]),
        ([0.69], [0]),
        ([0.3], [-2]),
        ([0.2, 0.6, 0.4], [1, 0.5, 0]),
        ([0.4, 0, 0.4], [0, 1.5, 0]),
    ],
)
def test_against_quadrature_of_the_operator(sigma, mean):
    products = functools.reduce(np.kron, map(by_quadrature, sigma, mean))
    expected = np.sort(products)[::-1][:30]
    np.testing.assert_allclose(
        limit_singular_values(sigma, 30, mean=mean),
        expected,
        rtol=1e-10,
        atol=1e-14 * expected[0],  # the rounding of the SVD
    )


def test_the_squares_add_up_to_the_mean_of_exp_q_squared():
    sigma = np.array([0.3, 0.25, 0.2, 0.1])
    values = limit_singular_values(sigma, 10_000)
    assert values @ values == pytest.approx(np.prod(1 - 2 * sigma**2) ** -0.5, 1e-12)


@pytest.mark.parametrize("sigma", [0, 1e-200, 1e-30, 1e-5])
def test_a_weak_direction_gives_its_powers(sigma):
    expected = [1, sigma, sigma**2, sigma**3]
    np.testing.assert_allclose(limit_singular_values(sigma, 4), expected, rtol=1e-14)


def test_many_equal_directions_give_a_flat_step():
    values = limit_singular_values(np.full(1024, 1e-6), 1026)
    np.testing.assert_allclose(values, [1, *[1e-6] * 1024, 1e-12], rtol=1e-12)


@pytest.mark.parametrize(
    ("sigma", "k", "mean", "message"),
    [
        (1 / math.sqrt(2), 3, None, "sigma must be below"),
        ([0.1, math.sqrt(0.5)], 3, None, "sigma must be below"),
        (-0.1, 3, None, "sigma must be at least 0"),
        (np.nan, 3, None, "sigma must be finite"),
        ([], 3, None, "sigma must be a number or a vector"),
        ([[0.1]], 3, None, "sigma must be a number or a vector"),
        (0.5, 0, None, "k must"),
        (0.5, 10**9, None, "k must"),
        ([0.5, 0.1], 3, 1, "mean needs sigma's shape"),
        (0.5, 3, 1e3, "mean overflows"),
    ],
)
def test_bad_input_is_named(sigma, k, mean, message):
    with pytest.raises(ValueError, match=message):
        limit_singular_values(sigma, k, mean=mean)
