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


@pytest.mark.parametrize("mask", [np.tri(5), [1.0, 1.0, 1.0, 0.0, 0.0]])
def test_a_float_mask_of_zeros_and_ones_is_refused_with_two_ways_out(mask):
    with pytest.raises(ValueError, match=r"mask.astype\(bool\).*mask - 1"):
        attention_matrix(Q[0], K[0], mask=mask)
    weights = attention_matrix(Q[0], K[0], mask=np.subtract(mask, 1))
    assert_allclose(weights, softmax(Q[0] @ K[0].T / 2 + mask, axis=-1), rtol=1e-13)


@pytest.mark.parametrize("mask", [np.zeros(5), np.ones(5), np.linspace(0, 1, 5)])
def test_other_float_masks_are_accepted(mask):
    attention_matrix(Q, K, mask=mask)


def test_one_mask_for_the_whole_batch():
    earlier = np.tri(5, dtype=bool)
    assert_array_equal(attend(Q, K, V, mask=earlier), attend(Q, K, V, causal=True))


@pytest.mark.parametrize(
    ("q", "k", "options", "advice"),
    [
        (np.ones((6, 5, 4)), K, {}, r"np.repeat\(k, 3, axis=-3\)"),
        (
            Q[:, :3],
            K,
            {"causal": True},
            r"np.tri\(3, 5, 2, dtype=bool\) to align the l",
        ),
        (Q[:, :2], K, {"mask": np.ones((2, 5), bool)}, r"mask\[None\].*\[:, None\]"),
    ],
)
def test_refusals_say_what_to_do(q, k, options, advice):
    with pytest.raises(ValueError, match=advice):
        attention_matrix(q, k, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_products_may_overflow_where_scores_do_not(sign):
    q, k = np.float32([[1e20]]), np.float32([[0], [-1e20]])
    weights = attention_matrix(q, k, scale=sign * 1e-40)
    assert_allclose(weights[0], softmax([0, -sign]), rtol=1e-6)


@pytest.fixture
def small_parts(monkeypatch):
    """Make attend split even the small matrices of these tests."""
    monkeypatch.setattr(attention, "_BLOCK_ENTRIES", 20)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("scale", [None, 1e4])
@pytest.mark.parametrize(
    "mask", [None, [1, 0, 1, 1, 1], np.eye(5, dtype=bool), 3 * np.eye(5, k=1)[None]]
)
def test_parts_do_not_change_the_result(causal, scale, mask):
    options = {"mask": mask, "causal": causal, "scale": scale}
    for k, v in (K, V), (K[0], V[0]), (K, np.stack([V] * 3)):
        expected = attention_matrix(Q, k, **options) @ v
        assert_allclose(attend(Q, k, v, **options), expected, rtol=1e-10, atol=1e-15)


@pytest.mark.usefixtures("small_parts")
def test_parts_do_not_change_the_failures():
    assert_allclose(attend(0 * Q, K, np.full((5, 1), 1e308)), 1e308)
    with pytest.raises(ValueError, match=r"no key for query row 3 of batch item \[0\]"):
        attend(Q, K, V, mask=np.diag([1, 1, 1, 0, 1]))
    with pytest.raises(ValueError, match="overflow"):
        attend(Q * 1e200, K * 1e200, V)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 8])
@pytest.mark.parametrize(
    ("m", "n", "p"),
    [(5, 70_001, 3), (9001, 30, 3), (700, 700, 3), (130, 600, 100), (300, 300, 300)],
)
def test_matrices_of_every_shape(m, n, p, scale, dtype):
    q, k, v = (
        np.random.default_rng(i).standard_normal((i, p), dtype) for i in (m, n, n)
    )
    scale /= p**0.5
    scores = scale * np.float64(q) @ k.T
    if m == n:
        scores[~np.tri(n, dtype=bool)] = -np.inf
    output = attend(q, k, v, scale=scale, causal=m == n)
    assert output.dtype == dtype
    assert_allclose(output, softmax(scores, axis=1) @ v, atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("score", "size"), [(-29, 1e-32), (29, 1e30), (-90, 1)])
def test_values_survive_whose_weights_would_leave_the_range(score, size):
    ones = np.ones((300, 1), np.float32)
    assert_allclose(attend(ones, ones, size * ones, scale=score), size, rtol=1e-5)


def test_rounding_does_not_pile_up_over_many_keys():
    q, k = np.ones((512, 1), np.float32), np.ones((50_000, 1), np.float32)
    assert_allclose(attend(q, k, k / 3), 1 / 3, rtol=2e-6)


def test_attend_never_holds_the_matrix():
    tokens = np.ones((4000, 1))
    tracemalloc.start()
    attend(tokens, tokens, tokens)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 20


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
