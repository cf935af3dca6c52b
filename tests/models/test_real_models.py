"""Capture on downloaded models."""

import logging
import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from attnlib import Head, capture_heads, compare_budgets, limit_keys
from tools.data.sources import DATA, MODELS, read
from tools.notebooks.files import BOOK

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


def run_snippet(chapter, folder, monkeypatch, which=0):
    text = (BOOK / chapter).read_text("utf-8")
    snippet = re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)[which]
    monkeypatch.chdir(folder)  # a reader has none of our files
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    exec(snippet, names)
    return snippet, names


@pytest.mark.filterwarnings("error")
def test_ten_lines_lead_from_a_name_to_budgets_and_a_loss(
    tmp_path, monkeypatch, caplog
):
    # transformers warns through a log of its own.
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    (tmp_path / "text.txt").write_text((DATA / "ruth.txt").read_text()[:700])
    snippet, names = run_snippet("18-choosing-keys.md", tmp_path, monkeypatch)
    assert len([line for line in snippet.splitlines() if line]) == 10
    assert len(names["table"]) == 270
    assert caplog.messages == []
    full = names["model"](names["ids"], labels=names["ids"]).loss.item()
    assert 0 < abs(names["limited"] - full) < 0.1


def test_the_plain_model_of_chapter_17_runs(tmp_path, monkeypatch):
    _, names = run_snippet("17-your-model.md", tmp_path, monkeypatch)
    places = [(head.layer, head.index) for head in names["heads"] if head.causal]
    assert places == list(np.ndindex(2, 4))


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_snippet_of_chapter_17_runs(tmp_path, monkeypatch):
    _, names = run_snippet("17-your-model.md", tmp_path, monkeypatch, 1)
    assert len(names["heads"][0].q) > 256
    assert [type(head) for head in names["heads"]] == [Head] * 72
    assert len(names["table"]) == 72
    assert names["table"]["reason"].str.contains("causal").all()
