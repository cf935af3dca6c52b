"""Regenerate book/data, or some parts of it; book/stored-data.md describes them."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

import attnlib
from attnlib import Head
from tools.data import cache_reads, data_rows, depth, limits, positions
from tools.data.cache_reads import CACHED, GROUP
from tools.data.sources import (
    DATA,
    TEXTS,
    Rows,
    encode,
    long_heads,
    pretrained,
    smollm2,
)

# The (layer, index) of the heads that are shipped whole.
SHIPPED = {
    ("bert", "trained"): [(0, 0), (1, 6), (2, 0), (3, 5), (7, 3), (7, 8)],
    ("bert", "initial"): [(0, 0)],
    ("distilgpt2", "trained"): [(0, 9), (2, 7), (2, 11), (3, 2)],
    ("distilgpt2", "initial"): [(0, 0)],
}
SENTENCE = "The girl found a key under the mat, and she used the key to open the door."
SENTENCE_HEADS = [(2, 3), (2, 11), (3, 2), (0, 0)]
SURVEYED = ("bert", "distilgpt2")
LENGTHS = [256, 512, 1024, 2048, 4096, 8192]


@cache
def capture(model: str, state: str, text: str = "ruth") -> list[Head]:
    if state == "trained":
        network = pretrained(AutoModel, model)
    else:
        torch.manual_seed(0)
        network = AutoModel.from_config(pretrained(AutoConfig, model))
    return attnlib.capture_heads(network, **encode(model, text))


def place(head: Head) -> dict[str, Any]:
    return {"layer": head.layer, "index": head.index}


def surveyed_heads() -> Iterator[tuple[dict[str, Any], Head]]:
    for model, state in SHIPPED:
        for head in capture(model, state):
            yield {"model": model, "state": state, **place(head)}, head


def survey() -> Rows:
    for labels, head in surveyed_heads():
        yield labels | attnlib.survey(head).iloc[0].to_dict()


def rotations() -> Rows:
    for labels, head in surveyed_heads():
        yield labels | data_rows.rotation(head)


def spectra() -> Rows:
    for labels, head in surveyed_heads():
        columns = data_rows.spectrum(head, labels["state"])
        yield from pd.DataFrame(labels | columns).to_dict("records")


def budgets() -> Rows:
    for model in SURVEYED:
        for text in TEXTS:
            for head in capture(model, "trained", text):
                labels = {"model": model, "text": text, **place(head)}
                yield labels | data_rows.budgets(head)


def lengths() -> Rows:
    cases = [(n, "values") for n in LENGTHS] + [(LENGTHS[-1], "output")]
    for text in TEXTS:
        for head in long_heads(text, LENGTHS[-1]):
            for n_tokens, relative_to in cases:
                labels = {"n_tokens": n_tokens, "relative_to": relative_to}
                row = data_rows.at_length(head, n_tokens, relative_to)
                yield {"text": text, **place(head)} | labels | row


def sentence() -> tuple[list[str], list[Head]]:
    """Return the words of the opening chapter, and distilgpt2's heads on them."""
    tokenizer = pretrained(AutoTokenizer, "distilgpt2")
    inputs = tokenizer(SENTENCE, return_tensors="pt")
    words = [tokenizer.decode(token).strip() for token in inputs.input_ids[0]]
    return words, attnlib.capture_heads(pretrained(AutoModel, "distilgpt2"), **inputs)


def save_chosen(file: str, heads: list[Head], places: list[tuple[int, int]]) -> None:
    by_place = {(head.layer, head.index): head for head in heads}
    attnlib.save_heads(DATA / file, [by_place[place] for place in places])


def save_json(file: str, content: Any) -> None:
    (DATA / file).write_text(json.dumps(content) + "\n", encoding="utf-8")


def save_heads() -> None:
    for (model, state), places in SHIPPED.items():
        save_chosen(f"{model}-{state}.npz", capture(model, state), places)
    save_json("tokens.json", {model: encode(model).tokens() for model in SURVEYED})


def save_words() -> None:
    ids = {name: encode(name, "opticks", 128).input_ids[0] for name, _ in depth.FRESH}
    save_json("words.json", {name: each.tolist() for name, each in ids.items()})


def save_sentence() -> None:
    words, heads = sentence()
    save_chosen("sentence.npz", heads, SENTENCE_HEADS)
    save_json("sentence.json", words)


def save_cache() -> None:
    """Store the first cache of the middle layer, with the queries of its heads."""
    inputs = encode("smollm2", "opticks", CACHED + 64)
    group = attnlib.capture_heads(smollm2().model, **inputs, layers=[15])[:GROUP]
    Q = np.array([head.scale * head.q for head in group])
    K, V = group[0].k[:CACHED], group[0].v[:CACHED]
    arrays = {"K": K, "V": V, "past": Q[:, :CACHED:8], "new": Q[:, CACHED:]}
    np.savez(DATA / "cache.npz", **{n: np.float16(a) for n, a in arrays.items()})


def save_table(table: Callable[[], Rows]) -> None:
    path = DATA / f"{table.__name__}.csv"
    rows = pd.DataFrame(table())
    rows.to_csv(path, index=False, float_format="%.5g", lineterminator="\n")


TABLES = [survey, rotations, spectra, budgets, lengths, limits.losses, limits.carry]
TABLES += [depth.cosines, depth.blocks, depth.training]
TABLES += [positions.surrogates, cache_reads.reads]
PARTS = {
    "sentence": save_sentence,
    "heads": save_heads,
    "words": save_words,
    "lags": positions.save_lags,
    "cache": save_cache,
} | {table.__name__: partial(save_table, table) for table in TABLES}


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"PARTS: {sorted(unknown)} are not among {list(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        print(part, flush=True)
        PARTS[part]()
