import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from attnlib import attend, attention, attention_matrix

Q, K, V = np.random.default_rng(0).standard_normal((3, 2, 5, 4))


def test_equals_scipy_softmax_with_broadcast_batches():
    expected = softmax(Q @ K[0].T / 2, axis=-1)
    assert_allclose(attention_matrix(Q, K[0]), expected, rtol=1e-13)
    assert_allclose(attend(Q, K[0], V), expected @ V, rtol=1e-12)


@pytest.mark.parametrize("offset", [1e6, -1e6])
def test_huge_scores(offset):
    weights = attention_matrix([[1.0]], [[offset], [offset + 1], [0]], mask=[1, 1, 0])
    assert_allclose(weights[0, :2], softmax([0, 1]), rtol=1e-14)
    assert weights[0, 2] == 0


def test_boolean_integer_and_additive_masks_agree():
    allowed = np.array([True, False, True, True, False])
    expected = attention_matrix(Q, K[:, allowed])
    for mask in allowed, allowed.astype(int), np.where(allowed, 0, -np.inf):
        weights = attention_matrix(Q, K, mask=mask)
        assert_allclose(weights[..., allowed], expected, rtol=1e-14)
        assert not weights[..., ~allowed].any()


def test_float_mask_is_added():
    bias = np.arange(5.0)
    expected = softmax(Q[0] @ K[0].T / 2 + bias, axis=-1)
    assert_allclose(attention_matrix(Q[0], K[0], mask=bias), expected, rtol=1e-13)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", [None, [1, 0, 1, 1, 1], 1 - np.eye(5, k=1)[None]])
def test_blocks_do_not_change_the_result(monkeypatch, causal, mask):
    monkeypatch.setattr(attention, "_BLOCK_ENTRIES", 20)
    weights = attention_matrix(Q, K, mask=mask, causal=causal)
    assert_allclose(attend(Q, K, V, mask=mask, causal=causal), weights @ V, rtol=1e-12)
    assert causal == (not np.triu(weights, 1).any())


def test_attend_never_holds_the_matrix(monkeypatch):
    monkeypatch.setattr(attention, "_BLOCK_ENTRIES", 10_000)
    tokens = np.ones((2000, 1))
    tracemalloc.start()
    attend(tokens, tokens, tokens)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8 / 50


def test_input_forms():
    whole = np.arange(12).reshape(3, 4) % 5
    expected = softmax(whole @ whole.T / 2, axis=-1)
    frozen = whole.astype(float)
    frozen.flags.writeable = False
    strided = np.repeat(frozen, 2, axis=1)[:, ::2]
    for form in whole, whole.tolist(), whole.astype(np.float16), frozen, strided:
        assert_allclose(attention_matrix(form, form), expected, rtol=1e-13)
        assert_array_equal(form, whole)
    assert attention_matrix(*np.ones((2, 3, 3), np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": Q * np.nan}, "q must be finite.*NaN"),
        ({"k": K * np.inf}, "k must be finite.*inf"),
        ({"q": Q[0, 0]}, "q must have shape"),
        ({"q": [[1, 2], [3]]}, "q is not a rectangular"),
        ({"k": K[..., :3]}, "q and k must share"),
        ({"k": K[:, :0]}, "k has no tokens"),
        ({"k": np.ones((3, 5, 4))}, "batch axes of q and k"),
        ({"v": V[:, :4]}, "v must have a row for each key"),
        ({"q": Q * 1e200, "k": K * 1e200}, "overflow"),
        ({"scale": np.nan}, "scale must be finite"),
        ({"mask": np.ones((2, 5), bool)}, "mask must have shape"),
        ({"mask": [0, 2, 1, 1, 1]}, "integer mask"),
        ({"mask": [0, np.inf, 0, 0, 0]}, "mask contains"),
        ({"mask": [-np.inf] * 5}, "no key for query row 0"),
        ({"mask": [0, 1, 1, 1, 1], "causal": True}, "no key for query row 0"),
        ({"q": Q[:, :3], "causal": True}, "causal needs"),
    ],
)
def test_bad_values(change, message):
    with pytest.raises(ValueError, match=message):
        attend(**{"q": Q, "k": K, "v": V, **change})


@pytest.mark.parametrize("q", [Q * 1j, "text", None, np.ma.masked_less(Q, 0)])
def test_bad_types(q):
    with pytest.raises(TypeError, match=r"^q "):
        attention_matrix(q, K)


def test_oversized_matrix_is_refused_with_its_size():
    tokens = np.zeros((2_000_000, 1))
    with pytest.raises(ValueError, match=r"32,000\.0 GB"):
        attention_matrix(tokens, tokens)
