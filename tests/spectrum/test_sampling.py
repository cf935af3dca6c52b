import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from attnlib import attention_matrix, sample_attention


def test_zero_beta_is_uniform():
    assert_array_equal(sample_attention(4, 2, 0), np.full((4, 4), 0.25))
    expected = np.tri(4) / np.arange(1, 5)[:, None]
    assert_allclose(sample_attention(4, 9, 0, causal=True), expected)


def test_seeds_and_types():
    draw = sample_attention(5, 3, 1, dtype=np.float32, rng=1)
    assert draw.dtype == np.float32
    again = sample_attention(5, 3, 1, dtype="float32", rng=np.random.default_rng(1))
    assert_array_equal(draw, again)


@pytest.mark.parametrize("head_dim", [2, 4])
def test_law_equals_that_of_the_definition(head_dim):
    rng = np.random.default_rng(0)
    drawn = np.array([sample_attention(3, head_dim, 1, rng=rng) for _ in range(6000)])
    plain = attention_matrix(*rng.standard_normal((2, 6000, 3, head_dim)))
    for statistic in (lambda a: a[:, 0, 0], lambda a: a[:, 0, 2], np.linalg.det):
        assert stats.ks_2samp(statistic(drawn), statistic(plain)).pvalue > 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_tokens": 0}, "n_tokens must be positive"),
        ({"n_tokens": 10**7}, "n_tokens=10000000.*800,000.3 GB"),
        ({"head_dim": 2.5}, "head_dim must be a whole"),
        ({"beta": -1}, "beta must be between"),
        ({"dtype": int}, "dtype must be"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        sample_attention(**{"n_tokens": 3, "head_dim": 2, "beta": 1, **change})


class TorchStyleType:
    def __repr__(self):
        return "torch.float32"


@pytest.mark.parametrize(
    "dtype", ["f4", "<f4", "single", np.dtype("f"), TorchStyleType()], ids=repr
)
def test_any_spelling_of_a_dtype(dtype):
    matrix = sample_attention(4, 2, 1, dtype=dtype, rng=0)
    assert (
        matrix.tobytes() == sample_attention(4, 2, 1, dtype="float32", rng=0).tobytes()
    )


@pytest.mark.parametrize("dtype", ["f2", int, "no type", 3, "f4,("])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(ValueError, match="dtype must be float32 or float64"):
        sample_attention(4, 2, 1, dtype=dtype)
