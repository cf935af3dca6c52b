"""limit_keys, on small models with random weights."""

import copy

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from transformers import AutoModelForCausalLM

from attnlib import capture_heads, limit_keys
from attnlib.models import _call
from tests.models.tiny import GROUPED, IDS, SETTINGS, eager_weights, state, tiny

METHODS = ["uniform", "weighted", "top", "window"]
pad = torch.nn.functional.pad
BATCH = torch.cat([pad(IDS, (3, 0)), pad(IDS, (0, 3)), pad(IDS[:, :7], (4, 4))])


def first_layer(model, n_keys, ids=IDS, **options):
    """The weights of the layer whose inputs no limit has changed."""
    model.set_attn_implementation("eager")
    with limit_keys(model.eval(), n_keys, **options), torch.no_grad():
        output = model(input_ids=ids, attention_mask=ids > 0, output_attentions=True)
    return output.attentions[0].numpy()


def language_model():
    return AutoModelForCausalLM.from_config(tiny("llama").config).eval()


@pytest.mark.parametrize("n_keys", [12, 15])  # the real tokens; those with padding
@pytest.mark.parametrize("kind", SETTINGS)
def test_enough_keys_reproduce_the_model(kind, n_keys):
    model, inputs = tiny(kind).eval(), {"input_ids": BATCH, "attention_mask": BATCH > 0}
    model.set_attn_implementation("eager")
    expected = model(**inputs)[0].detach()
    for method in METHODS:
        with limit_keys(model, n_keys, method=method):
            output = model(**inputs)[0].detach()
        assert_allclose(output[BATCH > 0], expected[BATCH > 0], atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "gemma2", "llama", "t5"])
def test_top_keeps_the_heaviest_keys(kind, monkeypatch):
    monkeypatch.setattr(_call, "_BLOCK_ENTRIES", 250)  # blocks of five queries
    model = tiny(kind)
    full = eager_weights(model, input_ids=IDS)[:4]
    top = full * (full >= np.sort(full)[..., -3, None])
    expected = top / top.sum(axis=-1, keepdims=True)
    assert_allclose(first_layer(model, 3, method="top")[0], expected, atol=1e-5)


def test_a_window_and_kept_keys_count_real_tokens():
    used = first_layer(tiny("llama"), 2, BATCH, method="window", keep=[0]) > 0
    for ids, sequence in zip(BATCH.numpy(), used, strict=True):
        n = np.count_nonzero(ids)
        expected = np.tri(n) - np.tri(n, k=-2)
        expected[:, 0] = 1
        assert_array_equal(sequence[0, ids > 0][:, ids > 0], expected)
        assert not sequence[:, ids > 0][..., ids == 0].any()


def test_sampling_reads_so_many_keys_and_follows_the_seed():
    model, ids = tiny("bert"), IDS.repeat(100, 1)
    assert_array_equal((first_layer(model, 4, method="uniform") > 0).sum(axis=-1), 4)
    drawn = first_layer(model, 4, ids, rng=0)
    # A count has a variance below 4, and there are 4,800 of them.
    assert (drawn > 0).sum(axis=-1).mean() == pytest.approx(4, abs=0.12)
    assert (drawn > 0).all(axis=0)[eager_weights(model, input_ids=IDS)[:4] > 0.25].all()
    assert_array_equal(drawn, first_layer(model, 4, ids, rng=0))
    assert not np.array_equal(drawn[0], drawn[1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_loss_and_its_gradient_work_on_a_padded_batch(dtype):
    model, labels = language_model().to(dtype), BATCH.where(BATCH > 0, -100)
    inputs = {"input_ids": BATCH, "attention_mask": BATCH > 0, "labels": labels}
    with limit_keys(model, 2, rng=0):
        loss = model(**inputs).loss
    loss.backward()
    assert abs(loss - model(**inputs).loss) > 0
    gradient = model.model.layers[0].self_attn.q_proj.weight.grad
    assert gradient.isfinite().all()
    assert gradient.any()


@pytest.mark.parametrize("method", ["top", "window"])
def test_a_cache_changes_nothing(method):
    model = language_model()
    with limit_keys(model, 3, method=method, keep=[0]), torch.no_grad():
        cache = model(IDS[:, :9]).past_key_values
        later = model(IDS[:, 9:], cache=cache).logits
        assert_allclose(later, model(IDS).logits[:, 9:], atol=1e-4)


@pytest.mark.parametrize("implementation", ["sdpa", "eager"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("method", ["top", "window"])
def test_generation_with_a_cache_is_that_without(method, beams, cache, implementation):
    model, ids = language_model(), torch.cat([pad(IDS[:, :6], (3, 0)), IDS[:, :9]])
    model.set_attn_implementation(implementation)
    options = {"max_new_tokens": 4, "num_beams": beams, "attention_mask": ids > 0}
    options |= {"output_logits": True, "return_dict_in_generate": True}
    budgets = {(0, 1): 2, (1, 0): 1, (1, 3): 3}
    with limit_keys(model, budgets, method=method, keep=[0]):
        cached = model.generate(ids, cache_implementation=cache, **options).logits
        whole = model.generate(ids, use_cache=False, **options).logits
    assert_allclose(torch.stack(cached), torch.stack(whole), atol=1e-4)


@pytest.mark.parametrize("padding", [0, 2])
def test_a_window_on_a_cache_that_forgets_nothing_is_no_padding(padding):
    model, ids = tiny("mistral").eval(), pad(IDS, (padding, 0))
    with limit_keys(model, 1, method="top", keep=[0]), torch.no_grad():
        whole, cache = (
            model(ids, ids > 0, use_cache=False)[0],
            transformers.DynamicCache(),
        )
        for i in range(ids.shape[1]):
            mask = ids[:, : i + 1] > 0 if padding else None
            last = model(ids[:, [i]], mask, cache=cache)[0]
    assert_allclose(last[:, 0], whole[:, -1], atol=1e-4)


def test_the_model_is_restored_after_an_exception():
    model = tiny("llama")
    before = state(model)
    with pytest.raises(IndexError), limit_keys(model, 2):
        model(input_ids=IDS + 100)
    assert state(model) == before
    assert len(capture_heads(model, input_ids=IDS)) == 8


def test_a_limited_model_cannot_be_limited_again_or_captured():
    model = tiny("llama")
    with limit_keys(model, 2):
        with pytest.raises(ValueError, match="in use"), limit_keys(model, 3):
            pass
        with pytest.raises(ValueError, match="in use"):
            capture_heads(model, input_ids=IDS)


@pytest.mark.parametrize(
    ("kind", "settings", "options", "message"),
    [
        ("llama", {}, {"n_keys": 0}, "n_keys must be positive"),
        ("llama", {}, {"method": "best"}, "method must be one of"),
        ("mamba", {}, {}, "MambaModel has no attention layer"),
        ("gpt_oss", {**GROUPED, "num_local_experts": 4}, {}, "learned sink logits"),
    ],
)
def test_what_cannot_be_limited_is_refused(kind, settings, options, message):
    model, options = tiny(kind, **settings), {"n_keys": 2, **options}
    with pytest.raises(ValueError, match=message), limit_keys(model, **options):
        model(input_ids=IDS)


def test_a_model_keeps_its_own_attention_function():
    def sharper(module, q, *args, **options):
        return transformers.AttentionInterface()["sdpa"](
            module, 3 * q, *args, **options
        )

    transformers.AttentionInterface.register("sharper", sharper)
    model, plain = tiny("llama", "sharper").eval(), tiny("llama").eval()
    assert_allclose(capture_heads(model, IDS)[0].q, 3 * capture_heads(plain, IDS)[0].q)
    expected = model(IDS)[0]
    with limit_keys(model, 12):
        assert model(IDS)[0].equal(expected)


def test_dropout_in_training_is_no_objection_and_stays_on():
    model = tiny(
        "bert", "eager", attention_probs_dropout_prob=0.5, hidden_dropout_prob=0
    )
    with limit_keys(model, 4, method="top"):
        used = model(IDS, output_attentions=True).attentions[0]
    # Half of 192 weights are left, give or take 7.
    assert (used > 0).sum() == pytest.approx(96, abs=28)
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize("n_keys", [3, 15])
def test_padding_on_the_left_changes_nothing_in_float64(n_keys):
    model, ids = tiny("llama").double().eval(), BATCH[:1]
    with limit_keys(model, n_keys, method="top"), torch.no_grad():
        assert_allclose(model(ids, ids > 0)[0][:, 3:], model(IDS)[0], atol=1e-4)


def test_a_short_sequence_keeps_the_tokens_that_it_has():
    listed, sliced = (
        first_layer(tiny("llama"), 1, BATCH, method="window", keep=keep)
        for keep in (range(9), slice(9))
    )
    assert_array_equal(listed, sliced)
    assert (listed[:, 0, 10] > 0).sum(axis=-1).tolist() == [8, 10, 7]


def test_packed_sequences_each_keep_their_own_tokens():
    model, options = tiny("llama").eval(), {"use_cache": False}
    with limit_keys(model, 2, method="window", keep=[0]), torch.no_grad():
        packed = model(IDS, position_ids=torch.arange(12)[None] % 6, **options)[0]
        assert_allclose(packed.view(2, 6, -1), model(IDS.view(2, 6))[0], atol=1e-4)
        blocks = torch.block_diag(*torch.ones(2, 6, 6).tril()).log()
        with pytest.raises(ValueError, match="let position_ids restart"):
            model(IDS, blocks[None, None])


def test_keep_works_until_a_sliding_cache_forgets():
    model = tiny("mistral", sliding_window=6).eval()
    with limit_keys(model, 2, method="window", keep=[0]), torch.no_grad():
        cache = model(IDS[:, :5]).past_key_values
        later = model(IDS[:, 5:6], cache=cache)[0]
        assert_allclose(later, model(IDS[:, :6])[0][:, 5:], atol=1e-4)
        with pytest.raises(ValueError, match="sliding cache"):
            model(IDS[:, 6:7], cache=cache)


@pytest.mark.parametrize("n", [2, 12])
def test_cross_attention_has_no_nearest_keys_but_has_heaviest(n):
    model = tiny("bart", "eager", decoder_layers=1).eval()
    inputs = {"decoder_input_ids": IDS[:, :n], "output_attentions": True}
    with limit_keys(model, 3, method="top", keep=[0]):
        used = model(IDS, **inputs).cross_attentions[0] > 0
    assert used[..., 0].all()
    assert (used.sum(-1) == 4).all()
    limit = limit_keys(model, 3, method="window")
    with pytest.raises(ValueError, match="encoder_attn among its keys"), limit:
        model(IDS, **inputs)


def test_the_limit_cannot_lapse():
    model = tiny("llama").eval()
    with limit_keys(model, 2, method="top"):
        with pytest.raises(ValueError, match="a copy of model"):
            (twin := copy.deepcopy(model))(IDS)
        limited = model(IDS)[0].detach()
        model.set_attn_implementation("eager")
        assert_allclose(model(IDS)[0].detach(), limited, atol=1e-4)
    assert_allclose(twin(IDS)[0].detach(), model(IDS)[0].detach(), atol=1e-4)
