"""Each trap of capture, on a small model with random weights."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from transformers import AutoModel

from attnlib import Head, capture_heads
from tests.models.plain import weights
from tests.models.tiny import (
    GROUPED,
    IDS,
    LONG,
    SETTINGS,
    SIZES,
    VISION,
    eager_weights,
    state,
    tiny,
)

# No warning may be a false alarm.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("padding", [(0, 0), (3, 0), (0, 3), (2, 2)], ids=str)
@pytest.mark.parametrize("implementation", [None, "eager"])
@pytest.mark.parametrize("kind", SETTINGS)
def test_heads_give_the_eager_weights_of_the_real_tokens(kind, implementation, padding):
    model, ids = tiny(kind, implementation), torch.nn.functional.pad(IDS, padding)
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


def test_heads_of_a_group_share_keys_and_all_the_window():
    heads = capture_heads(tiny("mistral"), input_ids=IDS)
    assert heads[0].k is heads[1].k
    assert heads[0].v is heads[1].v
    assert not np.allclose(heads[1].k, heads[2].k)
    assert heads[0].mask is heads[7].mask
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
        ("mamba", {}, "MambaModel has no attention layer"),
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


def test_a_decoder_made_bidirectional_is_captured_so():
    model = tiny("llama")
    for layer in model.layers:
        layer.self_attn.is_causal = False
    assert weights(capture_heads(model, IDS)).all()


def test_the_model_runs_once():
    model, runs = tiny("llama"), []
    model.register_forward_pre_hook(lambda *_: runs.append(1))
    capture_heads(model, IDS)
    assert len(runs) == 1


@pytest.mark.parametrize("padding", [(0, 0), (3, 2)], ids=str)
@pytest.mark.parametrize("kind", SETTINGS)
def test_a_long_text_gives_the_eager_weights_too(kind, padding):
    model, ids = tiny(kind), torch.nn.functional.pad(LONG, padding)
    inputs = {"input_ids": ids, "attention_mask": (ids > 0).long()}
    heads, real = capture_heads(model, **inputs), slice(padding[0], padding[0] + 300)
    expected = eager_weights(model, **inputs)[:, real, real]
    assert np.abs(weights(heads) - expected).max() < 1e-4


@pytest.mark.parametrize("layers", [1, [1], range(1, 2), np.array([1, 1])], ids=repr)
@pytest.mark.parametrize("kind", ["llama", "albert"])
def test_layers_chooses_among_the_same_heads(kind, layers):
    model = tiny(kind)
    heads = capture_heads(model, layers=layers, input_ids=IDS)
    assert [head.layer for head in heads] == [1] * 4
    assert_array_equal(weights(heads), weights(capture_heads(model, input_ids=IDS)[4:]))


def test_a_capture_that_cannot_fit_is_refused_at_its_first_layer(monkeypatch):
    model, runs = tiny("llama", num_hidden_layers=20, head_dim=1024), []
    model.layers[1].register_forward_pre_hook(lambda *_: runs.append(1))
    memory = SimpleNamespace(available=1e8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(ValueError, match=r"Pass layers=.*needs 0.3 GB"):
        capture_heads(model, input_ids=LONG)
    assert not runs
    assert len(capture_heads(model, layers=0, input_ids=LONG)) == 4


def test_the_one_position_bias_of_t5_is_held_once():
    heads = capture_heads(tiny("t5"), input_ids=IDS)
    assert len({id(head.mask) for head in heads}) == 4
    assert heads[0].mask.dtype == np.float32


def test_a_name_stays_when_another_tower_shifts_the_numbers():
    config = transformers.LlavaConfig(
        text_config={**SIZES, "model_type": "llama"},
        vision_config={**VISION, "model_type": "clip_vision_model"},
        image_token_index=31,
    )
    model, ids = (
        AutoModel.from_config(config),
        torch.cat([torch.full((1, 16), 31), IDS], 1),
    )
    alone = capture_heads(model, input_ids=IDS)[-1]
    both = capture_heads(model, input_ids=ids, pixel_values=torch.randn(1, 3, 16, 16))
    assert (alone.layer, both[-1].layer) == (1, 3)
    assert alone.name == both[-1].name == "language_model.layers.1.self_attn"


@pytest.mark.parametrize("name", ["atention_mask", "token_type_ids", "layer"])
def test_an_input_that_the_model_ignores_is_named(name):
    with pytest.warns(
        UserWarning, match=f"ignores these inputs: .'{name}'.$"
    ) as caught:
        capture_heads(tiny("llama"), input_ids=IDS, use_cache=False, **{name: IDS})
    assert caught[0].filename == __file__


def test_threads_can_share_a_model():
    model, inside, go = tiny("llama").eval(), threading.Event(), threading.Event()
    before, expected = state(model), model(input_ids=IDS)[0].detach()

    def pause(*_):
        if not inside.is_set():
            inside.set()
            go.wait(60)

    with model.layers[1].register_forward_pre_hook(pause), ThreadPoolExecutor() as pool:
        first = pool.submit(capture_heads, model, input_ids=IDS)
        inside.wait(60)
        second = pool.submit(capture_heads, model, input_ids=IDS[:, :5])
        meanwhile = model(input_ids=IDS)[0].detach()
        go.set()
        assert [len(head.q) for head in first.result()] == [12] * 8
        assert [len(head.q) for head in second.result()] == [5] * 8
    assert_allclose(meanwhile, expected, atol=1e-4)
    assert state(model) == before


def test_the_advice_for_windows_and_pooled_keys_can_be_followed():
    swin = transformers.SwinConfig(
        image_size=16,
        patch_size=2,
        embed_dim=8,
        depths=[1, 1],
        num_heads=[2, 2],
        window_size=4,
    )
    segformer = transformers.SegformerConfig(hidden_sizes=[8, 8, 10, 8], depths=[1] * 4)
    for config, size, cause, last, n_heads in [
        (swin, 16, "as into windows", 1, 2),
        (segformer, 64, "4 keys for 256 queries", 3, 8),
    ]:
        model, pixels = AutoModel.from_config(config), torch.randn(1, 3, size, size)
        with pytest.raises(ValueError, match=f"{cause}.*layers="):
            capture_heads(model, pixel_values=pixels)
        assert len(capture_heads(model, layers=last, pixel_values=pixels)) == n_heads


def test_the_rounding_of_an_upcast_branch_is_no_disagreement():
    assert len(capture_heads(tiny("gpt2").bfloat16(), input_ids=IDS)) == 8


def test_forgotten_stars_are_named():
    with pytest.raises(TypeError, match=r"capture_heads\(model, \*\*inputs\)"):
        capture_heads(tiny("bert"), {"input_ids": IDS})


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, ValueError, "there are no inputs"),
        ({"input_ids": IDS, "layers": [2]}, ValueError, r"has \[2\].*are \[0, 1\]"),
        ({"input_ids": IDS, "layers": -1}, ValueError, "layers must be at least 0"),
        ({"input_ids": IDS, "layers": []}, ValueError, "layers is empty"),
        ({"input_ids": IDS.tolist()}, TypeError, "return_tensors"),
        ({"input_ids": IDS.numpy()}, TypeError, "return_tensors"),
        ({"input_ids": IDS[0]}, TypeError, r"shape \(1, tokens\)"),
        ({"input_ids": IDS[:, :0]}, ValueError, "input_ids has no tokens"),
        ({"input_ids": IDS.repeat(2, 1)}, ValueError, r"one sequence.*\(2, 12\)"),
        ({"input_ids": IDS, "attention_mask": 0 * IDS}, ValueError, "every token"),
        ({"input_ids": IDS, "past_key_values": ()}, ValueError, "past_key_values"),
    ],
)
def test_bad_inputs_are_named(inputs, error, message):
    with pytest.raises(error, match=message):
        capture_heads(tiny("llama"), **inputs)


def test_another_kind_of_model_is_named():
    with pytest.raises(TypeError, match=r"nn\.Module; got str"):
        capture_heads("gpt2", input_ids=IDS)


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


@pytest.mark.parametrize(("padding", "n_chosen"), [(0, 3), (2, 3), (0, 11)])
def test_a_token_that_sparse_attention_passes_over_is_no_padding(padding, n_chosen):
    sizes = {"kv_lora_rank": 8, "q_lora_rank": 8, "v_head_dim": 8, "index_head_dim": 8}
    sizes |= {"qk_rope_head_dim": 4, "qk_nope_head_dim": 4, "num_key_value_heads": 4}
    model = tiny("glm_moe_dsa", index_topk=n_chosen, index_n_heads=2, **sizes)
    if n_chosen == 11:  # the last query passes over itself, just as padding would
        first = torch.arange(11).minimum(torch.arange(12)[:, None])
        chosen = first.where(torch.ones(12, 11).tril() > 0, -1)[None]
        model.layers[0].self_attn.indexer.forward = lambda **_: chosen
    ids = torch.nn.functional.pad(IDS, (0, padding))
    inputs = {"input_ids": ids} | ({"attention_mask": ids > 0} if padding else {})
    expected = eager_weights(model, **inputs)[:, :12, :12]
    assert not expected.any(axis=1).all()
    assert_allclose(weights(capture_heads(model, **inputs)), expected, atol=1e-4)


def test_the_dimension_may_vary_by_layer():
    sizes = {"vocab_size_per_layer_input": 32, "hidden_size_per_layer_input": 8}
    kinds = ["sliding_attention", "full_attention"]
    model = tiny(
        "gemma4_text", global_head_dim=16, layer_types=kinds, **sizes | GROUPED
    )
    heads = capture_heads(model, IDS)
    assert [head.q.shape[1] for head in heads] == [8] * 4 + [16] * 4
    assert_allclose(weights(heads), eager_weights(model, input_ids=IDS), atol=1e-4)


def test_a_plain_module_may_hold_a_model_of_transformers():
    class Both(torch.nn.Module):
        def forward(self, ids):
            x = self.body(ids)[0][0]
            return self.top(x, x, x)

    model = Both()
    model.body, model.top = tiny("gemma2"), torch.nn.MultiheadAttention(32, 2)
    heads = capture_heads(model, IDS)
    assert [(head.layer, head.name) for head in heads[7:9]] == [
        (1, "body.layers.1.self_attn"),
        (2, "top"),
    ]
    expected = eager_weights(model.body, input_ids=IDS)
    assert_allclose(weights(heads[:8]), expected, atol=1e-5)


def test_padding_on_the_left_is_captured_in_float64():
    model, ids = tiny("llama").double(), torch.nn.functional.pad(IDS, (3, 0))
    heads = capture_heads(model, ids, ids > 0)
    assert_allclose(weights(heads), eager_weights(model, input_ids=IDS), atol=1e-4)
