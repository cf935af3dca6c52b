import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from attnlib import MarchenkoPastur


@pytest.mark.parametrize("rho", [0.01, 0.5, 1, 4])
def test_methods_against_quadrature(rho):
    law = MarchenkoPastur(rho)
    low, high = law.support()

    def mean(f, upto=high):
        return law.atom * f(0) + quad(lambda x: f(x) * law.pdf(x), low, upto)[0]

    for k in range(5):
        assert_allclose(law.moment(k), mean(lambda x, k=k: x**k), rtol=1e-8)
    assert_allclose(law.cdf(1 + rho), mean(lambda x: 1, 1 + rho), rtol=1e-8)
    for z in [-2, 0, 0.5 / high] + ([2 / low] if low else []):
        expected = mean(lambda x, z=z: 1 / (1 - z * x))
        assert_allclose(law.moment_series(z), expected, rtol=1e-8)


def test_off_the_support():
    law = MarchenkoPastur(4)
    assert law.cdf([-1, 0, 0.5, 9, np.inf]).tolist() == [0, 0.75, 0.75, 1, 1]
    assert not law.pdf([-1, 0, 0.5, 9, np.inf]).any()
    with pytest.raises(ValueError, match="1/z must lie off"):
        law.moment_series(0.5)
    with pytest.raises(ValueError, match="rho must be positive"):
        MarchenkoPastur(0)
