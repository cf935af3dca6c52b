import numpy as np
import pytest
from numpy.testing import assert_allclose

from attnlib import tracy_widom


def test_published_values():
    expected = [0.0696001188674, 0.831908066203, 0.989597571085]
    assert_allclose(tracy_widom.cdf([-3, 0, 2]), expected, rtol=0, atol=1e-12)


def test_mass_mean_and_variance():
    x = np.arange(-9, 14, 0.25)
    mass = 0.25 * tracy_widom.pdf(x)
    moments = [mass.sum(), mass @ x, mass @ x**2 - (mass @ x) ** 2]
    assert_allclose(moments, [1, -1.2065335746, 1.6077810346], rtol=0, atol=1e-10)


def test_right_tail_keeps_relative_accuracy():
    leading = np.exp(-2 / 3 * 50**1.5) / (4 * np.sqrt(np.pi) * 50**0.75)
    assert_allclose(tracy_widom.sf(50), leading, rtol=0.01)


def test_quantiles_and_ends():
    p = np.array([[0, 1e-9, 0.05], [0.5, 0.999, 1]])
    assert_allclose(tracy_widom.cdf(tracy_widom.ppf(p)), p, rtol=1e-6)
    assert tracy_widom.pdf([-np.inf, -50, 500]).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="x must be finite"):
        tracy_widom.cdf(np.nan)
    with pytest.raises(ValueError, match="probability"):
        tracy_widom.ppf(2)
