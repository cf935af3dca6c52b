"""book/data against a fresh capture."""

import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

from attnlib import load_heads, survey
from tools.data import data_rows, depth, limits, make_data, positions
from tools.data.sources import DATA, N_TOKENS

# Another processor rounds float32 differently, and twelve layers add that up.
TOLERANCE = 1e-3


def assert_rows_match(fresh, stored):
    pd.testing.assert_frame_equal(
        fresh.astype(stored[fresh.columns].dtypes),
        stored[fresh.columns].reset_index(drop=True),
        rtol=TOLERANCE,
        atol=1e-6,
    )


def assert_heads_match(file, heads, places):
    shipped = load_heads(DATA / file)
    assert [(head.layer, head.index) for head in shipped] == places
    fresh = {(head.layer, head.index): head for head in heads}
    for old in shipped:
        new = fresh[old.layer, old.index]
        assert (old.causal, old.mask, old.scale) == (new.causal, new.mask, new.scale)
        for name in "qkv":
            assert_allclose(getattr(old, name), getattr(new, name), atol=TOLERANCE)


@pytest.mark.parametrize(("model", "state"), make_data.SHIPPED)
def test_heads_and_survey_match_a_fresh_capture(model, state):
    heads = make_data.capture(model, state)
    table = pd.read_csv(DATA / "survey.csv").query("model == @model & state == @state")
    assert_rows_match(survey(heads), table)
    assert_heads_match(f"{model}-{state}.npz", heads, make_data.SHIPPED[model, state])


def test_the_sentence_matches_the_model_and_its_heads_are_as_described():
    words, heads = make_data.sentence()
    assert json.loads((DATA / "sentence.json").read_text(encoding="utf-8")) == words
    assert_heads_match("sentence.npz", heads, make_data.SENTENCE_HEADS)
    weights = np.array([head.weights() for head in heads])
    statistics = [
        weights[:, words.index("she"), words.index("girl")],
        np.trace(weights, -1, 1, 2),
        weights[:, :, 0].mean(axis=1),
        np.mean(1 / np.sum(weights**2, axis=2), axis=1),
    ]
    best = [heads[np.argmax(statistic)] for statistic in statistics]
    assert [(head.layer, head.index) for head in best] == make_data.SENTENCE_HEADS


def test_the_shortest_rows_of_lengths_and_surrogates_match_a_fresh_capture():
    n_tokens = make_data.LENGTHS[0]
    heads = make_data.long_heads("opticks", n_tokens)
    surrogates = pd.read_csv(DATA / "surrogates.csv").query("text == 'opticks'").head(3)
    assert_rows_match(
        pd.DataFrame(map(positions.head_surrogates, heads[:3])), surrogates
    )
    fresh = pd.DataFrame(data_rows.at_length(h, n_tokens, "values") for h in heads)
    table = pd.read_csv(DATA / "lengths.csv")
    stored = table.query("text == 'opticks' & n_tokens == @n_tokens")
    assert_allclose(fresh, stored[fresh.columns], atol=1)  # rounding may tip a budget


def test_the_first_rows_of_losses_match_the_model():
    fresh = pd.DataFrame(islice(limits.losses(), 2))
    assert_rows_match(fresh, pd.read_csv(DATA / "losses.csv").head(2))


def test_a_fresh_gpt2_has_the_stored_cosines():
    fresh = pd.DataFrame(depth.fresh_model("gpt2", 0.02, seed=0))
    stored = pd.read_csv(DATA / "cosines.csv").query("model == 'gpt2' & seed == 0")
    assert_allclose(fresh.cosine, stored.cosine, atol=TOLERANCE)


def test_a_fresh_encoder_has_the_stored_cosines():
    torch.manual_seed(0)
    fresh = [depth.mean_cosine(x) for x in depth.fresh_encoder(copied=True)]
    stored = pd.read_csv(DATA / "blocks.csv").query("model == 'copied layers'")
    assert_allclose(fresh, stored.query("seed == 0").cosine, atol=TOLERANCE)


def test_tokens_match_the_tokenizers():
    tokens = json.loads((DATA / "tokens.json").read_text(encoding="utf-8"))
    assert tokens == {m: make_data.encode(m).tokens() for m in make_data.SURVEYED}
    assert {len(sequence) for sequence in tokens.values()} == {N_TOKENS}
