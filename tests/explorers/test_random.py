import numpy as np
from scipy import stats

from attnlib.explorers._random import normals


def test_a_longer_draw_extends_a_shorter_one():
    np.testing.assert_array_equal(normals(5, 1, 7), normals(5, 1, 100)[:7])


def test_draws_are_standard_normal():
    assert stats.kstest(normals(0, 0, 10**6), "norm").pvalue > 1e-4


def test_neighbouring_seeds_streams_and_draws_are_uncorrelated():
    size = 10**5
    rows = [normals(seed, stream, size + 2) for seed in range(4) for stream in range(5)]
    shifted = [row[lag : lag + size] for row in rows for lag in range(3)]
    correlations = np.corrcoef(shifted)[np.triu_indices(len(shifted), 1)]
    # Of 1,770 normal values, one exceeds 5.5 deviations with probability 7e-5.
    assert abs(correlations).max() < 5.5 / np.sqrt(size)
