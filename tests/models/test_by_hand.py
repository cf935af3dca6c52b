"""Attention that is written out, in the ways that people write it."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional as F

from attnlib import capture_heads, limit_keys
from tests.models.plain import Function, tokens, top, weights, weights_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
Q, K, V = tokens(3, 1, 4, 10, 8)
X = tokens(1, 10, 16)
SEEN = torch.ones(10, 10, dtype=torch.bool).tril()
ADDED, SCALE = SEEN.float().log(), 8**-0.5


def filled(q, k, v):
    scores = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
    return F.dropout(F.softmax(scores.masked_fill(~SEEN, -math.inf), dim=-1), 0) @ v


def in_place(q, k, v):
    scores = torch.matmul(q, k.mT)
    scores /= 8**0.5
    scores.masked_fill_(~SEEN, -1e9)
    return torch.matmul(nn.Softmax(-1)(scores), v)


def assigned(q, k, v):
    scores = (q * SCALE) @ k.mT
    scores[..., ~SEEN] = -math.inf
    return scores.softmax(3) @ v


def with_bmm(q, k, v):
    scores = torch.bmm(q[0], k[0].mT).view(1, 4, 10, 10) * SCALE + ADDED
    return torch.bmm(scores.view(4, 10, 10).softmax(-1), v[0])[None]


def with_baddbmm(q, k, v):
    scores = torch.baddbmm(ADDED, q[0], k[0].mT, alpha=SCALE).unsqueeze(0)
    return torch.softmax(scores, dim=-1, dtype=torch.float64).to(v) @ v


def with_einsum(q, k, v):
    scores = torch.einsum("b h i d, b h j d -> b h i j", q, k) / torch.tensor(8).sqrt()
    return torch.einsum("...ij,...jd", [(ADDED + scores).softmax(-1), v]).mT


def tokens_first(q, k, v):
    scores = torch.einsum("bhid,bhjd->ijbh", q, k) * SCALE + ADDED[..., None, None]
    return torch.einsum("ijbh,bhjd->bhid", scores.softmax(1), v)


def in_columns(q, k, v):
    return (v.mT @ (k @ q.mT * SCALE + ADDED.T).softmax(-2)).mT


def transposed(q, k, v):
    return ((k @ q.mT).mT * SCALE + ADDED).softmax(-1) @ v


def stabilised(q, k, v):
    scores = torch.where(SEEN, q @ k.mT * SCALE, torch.finfo(q.dtype).min)
    scores = scores - scores.max(-1, keepdim=True).values
    return scores.float().softmax(-1).type_as(scores) @ v.type_as(scores)


def triangular(q, k, v):
    scores = (q @ k.mT * SCALE).tril()
    return scores.masked_fill(scores == 0, -math.inf).softmax(-1) @ v


def multiplied(q, k, v):
    return (q @ k.mT * SCALE * SEEN - 1e4 * ~SEEN).softmax(-1) @ v


def finite(q, k, v):
    return (q @ k.mT * SCALE - 100.0 * ~SEEN).softmax(-1) @ v


def finite_and_fused(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, -100.0 * ~SEEN)


def in_groups(q, k, v):
    q, k, v = (x.unflatten(1, (2, 2)) for x in (q, k, v))
    return ((q @ k.mT * SCALE + ADDED).softmax(-1) @ v).flatten(1, 2)


def through_linalg(q, k, v):
    scores = torch.linalg.matmul(q, k.mT) * SCALE + ADDED
    return torch.linalg.matmul(torch.special.softmax(scores, -1), v)


FORMS = [filled, in_place, assigned, with_bmm, with_baddbmm, with_einsum, tokens_first]
FORMS += [in_columns, transposed, stabilised, multiplied, finite, finite_and_fused]
FORMS += [in_groups, triangular, through_linalg]
FULL = weights_of(Q, K, is_causal=True)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_heads_of_the_fused_call(form):
    heads = capture_heads(Function(form), Q, K, V)
    assert_allclose(weights(heads), FULL[0], atol=1e-5)
    assert_allclose([h.v for h in heads], V[0])
    assert_allclose([h.k for h in heads], K[0])
    assert [(h.causal, h.mask) for h in heads] == [(True, None)] * 4


@pytest.mark.parametrize("method", ["top", "uniform", "weighted", "window"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_limited_as_the_fused_call_is(form, method):
    def run(function, **options):
        model, inputs = (
            Function(function),
            [x.clone().requires_grad_() for x in (Q, K, V)],
        )
        with limit_keys(model, {(0, 0): 2, (0, 3): 3}, method=method, keep=0, rng=0):
            output = model(*inputs, **options)
        output.square().sum().backward()
        return torch.stack([output.detach(), *(x.grad for x in inputs)])

    expected = run(F.scaled_dot_product_attention, is_causal=True)
    assert_allclose(run(form), expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_other_precisions_work(dtype):
    model, inputs = Function(filled), [x.to(dtype) for x in (3 * Q, K, V)]
    heads = capture_heads(model, *inputs)
    assert_allclose(heads[1].q, inputs[0][0, 1].double())
    with limit_keys(model, 1, method="window"):
        assert model(*inputs).equal(inputs[2])


class OneHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(16, 48)

    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        self.weights = (q @ k.transpose(-1, -2) / 4).softmax(-1)
        return self.weights @ v


@pytest.mark.parametrize("x", [X, X[0]], ids=["batch", "no batch"])
def test_one_head_needs_no_axis_and_shows_the_weights_that_it_used(x):
    model = OneHead()
    (head,) = capture_heads(model, x)
    full = model.weights
    assert_allclose(head.weights(), full.view(10, 10), atol=1e-6)
    with limit_keys(model, 3, method="top"):
        model(x)
    assert_allclose(model.weights.detach(), top(full, 3), atol=1e-6)
    with pytest.raises(ValueError, match="one sequence"):
        capture_heads(model, tokens(3, 10, 16))


def test_a_cap_and_a_scale_for_each_head_are_found():
    def capped(q, k, v):
        return (2 * (q @ k.mT * SCALE / 2).tanh()).softmax(-1) @ v

    def tempered(q, k, v):
        return (q @ k.mT * torch.arange(1, 5).view(4, 1, 1)).softmax(-1) @ v

    head = capture_heads(Function(capped), Q, K, V)[0]
    assert (head.softcap, head.scale) == pytest.approx((2, SCALE))
    head = capture_heads(Function(tempered), Q, K, V)[2]
    assert_allclose(head.weights(), (3 * Q @ K.mT).softmax(-1)[0, 2], atol=1e-5)


@pytest.mark.parametrize("fused", [False, True])
def test_a_learned_bias_gets_the_gradient_of_the_keys_that_are_read(fused):
    def attend(q, k, v, bias):
        if fused:
            return F.scaled_dot_product_attention(q, k, v, bias)
        return (q @ k.mT * SCALE + bias).softmax(-1) @ v

    bias, model = tokens(10, 10).requires_grad_(), Function(attend)
    read = top((Q @ K.mT * SCALE + bias).softmax(-1), 3) > 0
    expected = attend(Q, K, V, bias + read.float().log()).square().sum()
    with limit_keys(model, 3, method="top"):
        loss = model(Q, K, V, bias).square().sum()
    ours, theirs = (torch.autograd.grad(x, bias)[0] for x in (loss, expected))
    assert_allclose(ours, theirs, atol=1e-4)


def test_a_bias_that_falls_steadily_hides_no_key():
    bias = -15.0 * (torch.arange(10)[:, None] - torch.arange(10)).abs()
    assert_allclose(capture_heads(Function(), Q, K, V, bias)[0].mask, bias)


def test_a_finite_mask_that_the_scores_overcome_hides_no_key():
    heads = capture_heads(Function(finite), 100 * Q, K, V)
    assert np.triu(weights(heads), 1).max() > 0.9


def scores(q, k):
    return q @ k.mT * SCALE


def exponentials(q, k, v):
    e = scores(q, k).exp()
    return e / e.sum(-1, keepdim=True) @ v


def twice(q, k, v):
    used = scores(q, k).softmax(-1)
    return used @ v + used @ k


def sinks(q, k, v):
    return torch.cat([scores(q, k), q[..., :1]], -1).softmax(-1)[..., :-1] @ v


def broadcast(q, k, v):
    used = (q[..., None, :] * k[..., None, :, :]).sum(-1).softmax(-1)
    return (used[..., None] * v[..., None, :, :]).sum(-2)


UNKNOWN = {
    "exp of its scores": exponentials,
    "softmin of its scores": lambda q, k, v: F.softmin(scores(q, k), -1) @ v,
    "its weights twice": twice,
    "learned sink logits": sinks,
    "no product of queries": broadcast,
    "no product of queries and": lambda q, k, v: (-torch.cdist(q, k)).softmax(-1) @ v,
    "through relu": lambda q, k, v: scores(q, k).relu().softmax(-1) @ v,
    "more than a scale": lambda q, k, v: (scores(q, k) * SEEN).softmax(-1) @ v,
    "through sub": lambda q, k, v: (
        (scores(q, k).softmax(-1) - scores(k, q).softmax(-1)) @ v
    ),
    "unusual matmul": lambda q, k, v: scores(q, k).softmax(-2) @ v,
}


@pytest.mark.parametrize(("cause", "form"), UNKNOWN.items(), ids=UNKNOWN)
def test_what_cannot_be_followed_is_refused_by_name(cause, form):
    model = nn.Sequential(OneHead(), Function(lambda x: form(x, 2 * x, x)))
    with pytest.raises(ValueError, match=rf"{cause}.*layers=\[0"):
        capture_heads(model, X)
    with pytest.raises(ValueError, match=rf"\b1 .*{cause}"), limit_keys(model, 2):
        model(X)
    with limit_keys(model, {(0, 0): 2}):
        model(X)


def through_a_view(q, k, v):
    used = scores(q, k).softmax(-1)
    used[..., 0].zero_()
    return used @ v


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "form", [through_a_view, lambda q, k, v: (scores(q, k).softmax(-1) / 2) @ v]
)
def test_weights_that_change_after_the_softmax_are_refused(form, dtype):
    model, inputs = Function(form).eval(), [x.to(dtype) for x in (Q, K, V)]
    with pytest.raises(ValueError, match="its weights are off"):
        capture_heads(model, *inputs)
    with pytest.raises(ValueError, match="its weights are off"), limit_keys(model, 9):
        model(*inputs)


class Router(nn.Module):
    """As many experts as tokens, so that no shape gives it away."""

    def __init__(self, route, mix):
        super().__init__()
        self.keys, self.route, self.mix = nn.Embedding(10, 16), route, mix

    def forward(self, x):
        experts = x[:, :, None] * self.keys.weight
        return self.mix(self.route(x, self.keys).softmax(-1), experts, self.keys.weight)


@pytest.mark.parametrize(
    "route",
    [
        lambda x, keys: F.linear(x, keys.weight),
        lambda x, keys: x @ F.normalize(keys.weight).T.to(x),
        lambda x, keys: torch.einsum("btd,ed->bte", x, keys(torch.arange(10))),
        lambda x, keys: torch.einsum("ed,btd->bte", keys.weight, x),
    ],
)
@pytest.mark.parametrize(
    "mix",
    [
        lambda gates, experts, _: torch.einsum("bte,bted->btd", gates, experts),
        lambda gates, experts, _: (gates.unsqueeze(-1) * experts).sum(2),
        lambda gates, experts, _: (gates.unsqueeze(2) @ experts).squeeze(2),
        lambda gates, _, codes: gates @ codes,
    ],
)
def test_a_router_is_left_alone(route, mix):
    model = nn.Sequential(Router(route, mix), OneHead())
    assert [h.name for h in capture_heads(model, X)] == ["1"]
    expected = model[1].qkv(model[0](X))[..., 32:]
    with limit_keys(model, 1, method="window"):
        assert_allclose(model(X).detach(), expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    "product",
    [
        lambda x: (torch.eye(10).to_sparse() @ x[0])[None],
        lambda x: (x[0] @ x[0].T * torch.eye(10).to_sparse()).to_dense() @ x,
        lambda x: torch.einsum("bii,bid->bid", x @ x.mT, x),
        lambda x: torch.einsum("iik,jk->ij", x.expand(10, -1, -1), x[0]) @ x,
        lambda x: torch.vmap(lambda y: y @ y.T / y.norm())(x) @ x,
    ],
)
def test_other_products_are_left_alone_in_the_model_and_beside_it(product):
    model, expected = nn.Sequential(Function(product), OneHead()), product(X)
    assert len(capture_heads(model, X)) == 1
    with limit_keys(model, 2):
        assert product(X).equal(expected)


def test_a_softmax_of_similarities_is_left_alone():
    model = nn.Sequential(OneHead(), Function(lambda x: (x @ x.mT).softmax(-1)))
    assert len(capture_heads(model, X)) == 1
    with limit_keys(model, 2, method="top"):
        assert model(X).all()


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.own, self.linear = OneHead(), nn.Linear(16, 16)

    def forward(self, x, other):
        q, k = self.linear(x), self.linear(other)
        return filled(q, k, k)

    def encode(self, x):
        x = self.own(x)
        return filled(x, x, x)


def test_cross_attention_is_known_by_its_inputs_and_not_by_its_name():
    model = Function(lambda x, y: model.cross_attn(x, y))
    model.cross_attn = Pair()
    assert [h.name for h in capture_heads(model, X, X.clone())] == ["cross_attn"]
    with pytest.raises(ValueError, match="cross-attention, which Pair has"):
        capture_heads(Pair(), X, X.flip(1))


def test_forward_may_be_called_directly_and_no_other_method_escapes():
    model = Pair()
    with limit_keys(model, 1, method="window"):
        assert model.forward(X, X).equal(model.linear(X))
        assert filled(Q, K, V).allclose(FULL @ V, atol=1e-5)  # it is not the model's
        with pytest.raises(ValueError, match="outside any forward method"):
            model.encode(X)


def test_a_learned_mixture_outside_any_forward_is_left_alone():
    model = OneHead()
    codes = model.qkv.weight

    def mixture(x):
        return (x @ codes.T).softmax(-1) @ codes

    expected = mixture(X)
    with limit_keys(model, 2):
        assert mixture(X).equal(expected)


def test_flex_attention_is_refused():
    flex = pytest.importorskip("torch.nn.attention.flex_attention").flex_attention
    model = nn.Sequential(OneHead(), Function(lambda x: flex(*[x[None]] * 3)))
    with torch.no_grad(), pytest.warns(UserWarning, match="without torch.compile"):
        with pytest.raises(ValueError, match="1 hides its scores in flex_attention"):
            capture_heads(model, X)
        with pytest.raises(ValueError, match="flex_attention"), limit_keys(model, 2):
            model(X)
