import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from attnlib import attend_1d

rng = np.random.default_rng(0)
CONTEXTS = {
    "gaussian": rng.standard_normal(20_000),
    "cauchy": rng.standard_cauchy(20_000),
    "tied": rng.integers(-2, 3, 20_000),
    "far from zero": 1e6 + rng.standard_normal(5000),
    "one outlier": np.append(rng.standard_normal(5000), 1e15),
    "constant": np.full(100, 0.3),
    "single": np.array([2.0]),
}


@pytest.mark.parametrize("name", CONTEXTS)
@pytest.mark.parametrize("tau", [0, 1e-9, 1, 300, 1e12])
def test_equals_the_plain_sum(name, tau):
    y, t = CONTEXTS[name], tau * np.linspace(-4, 4, 81)[:, None]
    weights = softmax(t * (y - np.where(t > 0, y.max(), y.min())), axis=1)
    error = np.abs(attend_1d(np.linspace(-4, 4, 81), y, tau) - weights @ y)
    assert (error <= 1e-13 * (weights @ np.abs(y))).all()


def test_saturates_when_the_tilt_overflows():
    assert attend_1d([-1e300, 1e300], [-3, 1, 50], 1e300).tolist() == [-3, 50]


def test_shapes_and_untouched_input():
    tokens = np.array([1.0, -1.0])
    assert isinstance(attend_1d(0.3, tokens, 2), float)
    assert_allclose(attend_1d([[0.3], [1]], tokens, 2), np.tanh([[0.6], [2]]))
    assert attend_1d([], tokens, 1).shape == (0,)
    assert tokens.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("x", "tokens", "tau", "message"),
    [
        (np.nan, [1], 1, "x must be finite"),
        (1, [], 1, "at least one token"),
        (1, [[1, 2]], 1, "tokens must have shape"),
        (1, [1], -1, "tau must be at least 0"),
    ],
)
def test_bad_input(x, tokens, tau, message):
    with pytest.raises(ValueError, match=message):
        attend_1d(x, tokens, tau)
