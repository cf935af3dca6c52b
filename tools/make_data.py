"""Regenerate book/data from the real models; its README describes the files."""

import json
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

import attnlib
from attnlib import Head
from tools.notebooks import ROOT

DATA = ROOT / "book" / "data"
N_TOKENS = 256
MODELS = {
    "bert": "google-bert/bert-base-uncased",
    "distilgpt2": "distilbert/distilgpt2",
}
# The (layer, index) of the heads that are shipped whole.
SHIPPED = {
    ("bert", "trained"): [(0, 0), (1, 6), (2, 0), (3, 5), (7, 3), (7, 8)],
    ("bert", "initial"): [(0, 0)],
    ("distilgpt2", "trained"): [(0, 9), (2, 7), (2, 11), (3, 2)],
    ("distilgpt2", "initial"): [(0, 0)],
}


def encode(model: str) -> Any:
    """Return the start of the passage, as the model's tokenizer encodes it."""
    text = " ".join((DATA / "ruth.txt").read_text(encoding="utf-8").split())
    tokenizer = AutoTokenizer.from_pretrained(MODELS[model])
    return tokenizer(text, truncation=True, max_length=N_TOKENS, return_tensors="pt")


def capture(model: str, state: str) -> list[Head]:
    if state == "trained":
        network = AutoModel.from_pretrained(MODELS[model])
    else:
        torch.manual_seed(0)
        network = AutoModel.from_config(AutoConfig.from_pretrained(MODELS[model]))
    return attnlib.capture_heads(network, **encode(model))


def experiments(head: Head) -> dict[str, Any]:
    """Return the rotation test and the token budgets of one head."""
    # A seed for each head lets any one row be reproduced alone.
    rng = np.random.default_rng([head.layer, head.index])
    test = attnlib.rotation_test(head, draws=99, rng=rng)
    row = {
        "rotation_statistic": test.statistic,
        "rotation_null_median": np.median(test.null_distribution),
        "rotation_pvalue": test.pvalue,
    }
    for prefix, keep in (("", []), ("keep0_", [0])):
        budget = attnlib.token_budget(head, 0.1, keep=keep, rng=rng)
        results = {
            "budget": budget.n_keys,
            "predicted_error": budget.predicted_error,
            "simulated_error": budget.simulated_error,
            "effective_keys": budget.effective_keys,
            "valid": budget.valid,
            "confirmed": budget.confirmed,
            "whole_context": budget.whole_context,
            "predicted_error_64": budget.predict(64),
            "simulated_error_64": budget.simulate(64, rng=rng),
        }
        row.update({prefix + name: value for name, value in results.items()})
    return row


def main() -> None:
    tables = []
    for (model, state), places in SHIPPED.items():
        print(f"{model}, {state}", flush=True)
        heads = capture(model, state)
        shipped = [head for head in heads if (head.layer, head.index) in places]
        attnlib.save_heads(DATA / f"{model}-{state}.npz", shipped)
        labels = pd.DataFrame({"model": [model] * len(heads), "state": state})
        parts = [labels, attnlib.survey(heads), pd.DataFrame(map(experiments, heads))]
        tables.append(pd.concat(parts, axis=1))
    pd.concat(tables).to_csv(
        DATA / "survey.csv", index=False, float_format="%.5g", lineterminator="\n"
    )
    tokens = json.dumps({model: encode(model).tokens() for model in MODELS})
    (DATA / "tokens.json").write_text(tokens + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
