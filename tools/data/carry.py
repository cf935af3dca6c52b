"""How far a table of budgets carries: to other prose, a longer text, and code."""

from itertools import product
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from attnlib import capture_heads, compare_budgets, limit_keys
from tools.data.sources import (
    DATA,
    Rows,
    encode,
    next_token_scores,
    pretrained,
    smollm2,
)

DRAWS = 3


def tokens(text: str, n_tokens: int) -> Any:
    if text != "code":
        return encode("smollm2", text, n_tokens).input_ids
    code = (DATA / "code.txt").read_text(encoding="utf-8")  # with its line breaks
    tokenizer = pretrained(AutoTokenizer, "smollm2")
    return tokenizer.encode(code, return_tensors="pt")[:, :n_tokens]


def table_of(ids: Any) -> Any:
    heads = capture_heads(smollm2().model, ids)
    return compare_budgets(heads, 0.05, methods="weighted", rng=0)


@torch.no_grad()
def carry() -> Rows:
    """Spend SmolLM2's table from 256 tokens of Ruth, its mean, and the text's own."""
    table = table_of(tokens("ruth", 256))
    for text, n_tokens in product(["opticks", "code"], [256, 1024]):
        ids = tokens(text, n_tokens)
        full = smollm2()(ids).logits[0, :-1].log_softmax(-1)
        mean = int(np.ceil(table.weighted.mean()))
        rules = {"carried": table, "mean": mean, "own": table_of(ids)}
        for (rule, budget), rng in product(rules.items(), range(DRAWS)):
            with limit_keys(smollm2(), budget, rng=rng):
                guess = smollm2()(ids).logits[0, :-1].log_softmax(-1)
            kl = next_token_scores(full, guess, ids[0, 1:])["kl"].mean().item()
            n_keys = mean if rule == "mean" else budget.weighted.mean()
            labels = {"text": text, "n_tokens": n_tokens, "rule": rule}
            yield labels | {"n_keys": n_keys, "kl": kl}
