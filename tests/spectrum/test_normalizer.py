import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from attnlib import decompose


def test_identity_on_a_batch_of_rectangles():
    scores = np.random.default_rng(0).standard_normal((2, 3, 7))
    F, r = decompose(scores, 0.7)
    assert_allclose(F, np.exp(0.7 * scores - 0.245) - 1, rtol=1e-12)
    assert_allclose((1 + F) / (7 * (1 + r[..., None])), softmax(0.7 * scores, axis=-1))


@pytest.mark.parametrize(
    ("scores", "message"),
    [([[1e6]], "overflows"), ([[-1e6]], "lost to rounding"), ([[]], "with tokens")],
)
def test_bad_scores(scores, message):
    with pytest.raises(ValueError, match=message):
        decompose(scores, 1)
