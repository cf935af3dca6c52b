"""Capture on downloaded models."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from attnlib import capture_heads, compare_budgets, limit_keys
from tools.data.sources import DATA, MODELS, read

SMOL = MODELS["smollm2"][0]
TEXT = (DATA / "ruth.txt").read_text(encoding="utf-8").splitlines()[0]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("name", [MODELS["bert"][0], MODELS["distilgpt2"][0], SMOL])
def test_heads_give_the_eager_weights_of_the_real_tokens(name, side):
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(TEXT, padding="max_length", max_length=64, return_tensors="pt")
    real = inputs["attention_mask"][0].bool()
    assert not real.all()
    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    heads = capture_heads(model, **inputs)
    model.set_attn_implementation("eager")
    with torch.no_grad():
        layers = model(**inputs, output_attentions=True).attentions
    expected = torch.cat(layers, dim=1)[0][:, real][:, :, real]
    # The model rounds scores of up to several hundred to float32.
    assert_allclose([head.weights() for head in heads], expected, atol=1e-4)


def test_a_bfloat16_model_is_captured_and_stays_in_bfloat16():
    model = AutoModel.from_pretrained(SMOL)
    inputs = AutoTokenizer.from_pretrained(SMOL)(TEXT, return_tensors="pt")
    heads = capture_heads(model, **inputs)
    assert (model.dtype, model.config._attn_implementation) == (torch.bfloat16, "sdpa")
    assert [(head.layer, head.index) for head in heads] == list(np.ndindex(30, 9))
    assert all(head.causal and head.mask is None for head in heads)


@torch.no_grad()
def test_all_defaults_lead_from_a_name_to_a_loss():
    model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    ids = tokenizer.encode(read("ruth")[:400], return_tensors="pt")
    table, full = (
        compare_budgets(capture_heads(model, ids), rng=0),
        model(ids, labels=ids),
    )
    with limit_keys(model, table, rng=0):
        limited = model(ids, labels=ids).loss
    with limit_keys(model, 2, rng=0):
        starved = model(ids, labels=ids).loss
    assert table.weighted.mean() < ids.shape[1] / 4
    assert 0 < abs(limited - full.loss) < 0.15 < starved - full.loss
