"""Chapter 18's measurements: SmolLM2's predictions when its keys are limited."""

from itertools import product
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from attnlib import capture_heads, compare_budgets, limit_keys
from attnlib.heads.selection import METHODS
from tools.data.sources import (
    DATA,
    TEXTS,
    Rows,
    encode,
    next_token_scores,
    pretrained,
    smollm2,
)

LIMITS, DRAWS = [8, 16, 32, 64, 128], 3


def tokens(text: str, n_tokens: int) -> Any:
    if text != "code":
        return encode("smollm2", text, n_tokens).input_ids
    code = (DATA / "code.txt").read_text(encoding="utf-8")  # with its line breaks
    tokenizer = pretrained(AutoTokenizer, "smollm2")
    return tokenizer.encode(code, return_tensors="pt")[:, :n_tokens]


@torch.no_grad()
def predict(ids: Any) -> Any:
    return smollm2()(ids).logits[0, :-1].log_softmax(-1)


def mean_scores(ids: Any, full: Any) -> dict[str, float]:
    """Compare the model, as it is limited now, with its full predictions."""
    scores = next_token_scores(full, predict(ids), ids[0, 1:])
    return {name: each.mean().item() for name, each in scores.items()}


def losses() -> Rows:
    for text in TEXTS:
        ids = tokens(text, 512)
        full = predict(ids)
        yield {"text": text, "method": "full", "n_keys": 512} | mean_scores(ids, full)
        for method, n_keys in product(METHODS, LIMITS):
            keep = range(4 if method == "window" else 0)
            others = n_keys - len(keep)
            with limit_keys(smollm2(), others, method=method, keep=keep, rng=0):
                scores = mean_scores(ids, full)
            yield {"text": text, "method": method, "n_keys": n_keys} | scores


def table_of(ids: Any) -> Any:
    heads = capture_heads(smollm2().model, ids)
    return compare_budgets(heads, 0.05, methods="weighted", rng=0)


def carry() -> Rows:
    """Spend SmolLM2's table from 256 tokens of Ruth, its mean, and the text's own."""
    table = table_of(tokens("ruth", 256))
    mean = int(np.ceil(table.weighted.mean()))
    for text, n_tokens in product(["opticks", "code"], [256, 1024]):
        ids = tokens(text, n_tokens)
        full = predict(ids)
        rules = {"carried": table, "mean": mean, "own": table_of(ids)}
        for (rule, budget), rng in product(rules.items(), range(DRAWS)):
            with limit_keys(smollm2(), budget, rng=rng):
                kl = mean_scores(ids, full)["kl"]
            n_keys = mean if rule == "mean" else budget.weighted.mean()
            labels = {"text": text, "n_tokens": n_tokens, "rule": rule}
            yield labels | {"n_keys": n_keys, "kl": kl}
