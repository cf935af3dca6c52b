import numpy as np
import pytest

from attnlib import BulkLaw, outlier_probability
from attnlib.explorers._visibility import spike, top_score


@pytest.mark.parametrize(("n", "rho", "beta"), [(1e3, 1, 0.9), (1e6, 16, 1.2)])
def test_the_quantile_at_the_outlier_probability_is_the_threshold(n, rho, beta):
    level = 1 - outlier_probability(n, n / rho, beta)
    np.testing.assert_allclose(
        spike(n, beta, top_score(n, rho, level)),
        BulkLaw(beta, rho).spike_threshold,
        rtol=1e-7,
    )
