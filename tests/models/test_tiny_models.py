"""Each trap of capture, on a small model with random weights."""

import copy

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from transformers import AutoConfig, AutoModel

from attnlib import Head, capture_heads

IDS = torch.arange(3, 15)[None]
SIZES = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,  # far from uniform attention, so that errors show
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
SETTINGS = {
    "albert": {"embedding_size": 8},
    "bert": {},
    "distilbert": {"hidden_dim": 32},
    "gemma2": {**GROUPED, "attn_logit_softcapping": 0.5, "sliding_window": 4},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True},
    "llama": GROUPED,
    "mistral": {**GROUPED, "sliding_window": 4},
    "t5": {"d_kv": 8, "d_ff": 32},
}


def tiny(kind, **settings):
    """A model as from_config returns it: in training mode, with dropout."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SIZES, **SETTINGS.get(kind, {}), **settings)
    model = AutoModel.from_config(config)
    return model.get_encoder() if kind == "t5" else model


def eager_weights(model, **inputs):
    model = copy.deepcopy(model).eval()
    model.set_attn_implementation("eager")
    with torch.no_grad():
        layers = model(**inputs, output_attentions=True).attentions
    return torch.cat(layers, dim=1)[0].float().numpy()


def weights(heads):
    return np.array([head.weights() for head in heads])


def state(model):
    return [
        (
            module.training,
            len(module._forward_hooks),
            copy.deepcopy(vars(module.config)) if hasattr(module, "config") else None,
        )
        for module in model.modules()
    ], {name: (x.dtype, x.tolist()) for name, x in model.state_dict().items()}


@pytest.mark.parametrize("padding", [(0, 0), (3, 0), (0, 3), (2, 2)], ids=str)
@pytest.mark.parametrize("kind", SETTINGS)
def test_heads_give_the_eager_weights_of_the_real_tokens(kind, padding):
    model, ids = tiny(kind), torch.nn.functional.pad(IDS, padding)
    inputs = {"input_ids": ids, "attention_mask": (ids > 0).long()}
    heads, real = capture_heads(model, **inputs), slice(padding[0], padding[0] + 12)
    expected = eager_weights(model, **inputs)[:, real, real]
    assert_allclose(weights(heads), expected, atol=1e-5)
    assert [(h.layer, h.index) for h in heads] == list(np.ndindex(2, 4))
    assert heads[0].causal == (kind in ("gemma2", "gpt2", "llama", "mistral"))
    assert (heads[0].mask is not None) == (kind in ("gemma2", "mistral", "t5"))


def test_images_work_too():
    model = tiny("vit", image_size=8, patch_size=2)
    pixels = torch.randn(1, 3, 8, 8)
    heads = capture_heads(model, pixel_values=pixels)
    assert_allclose(
        weights(heads), eager_weights(model, pixel_values=pixels), atol=1e-5
    )
    assert (heads[-1].layer, len(heads[-1].q)) == (1, 17)


def test_a_position_bias_and_a_cap_are_kept_apart_from_q_and_k():
    first, second, *_ = capture_heads(tiny("t5"), input_ids=IDS)
    assert first.scale == 1
    assert not np.allclose(first.mask, second.mask)
    assert capture_heads(tiny("gemma2"), input_ids=IDS)[0].softcap == 0.5


def test_heads_of_a_group_share_keys_and_of_a_layer_the_window():
    heads = capture_heads(tiny("mistral"), input_ids=IDS)
    assert_array_equal(heads[0].k, heads[1].k)
    assert not np.allclose(heads[1].k, heads[2].k)
    assert heads[0].mask is heads[3].mask
    assert heads[0].mask.sum(axis=1).max() == 4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_precisions_keep_the_very_numbers_of_the_model(dtype):
    model, seen = tiny("bert").to(dtype), []
    query = model.encoder.layer[1].attention.self.query
    query.register_forward_hook(lambda module, args, output: seen.append(output))
    ids = torch.nn.functional.pad(IDS, (0, 2))
    heads = capture_heads(model, input_ids=ids, attention_mask=ids > 0)
    assert_array_equal(heads[4].q, seen[-1][0, :12, :8].double())


def test_a_single_token_works():
    heads = capture_heads(tiny("llama"), input_ids=IDS[:, :1])
    assert_array_equal(weights(heads), np.ones((8, 1, 1)))


@pytest.mark.parametrize("fail", [False, True])
def test_the_model_is_left_as_it_was_found(fail):
    model = tiny("bert")
    model.embeddings.eval()
    before, random = state(model), torch.get_rng_state()
    if fail:
        with pytest.raises(IndexError):
            capture_heads(model, input_ids=IDS + 100)
    else:
        capture_heads(model, input_ids=IDS)
    assert state(model) == before
    assert torch.equal(torch.get_rng_state(), random)
    assert model(input_ids=IDS).last_hidden_state.requires_grad


def test_nested_configurations_are_restored():
    config = transformers.CLIPConfig(
        text_config=SIZES, vision_config={**SIZES, "image_size": 8, "patch_size": 4}
    )
    model = AutoModel.from_config(config)
    heads = capture_heads(model, input_ids=IDS, pixel_values=torch.randn(1, 3, 8, 8))
    assert [len(head.q) for head in heads[::4]] == [5, 5, 12, 12]
    for part in (config, config.text_config, config.vision_config):
        assert part._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("bloom", {}, "nothing was recorded: BloomModel"),
        ("mpnet", {}, "nothing was recorded: MPNetModel"),
        ("gpt_oss", {**GROUPED, "num_local_experts": 4}, "learned sink logits"),
        ("bart", {"decoder_layers": 1}, "cross-attention.*get_encoder"),
    ],
)
def test_what_a_head_cannot_hold_is_refused_by_name(kind, settings, message):
    model = tiny(kind, **settings)
    before = state(model)
    with pytest.raises(ValueError, match=message):
        capture_heads(model, input_ids=IDS)
    assert state(model) == before


def test_cross_attention_is_noticed_also_when_the_lengths_agree():
    class Decoder(transformers.BertModel):
        def forward(self, input_ids):
            return super().forward(
                input_ids, encoder_hidden_states=torch.ones(1, 12, 32)
            )

    Decoder.__module__ = transformers.BertModel.__module__
    config = transformers.BertConfig(**SIZES, is_decoder=True, add_cross_attention=True)
    with pytest.raises(ValueError, match=r"cross-attention, which encoder\.layer\.0"):
        capture_heads(Decoder(config), input_ids=IDS)


def test_the_encoder_of_a_refused_model_works():
    model = tiny("bart", decoder_layers=1)
    assert len(capture_heads(model.get_encoder(), input_ids=IDS)) == 8


@pytest.mark.parametrize(("position", "what"), [(0, "weights"), (2, "outputs")])
def test_an_unknown_kind_of_attention_is_refused(monkeypatch, position, what):
    source = transformers.models.llama.modeling_llama
    original = source.eager_attention_forward

    def altered(module, *args, **options):
        args = [1.01 * x if i == position else x for i, x in enumerate(args)]
        return original(module, *args, **options)

    monkeypatch.setattr(source, "eager_attention_forward", altered)
    with pytest.raises(ValueError, match=f"layers.0.self_attn disagrees.*its {what}"):
        capture_heads(tiny("llama"), input_ids=IDS)


def test_a_mask_that_vanishes_while_recording_is_noticed(monkeypatch):
    monkeypatch.setattr(transformers.masking_utils, "eager_mask", lambda *a, **k: None)
    with pytest.raises(ValueError, match="the recorded run disagrees"):
        capture_heads(tiny("llama"), input_ids=IDS)


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, ValueError, "there are no inputs"),
        ({"input_ids": IDS.tolist()}, TypeError, "return_tensors"),
        ({"input_ids": IDS.numpy()}, TypeError, "return_tensors"),
        ({"input_ids": IDS[0]}, TypeError, r"shape \(1, tokens\)"),
        ({"input_ids": IDS[:, :0]}, ValueError, "input_ids has no tokens"),
        ({"input_ids": IDS.repeat(2, 1)}, ValueError, r"one sequence.*\(2, 4, 12, 8\)"),
        ({"input_ids": IDS, "attention_mask": 0 * IDS}, ValueError, "every token"),
        ({"input_ids": IDS, "past_key_values": ()}, ValueError, "past_key_values"),
    ],
)
def test_bad_inputs_are_named(inputs, error, message):
    with pytest.raises(error, match=message):
        capture_heads(tiny("llama"), **inputs)


def test_another_kind_of_model_is_named():
    with pytest.raises(TypeError, match="PreTrainedModel; got Linear"):
        capture_heads(torch.nn.Linear(2, 2), input_ids=IDS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_head_takes_tensors_that_require_gradients(dtype):
    q, k, v = torch.randn(3, 6, 4, dtype=dtype, requires_grad=True)
    mask = torch.ones(6, 6, dtype=torch.bool).tril()
    head = Head(q, k, v, mask=mask, scale=torch.tensor(0.25, requires_grad=True))
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.double(), k.double(), v.double(), mask, scale=0.25
    )
    assert_allclose(head.weights() @ head.v, expected.detach(), atol=1e-12)
    with pytest.raises(ValueError, match=r"got \(1, 6, 4\).*q\[0\]"):
        Head(q[None], k)


@pytest.mark.parametrize("low", [-1e4, -1e9])
@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_a_finite_mask_of_four_axes_marks_padding_too(kind, low):
    model, real = tiny(kind), torch.arange(12)[None] >= 2
    seen = real & torch.ones(12, 12, dtype=bool).tril(12 if kind == "bert" else 0)
    by_hand, usual = (
        capture_heads(model, input_ids=IDS, attention_mask=mask)
        for mask in (low * ~seen[None, None], real.long())
    )
    assert_allclose(weights(by_hand), weights(usual), atol=1e-6)
