import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, svdvals

from attnlib import sample_attention, singular_values
from attnlib.spectrum import svd

A = sample_attention(600, 300, 0.5, rng=0)
MATRICES = {
    "attention": A,
    "wide and strided": A[:450, ::-1],
    "tall": A[:, :450],
    "nearly uniform": sample_attention(600, 300, 1e-6, rng=0),
    "repeated values": block_diag(*[A[:200, :200]] * 3),
    "repeated above a continuum": np.diag(np.r_[[5] * 4, np.linspace(0, 4.9, 500)]),
    "five copies below the top": np.diag(np.r_[6, [5] * 5, np.linspace(0, 1, 450)]),
    "nearly copies": np.diag(np.r_[5 + 1e-4 * np.arange(6), np.linspace(0, 1, 450)]),
    "graded": A[:450, :450] * 0.2 ** np.arange(450.0),
    "columns first": A[:450].T,
    "identity": np.eye(450),
    "rank one": np.ones((450, 450)),
    "zero": np.zeros((450, 450)),
    "tiny": 1e-200 * A,
}


@functools.cache
def all_values(name):
    return svdvals(MATRICES[name])


@pytest.mark.parametrize("name", MATRICES)
def test_top_values_equal_the_full_svd(name):
    expected = all_values(name)[:6]
    top = singular_values(MATRICES[name], 6)
    assert_allclose(top, expected, rtol=1e-10, atol=1e-13 * expected[0])


@pytest.mark.parametrize("beta", [0.1, 0.5, 2])
def test_float32(beta):
    matrix = sample_attention(800, 200, beta, dtype=np.float32, rng=1)
    assert_allclose(singular_values(matrix, 6), svdvals(matrix.astype(float))[:6], 1e-5)


@pytest.mark.parametrize("k", [1, 2, 3, 7])
@pytest.mark.parametrize(
    "name", ["attention", "repeated values", "five copies below the top"]
)
def test_the_iteration_itself_finds_every_copy(name, k, monkeypatch):
    monkeypatch.delattr(svd, "_dense")  # which would hide a failure
    assert_allclose(singular_values(MATRICES[name], k), all_values(name)[:k], 1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_values_with_any_numbers_of_copies(seed, monkeypatch):
    monkeypatch.delattr(svd, "_dense")
    rng = np.random.default_rng(seed)
    top = np.repeat(rng.uniform(1, 1.2, 5), rng.integers(1, 6, 5))
    values, k = np.r_[top, rng.random(300)], rng.integers(2, 13)
    expected = np.sort(values)[::-1][:k]
    assert_allclose(singular_values(np.diag(values), k), expected, rtol=1e-10)


def test_batches():
    assert singular_values([np.eye(2), 3 * np.eye(2)], 1).tolist() == [[1], [3]]


@pytest.mark.parametrize(
    ("matrix", "k", "message"),
    [
        ([1, 2], None, "matrix must have rows"),
        ([[np.nan]], None, "matrix must be finite"),
        (np.eye(2), 3, "k must be between 1 and 2"),
        (np.full((2, 2), 1e308), None, "overflows"),
    ],
)
def test_bad_input(matrix, k, message):
    with pytest.raises(ValueError, match=message):
        singular_values(matrix, k)


@pytest.mark.parametrize("beta", [1e-6, 1e-4, 2e-3, 4e-3, 0.05, 0.08])
def test_float32_resolves_values_far_below_the_first(beta):
    matrix = sample_attention(600, 150, beta, dtype=np.float32, rng=0)
    expected = np.linalg.svd(matrix.astype(float), compute_uv=False)[:5]
    assert_allclose(singular_values(matrix, 5), expected, rtol=1e-5)


@pytest.mark.parametrize("k", [1, 2, 5, 9])
@pytest.mark.parametrize(
    "name",
    [
        "repeated above a continuum",
        "five copies below the top",
        "identity",
        "rank one",
    ],
)
def test_float32_keeps_repeated_values(name, k):
    expected = all_values(name)[:k]
    top = singular_values(MATRICES[name].astype(np.float32), k)
    assert_allclose(top, expected, rtol=1e-5, atol=1e-13 * expected[0])


@pytest.mark.parametrize(("k", "rtol"), [(1, 4e-4), (2, 4e-4), (5, 1e-5), (9, 1e-5)])
def test_float32_among_nearly_equal_values(k, rtol):
    top = singular_values(MATRICES["nearly copies"].astype(np.float32), k)
    assert_allclose(top, all_values("nearly copies")[:k], rtol=rtol)
