"""Capture and limits on models that know nothing of transformers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from attnlib import capture_heads, limit_keys
from tests.models.plain import (
    Function,
    decoder,
    tokens,
    top,
    transformer,
    weights,
    weights_of,
)

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:.*nested tensors is in prototype"
)
X = tokens(1, 10, 16)
Q, K, V = tokens(3, 1, 4, 10, 8)
FUTURE = torch.ones(10, 10, dtype=bool).triu(1)
PADDING = torch.arange(10)[None] >= 7
CALLS = {
    "bare": (Q, K, {}),
    "causal": (Q, K, {"is_causal": True}),
    "scale": (Q, K, {"scale": 0.9}),
    "boolean": (Q, K, {"attn_mask": ~FUTURE.T}),
    "bias": (Q, K, {"attn_mask": tokens(4, 10, 10)}),
    "bias of 0 and 1": (Q, K, {"attn_mask": FUTURE.float()}),
    "far bias": (Q, K, {"attn_mask": 300 * torch.arange(10.0) - 1e9 * FUTURE}),
    "sparse": (
        Q,
        K,
        {"attn_mask": (torch.arange(10) < 3) | torch.eye(10).roll(1, 0).tril().bool()},
    ),
    "groups": (Q, K[:, :2], {"enable_gqa": True}),
    "shared keys": (Q, K[:, :1], {}),
    "two axes": (Q[0, 0], K[0, 0], {"is_causal": True}),
    "five axes": (Q.view(1, 2, 2, 10, 8), K[:, :2, None], {}),
    "double": (Q.double(), K.double(), {"attn_mask": ~FUTURE}),
}


@pytest.mark.parametrize(("q", "k", "options"), CALLS.values(), ids=CALLS)
def test_every_form_of_the_call_is_captured_and_limited(q, k, options):
    model, full = Function(), weights_of(q, k, **options)
    heads = capture_heads(model, q, k, k, **options)
    assert_allclose(weights(heads), full.reshape(-1, 10, 10), atol=1e-4)
    eye = torch.eye(10, dtype=k.dtype).expand(*k.shape[:-1], -1)
    with limit_keys(model, 2, method="top"):
        assert_allclose(model(q, k, eye, **options), top(full, 2), atol=1e-4)


@pytest.mark.parametrize("n", [10, 300])
def test_layers_are_counted_in_order_and_named_by_path(n):
    model = decoder()
    heads = capture_heads(model, tokens(1, n, 16))
    assert [(h.layer, h.index) for h in heads] == list(np.ndindex(2, 2))
    assert [(h.name, h.causal, h.mask) for h in heads[1:3]] == [
        ("0", True, None),
        ("1", True, None),
    ]
    expected = torch.cat([weights_of(x.q, x.k, is_causal=True)[0] for x in model])
    assert_allclose(weights(heads), expected, atol=1e-5)
    twice = capture_heads(nn.Sequential(model[0], model[0]), X, layers=1)
    assert [(h.layer, h.name) for h in twice] == [(1, "0")] * 2


def test_a_lower_right_bias_is_honoured():
    bias = pytest.importorskip("torch.nn.attention.bias").causal_lower_right(4, 10)
    model, options = Function(), {"attn_mask": bias}
    full = weights_of(Q[:, :, 6:], K, attn_mask=~FUTURE[6:])
    with limit_keys(model, 3, method="top"):
        used = model(Q[:, :, 6:], K, torch.eye(10).expand(1, 4, -1, -1), **options)
    assert_allclose(used, top(full, 3), atol=1e-5)


def test_one_leading_axis_is_split_into_sequences_and_heads():
    def attend(x):
        q = x.unflatten(-1, (2, 8)).transpose(1, 2).flatten(0, 1)
        return scaled_dot_product_attention(q, q, q)

    assert [h.index for h in capture_heads(Function(attend), X)] == [0, 1]
    with pytest.raises(ValueError, match=r"one sequence.*\(3, 2, 10, 8\)"):
        capture_heads(Function(attend), tokens(3, 10, 16))


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("layout", ["batch first", "tokens first", "no batch"])
def test_multihead_attention_with_masks_that_mean_hidden(layout, need_weights):
    model = nn.MultiheadAttention(16, 2, batch_first=layout == "batch first").eval()
    x = {"batch first": X, "tokens first": X.transpose(0, 1), "no batch": X[0]}[layout]
    masks = {
        "attn_mask": FUTURE,
        "key_padding_mask": PADDING[0] if x.ndim == 2 else PADDING,
    }
    with torch.no_grad():
        full = model(x, x, x, **masks, average_attn_weights=False)[1]
        heads = capture_heads(model, x, x, x, need_weights=need_weights, **masks)
        assert_allclose(weights(heads), full.view(2, 10, 10)[:, :7, :7], atol=1e-5)
        assert [(h.causal, h.mask) for h in heads] == [(True, None)] * 2
        expected = model(x, x, x, **masks)[0]
        with limit_keys(model, 7):
            output, used = model(x, x, x, need_weights=need_weights, **masks)
        assert_allclose(output, expected, atol=1e-5)
        assert (used is not None) == need_weights
        with limit_keys(model, 2, method="top"):
            assert_allclose(
                model(x, x, x, **masks)[1], top(full, 2).mean(-3), atol=1e-5
            )


@pytest.mark.parametrize(
    "options",
    [
        {"add_bias_kv": True},
        {"add_zero_attn": True, "bias": False},
        {"kdim": 6, "vdim": 6},
    ],
    ids=str,
)
def test_every_option_of_multihead_attention_is_limited(options):
    model = nn.MultiheadAttention(16, 2, **options).eval()
    x, y = tokens(10, 3, 16), tokens(7, 3, model.kdim)
    given = {"attn_mask": tokens(6, 10, 7), "average_attn_weights": False}
    given["key_padding_mask"] = (torch.arange(7) < 5).float().log().expand(3, 7)
    with torch.no_grad():
        output, full = model(x, y, y, **given)
        with limit_keys(model, 6, method="top"):
            assert_allclose(model(x, y, y, **given)[0], output, atol=1e-5)
        with limit_keys(model, 2, method="top"):
            assert_allclose(model(x, y, y, **given)[1], top(full, 2), atol=1e-5)


def test_the_fast_path_of_the_encoder_gives_way_and_padding_is_dropped():
    encoder, x, expected = transformer().encoder, X[:, :7], []
    with torch.no_grad():
        for layer in encoder.layers:
            expected += layer.self_attn(x, x, x, average_attn_weights=False)[1][0]
            x = layer(x)
        heads = capture_heads(encoder, X, src_key_padding_mask=PADDING)
        assert_allclose(weights(heads), np.array(expected), atol=1e-5)
        with limit_keys(encoder, 2, method="window", keep=[-1]):
            padded, alone = encoder(X, src_key_padding_mask=PADDING), encoder(X[:, :7])
        assert_allclose(padded[:, :7], alone, atol=1e-5)
        assert not np.allclose(alone, encoder(X[:, :7]), atol=1e-2)


@pytest.mark.parametrize("n", [6, 10])
def test_the_advice_about_cross_attention_can_be_followed(n):
    model, inputs = transformer().decoder, (X, 2 * tokens(1, n, 16), FUTURE)
    with pytest.raises(ValueError, match=r"cross-attention.*layers=\[0, 2\]"):
        capture_heads(model, *inputs)
    heads = capture_heads(model, *inputs, layers=[0, 2])
    assert heads[-1].name == "layers.1.self_attn"
    with (
        pytest.raises(ValueError, match="multihead_attn among its keys"),
        limit_keys(model, 2, method="window"),
    ):
        model(*inputs)
    with limit_keys(model, {(h.layer, h.index): 2 for h in heads}, method="window"):
        assert not model(*inputs).equal(transformer().decoder(*inputs))


def generate(model, window=99):
    for layer in model:
        layer.cache, layer.window = [], window
    return torch.cat([model(x) for x in X.split([4, 1, 1, 1, 1, 1, 1], 1)], 1)


@pytest.mark.parametrize("n_keys", [2, 5, {(0, 1): 1, (1, 0): 3}], ids=str)
def test_a_cache_that_only_grows_changes_nothing(n_keys):
    with limit_keys(model := decoder(), n_keys, method="window", keep=[0]):
        whole = model(X).detach()
        assert_allclose(generate(model).detach(), whole, atol=1e-5)


def test_keep_refuses_a_cache_that_forgets():
    model = decoder()
    with pytest.raises(ValueError, match="sliding cache"), limit_keys(model, 2, keep=0):
        generate(model, window=6)


def test_a_query_without_keys_gives_zero_and_finite_gradients():
    model, q = Function(), Q.clone().requires_grad_()
    with limit_keys(model, 2, rng=0):
        output = model(q, K, V, ~FUTURE & (torch.arange(10) >= 3))
    output.sum().backward()
    assert not output[:, :, :3].any()
    assert q.grad.isfinite().all()
    assert q.grad[:, :, 5:].any()


def test_half_precision_and_autocast_keep_the_numbers_that_were_used():
    with torch.autocast("cpu", torch.bfloat16):
        heads = capture_heads(Function(), 9 * Q, K, V)
    assert_allclose(heads[0].q, (9 * Q[0, 0]).bfloat16().float())


def test_sharp_multihead_attention_in_bfloat16_may_return_its_weights():
    torch.manual_seed(0)
    model, x = (
        nn.MultiheadAttention(64, 4).bfloat16(),
        12 * tokens(40, 1, 64).bfloat16(),
    )
    asked, fused = (
        weights(capture_heads(model, x, x, x, need_weights=y)) for y in (True, False)
    )
    assert_allclose(asked, fused)


def test_a_layer_that_gives_nan_is_named():
    with pytest.raises(ValueError, match="gives NaN in Function"):
        capture_heads(Function(), Q, K.log(), V)


def test_what_torch_really_returns_is_checked():
    class Doubled(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            return 2 * result if function is scaled_dot_product_attention else result

    with Doubled(), pytest.raises(ValueError, match=r"disagrees.*its outputs"):
        capture_heads(decoder(), X)


def test_dropout_that_evaluation_leaves_on_is_named():
    with pytest.raises(ValueError, match="dropout_p=0 unless"):
        capture_heads(Function(), Q, K, V, dropout_p=0.5)


def test_the_limit_holds_in_other_threads_and_for_no_other_model():
    model, other = decoder(), decoder()
    full = other(X)
    with limit_keys(model, 2, method="top"), ThreadPoolExecutor() as pool:
        assert pool.submit(model, X).result().equal(model(X))
        assert other(X).equal(full)
        assert not model(X).equal(full)
    assert model(X).equal(full)


def test_a_compiled_model_is_limited_too():
    compiled = torch.compile(model := decoder(), backend="eager")
    compiled(X)
    with limit_keys(model, 2, method="top"):
        assert compiled(X).equal(model(X))


def test_an_interrupt_leaves_torch_as_it_was():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        capture_heads(decoder().append(Function(interrupt)), X)
    assert not torch.overrides.has_torch_function((X,))


def test_transformers_is_not_needed():
    code = """
import sys; sys.modules["transformers"] = None
import attnlib, torch
model, x = torch.nn.TransformerEncoderLayer(8, 2), torch.randn(9, 1, 8)
table = attnlib.compare_budgets(attnlib.capture_heads(model, x), 0.5)
with attnlib.limit_keys(model, table):
    print(len(table), *model(x).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"2 9 1 8\n"


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_gives_the_right_gradient_or_none(reentrant):
    def gradient(run, method="top", inside=True):
        model, x = Function(lambda x: run(*model.layers, x)), X.clone().requires_grad_()
        model.layers = decoder()
        with limit_keys(model, {(0, 0): 2, (1, 1): 3}, method=method):
            loss = model(x).square().sum()
            if inside:
                loss.backward()
        if not inside:
            loss.backward()
        return x.grad

    def saving(first, second, x):
        return checkpoint(second, first(x), use_reentrant=reentrant)

    def saving_a_method(first, second, x):
        return checkpoint(second.forward, first(x), use_reentrant=reentrant)

    def saving_a_function(first, second, x):
        q = first(x).unflatten(-1, (2, 8)).transpose(1, 2)
        return checkpoint(
            scaled_dot_product_attention, q, q, q, use_reentrant=reentrant
        )

    right = gradient(lambda first, second, x: second(first(x)))
    assert_allclose(gradient(saving), right, atol=1e-5)
    assert_allclose(gradient(saving_a_method), right, atol=1e-5)
    for case in (saving, "weighted"), (saving, "top", False), (saving_a_function,):
        with pytest.raises(ValueError, match="checkpointing would recompute"):
            gradient(*case)


def test_what_a_module_does_on_eval_is_not_set_off():
    model, merged = decoder().train(), []
    model[0].train = merged.append  # as a low-rank adapter merges its weights
    capture_heads(model, X)
    assert not merged
    assert model[0].training
