import copy
import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from attnlib import Head, attention_matrix
from attnlib.heads.head import allowed_scores

Q, K, V = np.random.default_rng(0).standard_normal((3, 5, 4))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": -2},
        {"causal": True},
        {"mask": [1, 1, 0, 1, 0]},
        {"mask": np.eye(5, dtype=bool)},
        {"mask": [0.5, -np.inf, 0, 1, 2], "causal": True},
    ],
)
def test_weights_are_those_of_attention_matrix(options):
    head = Head(Q.tolist(), K.tolist(), **options)
    assert_allclose(head.weights(), attention_matrix(Q, K, **options), rtol=1e-13)


def test_softcap_comes_after_the_scale_and_before_the_mask():
    bias = np.arange(25.0).reshape(5, 5)
    head = Head(Q, K, scale=3, softcap=2, mask=bias)
    assert_allclose(head.weights(), softmax(2 * np.tanh(1.5 * Q @ K.T) + bias, axis=1))


def test_float32_is_stored_as_it_is_and_computed_in_float64():
    q, k = Q.astype(np.float32), K.astype(np.float32)
    head = Head(q, k)
    assert head.q.dtype == np.float32
    assert_allclose(head.weights(), attention_matrix(q.astype(float), k), rtol=1e-13)


def test_a_head_neither_changes_nor_follows_its_inputs():
    q, mask = Q.copy(), np.ones((5, 5), bool)
    view = q.view()
    view.flags.writeable = False
    head = Head(view, K, mask=mask)
    q[0], mask[0] = 0, False
    assert_array_equal(head.q, Q)
    assert head.mask.all()
    with pytest.raises(ValueError, match="read-only"):
        head.q[0] = 0
    with pytest.raises(AttributeError):
        head.scale = 2


def test_a_head_can_be_varied_and_pickled():
    head = Head(Q, K, V, mask=[1, 1, 0, 1, 1], softcap=3, layer=1)
    varied = pickle.loads(pickle.dumps(dataclasses.replace(head, index=2)))
    assert_array_equal(varied.weights(), head.weights())
    assert repr(varied) == (
        "<Head: layer 1, index 2, 5 tokens, dimension 4, masked, softcap 3.0>"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": np.ones((2, 3, 5, 4))}, r"got \(2, 3, 5, 4\).*as in q\[0, 0\]"),
        ({"v": V[None]}, r"got \(1, 5, 4\).*as in v\[0\]"),
        ({"k": K[0]}, r"k must have shape \(tokens, features\)"),
        ({"q": Q[:0]}, "at least one of each"),
        ({"k": K[:3]}, "self-attention, so k needs a row for each"),
        ({"v": V[:3]}, "v needs a row for each"),
        ({"k": K[:, :2]}, "share their last dimension"),
        ({"v": V * np.nan}, "v must be finite"),
        ({"mask": np.ones((1, 5, 5))}, "mask must have shape"),
        ({"mask": [0, 1, 1, 1, 1], "causal": True}, "no key for query row 0"),
        ({"mask": np.tri(5, k=-1, dtype=bool)[::-1]}, "no key for query row 4"),
        ({"softcap": 0}, "softcap must be positive"),
        ({"layer": -1}, "layer must be between"),
        ({"index": 0.5}, "index must be a whole number"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Head(**{"q": Q, "k": K, **arguments})


def test_a_float_mask_of_zeros_and_ones_is_refused():
    with pytest.raises(ValueError, match="would hide nothing"):
        Head(np.zeros((2, 1)), np.zeros((2, 1)), mask=np.tri(2))


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="overflow"):
        Head(Q * 1e200, K * 1e200).weights()


def test_a_name_is_kept_and_shown():
    head = Head(Q, K, name="h.0.attn")
    assert repr(head) == "<Head: h.0.attn, 5 tokens, dimension 4>"
    assert Head(Q, K).name is None
    with pytest.raises(TypeError, match="name must be a string; got int"):
        Head(Q, K, name=3)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_stay_read_only_and_share_what_was_shared(clone):
    head = Head(Q, K, V, mask=np.eye(5, dtype=bool))
    first, second = clone([head, Head(-Q, head.k, mask=head.mask)])
    assert not any(x.flags.writeable for x in (first.q, first.k, first.v, first.mask))
    assert first.k is second.k
    assert first.mask is second.mask


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "mask",
    [
        None,
        [1, 1, 0, 1, 0],
        np.ones((5, 1), bool),
        ~np.tri(5, k=-2, dtype=bool),
        [-5000, 0.5, -1e9, -np.inf, 2],  # under causality, the first query has key 0
        np.float32(Q @ V.T - 1e4 * np.eye(5, k=-1)),
    ],
)
def test_the_scores_of_chosen_rows_give_those_rows_of_the_weights(mask, causal):
    head, rows = Head(Q, K, mask=mask, causal=causal, softcap=2), np.array([-1, 0, 2])
    scores, allowed = allowed_scores(head, rows)
    expected = head.weights()[rows]
    assert_array_equal(allowed, expected > 0)
    assert_allclose(softmax(np.where(allowed, scores, -np.inf), axis=1), expected)
    assert not scores[~allowed].any()


@pytest.mark.parametrize("mask", [None, np.ones(20_000, bool), np.zeros(20_000)])
def test_a_few_rows_of_a_long_head_take_linear_memory(mask):
    tokens = np.ones((20_000, 2))
    tracemalloc.start()
    allowed_scores(Head(tokens, tokens, mask=mask, causal=True), np.array([0, 19_999]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * tokens.nbytes  # a square of booleans would be 1,250 times
