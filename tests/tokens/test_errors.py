import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import quad
from scipy.special import softmax

from attnlib import guaranteed_exponent, l2_error, sample_l2_error, sharp_exponent
from attnlib.tokens import _hybrid, _quadrature

rng = np.random.default_rng(0)
CONTEXTS = [
    *(rng.standard_normal(n) for n in (1, 2, 7, 3000)),
    rng.standard_cauchy(500),
    np.append(np.zeros(3000), 400),
]


@pytest.mark.parametrize("tokens", CONTEXTS, ids=len)
@pytest.mark.parametrize("tau", [0, 0.01, 1, 10])
def test_l2_error_against_adaptive_quadrature(tokens, tau):
    def integrand(x):
        return (softmax(tau * x * tokens) @ tokens - tau * x) ** 2 * np.exp(-x * x / 2)

    edges = np.geomspace(1e-5, 30, 14)
    pieces = itertools.pairwise([*-edges[::-1], *edges])
    total = sum(quad(integrand, *piece, epsabs=1e-15)[0] for piece in pieces)
    assert_allclose(l2_error(tokens, tau) ** 2, total / np.sqrt(2 * np.pi), rtol=1e-7)


@pytest.mark.parametrize("tau", [0.3, 1, 10])
def test_hybrid_has_the_law_of_real_contexts(tau):
    direct = sample_l2_error(2000, tau, size=700, rng=1, method="direct")
    hybrid = sample_l2_error(2000, tau, size=700, rng=2, method="hybrid")
    assert stats.ks_2samp(direct, hybrid).pvalue > 1e-4


@pytest.mark.parametrize("n", [1e5, 1e100])
def test_without_attention_the_error_is_that_of_a_mean(n):
    scaled = np.sqrt(n) * sample_l2_error(n, 0, size=500, rng=3)
    assert stats.kstest(scaled, "halfnorm").pvalue > 1e-4


@pytest.mark.parametrize("n", [1e5, 1e100])
@pytest.mark.parametrize("tau", [0.5, 0.7, 1.5, 10])
def test_hybrid_quadrature_has_converged(monkeypatch, n, tau):
    coarse = sample_l2_error(n, tau, size=5, rng=4)
    fine_rule = _quadrature.query_rule(np.arange(0, 30, 0.04), 6)
    monkeypatch.setattr(_hybrid, "_queries", lambda *_: fine_rule)
    assert_allclose(coarse, sample_l2_error(n, tau, size=5, rng=4), rtol=1e-4)


def test_integers_and_floats_mean_the_same():
    for n in 1, 50, 10**100:
        assert_array_equal(
            sample_l2_error(n, 1, rng=0), sample_l2_error(float(n), 1, rng=0)
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: l2_error([1], 11), "tau must be between 0 and 10"),
        (lambda: sample_l2_error(0, 1), "n must be positive"),
        (lambda: sample_l2_error(2.5, 1), "n must be a whole"),
        (lambda: sample_l2_error(1e101, 1), "n must be between"),
        (lambda: sample_l2_error(10, 1, method="hybrid"), "at least 2000"),
        (lambda: sample_l2_error(1e20, 1, method="direct"), "too large"),
        (lambda: sample_l2_error(10, 1, method="fast"), "method must be"),
        (lambda: sharp_exponent(-1), "tau must be at least 0"),
        (lambda: guaranteed_exponent(np.nan), "tau must be finite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
