"""Laws that must hold everywhere, at seeded random points of the supported range."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import attnlib


@pytest.fixture(params=range(40))
def rng(request):
    return np.random.default_rng(request.param)


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


@pytest.fixture
def law(rng):
    # Half the draws of beta are uniform, or large values would hardly occur.
    beta = rng.choice([log_uniform(rng, 1e-6, 20), rng.uniform(0.1, 20)])
    return attnlib.BulkLaw(beta, log_uniform(rng, 1e-5, 1e4))


def test_density_has_unit_mass_and_the_right_mean(law):
    # The tanh-sinh rule does not mind the singular ends.
    u = np.linspace(-4, 3, 3501)
    fraction = 1 / (1 + np.exp(-np.pi * np.sinh(u)))
    weights = 0.002 * np.pi * np.cosh(u) * fraction * (1 - fraction)
    totals = np.zeros(2)
    for low, high in law.intervals:
        x = low + (high - low) * fraction
        totals += (high - low) * weights * law.pdf(x) @ np.vander(x, 2)
    assert_allclose(totals, [np.expm1(law.beta**2), 1], rtol=1e-6)


def test_cdf_and_ppf_are_inverse(law, rng):
    p = np.sort(np.append(rng.random(50), [1e-9, 1 - 1e-6]))
    x = law.ppf(p)
    assert (np.diff(x) > 0).all()
    assert_allclose(law.cdf(x), p, rtol=1e-9)


def test_density_is_the_boundary_value_of_the_stieltjes_transform(law, rng):
    x = law.ppf(rng.uniform(0.01, 0.99, 10))
    assert_allclose(law.stieltjes(x * (1 + 1e-15j)).imag / np.pi, law.pdf(x), rtol=1e-8)


def test_edge_never_falls(rng):
    beta = np.sort(log_uniform(rng, 1e-6, 20, 60))
    edge = attnlib.bulk_edge(beta[:, None], np.sort(log_uniform(rng, 1e-5, 1e4, 60)))
    assert (edge[1:] >= edge[:-1] * (1 - 1e-14)).all()
    assert (edge[:, 1:] >= edge[:, :-1] * (1 - 1e-14)).all()


def test_rows_sum_to_one_and_outputs_stay_in_the_hull(rng):
    n, p = rng.integers(1, 40, 2)
    q, k, v = rng.standard_normal((3, n, p))
    options = {
        "scale": log_uniform(rng, 1e-6, 1e6),
        "mask": (rng.random((n, n)) < 0.6) | np.eye(n, dtype=bool),
        "causal": rng.random() < 0.5,
    }
    weights = attnlib.attention_matrix(q, k, **options)
    assert (weights >= 0).all()
    assert_allclose(weights.sum(axis=1), 1, rtol=1e-13)
    output, directions = (
        attnlib.attend(q, k, v, **options),
        rng.standard_normal((p, 50)),
    )
    assert_allclose(output, weights @ v, atol=1e-13)
    assert (output @ directions <= (v @ directions).max(axis=0) + 1e-12).all()


def test_binned_sums_equal_plain_ones(rng):
    tokens = rng.standard_t(log_uniform(rng, 1, 30), int(log_uniform(rng, 1, 3e4)))
    x, tau = rng.standard_normal(60), log_uniform(rng, 1e-4, 1e3)
    expected = softmax(np.outer(tau * x, tokens), axis=1) @ tokens
    assert_allclose(attnlib.attend_1d(x, tokens, tau), expected, rtol=1e-11, atol=1e-13)


def test_top_values_equal_the_full_svd(rng):
    beta, p, k = log_uniform(rng, 1e-3, 20), rng.integers(1, 900), rng.integers(1, 9)
    matrix = attnlib.sample_attention(420, p, beta, causal=rng.random() < 0.3, rng=rng)
    expected = np.linalg.svd(matrix, compute_uv=False)[:k]
    assert_allclose(attnlib.singular_values(matrix, k), expected, rtol=1e-9, atol=1e-13)
