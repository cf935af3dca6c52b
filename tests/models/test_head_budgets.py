"""A budget for each head."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from attnlib import capture_heads, compare_budgets, limit_keys
from attnlib.heads.selection import METHODS
from tests.models.plain import Function, decoder, tokens
from tests.models.tiny import IDS, tiny

X = tokens(1, 10, 16)


def keys_read(model, n_keys, ids=IDS, **options):
    """The mean number that the last query reads, by layer and index."""
    model.set_attn_implementation("eager")
    with limit_keys(model.eval(), n_keys, rng=0, **options), torch.no_grad():
        layers = model(ids, output_attentions=True).attentions
    return (torch.stack(layers)[..., -1, :] > 0).sum(-1).float().mean(1).numpy()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["llama", "albert"])  # one numbers layers; one shares
def test_each_head_reads_its_own_number_and_the_others_all(kind, method):
    budgets, ids = {(0, 1): 3, (1, 0): 5, (1, 3): 4, (1, 2): 99}, IDS.repeat(400, 1)
    read = keys_read(tiny(kind), budgets, ids, method=method)
    # A weighted count has a variance below 5, so its mean errs by less than 0.11.
    atol = 0.45 * (method == "weighted")
    assert_allclose(read, [[12, 3, 12, 12], [5, 12, 12, 4]], atol=atol)
    assert read[0, 0] == read[1, 2] == 12


@pytest.mark.parametrize("method", ["uniform", "top", "window"])
def test_the_table_gives_the_column_of_the_method(method):
    model = tiny("llama")
    table = compare_budgets(capture_heads(model, IDS, layers=1), 0.3, rng=0)
    indexed = table.set_index(["layer", "index"])
    for n_keys in (table, table[::-1], indexed, indexed[method]):
        read = keys_read(model, n_keys, method=method)
        assert_array_equal(read, [[12] * 4, table[method]])


@pytest.mark.parametrize("method", METHODS)
def test_equal_budgets_draw_the_keys_of_one_number(method):
    model, outputs = decoder(), []
    for n_keys in (3, dict.fromkeys(np.ndindex(2, 2), 3)):
        with limit_keys(model, n_keys, method=method, rng=0):
            outputs.append(model(X))
    assert torch.equal(*outputs)


def test_a_part_of_a_model_that_numbers_its_layers_may_be_called():
    model = tiny("llama", "eager").eval()
    with limit_keys(nn.Sequential(model), {(1, 2): 3}, method="top"):
        last = model(IDS, output_attentions=True).attentions[1][0, :, -1]
    assert (last > 0).sum(-1).tolist() == [12, 12, 3, 12]


def test_layers_that_cannot_be_counted_are_refused():
    model = decoder()
    with (
        pytest.raises(ValueError, match="cannot tell which layer"),
        limit_keys(model, {(0, 0): 2}),
    ):
        model[1](X)


def test_a_table_of_other_layers_is_refused():
    model = nn.Sequential(decoder(), decoder())
    table = compare_budgets(capture_heads(model, X, layers=2), rng=0).assign(layer=0)
    with (
        pytest.raises(ValueError, match=r"layer 0 is 1\.0 in n_keys, but 0\.0"),
        limit_keys(model, table),
    ):
        model(X)


TABLE = pd.DataFrame({"layer": [0], "index": [1], "weighted": [3]})


@pytest.mark.parametrize(
    ("n_keys", "message"),
    [
        ({(2, 0): 3}, r"match no head, such as \(2, 0\)"),
        ({(0, 2): 3}, r"match no head, such as \(0, 2\)"),
        ({0: 3}, r"by \(layer, index\); got 0"),
        ({(0, -1): 3}, "index in n_keys must be at least 0"),
        ({(0, 0): 2.5}, r"head \(0, 0\) must be a whole number"),
        (TABLE.assign(weighted=np.nan), r"head \(0, 1\) must be finite"),
        (TABLE.assign(layer=pd.NA), r"by \(layer, index\)"),
        (TABLE.drop(columns="weighted"), r"lacks the columns \['weighted'\]"),
        (TABLE.assign(keep="first"), "the column keep"),
        (TABLE[:0], "without rows"),
        (pd.concat([TABLE, TABLE]), r"head \(0, 1\) twice"),
    ],
)
def test_bad_budgets_are_refused_before_any_result(n_keys, message):
    model, results = decoder(), []
    with pytest.raises(ValueError, match=message), limit_keys(model, n_keys):
        results.append(model(X))
    assert not results


def spent(model, table, **options):
    with limit_keys(model, table, rng=0, **options), torch.no_grad():
        return model(X)


def through_csv(table, path):
    """As a spreadsheet saves it: with an index, and an empty row."""
    first, *rows = table.to_csv().splitlines()
    path.write_text("\n".join([first, rows[0], "," * first.count(","), *rows[1:]]))
    return pd.read_csv(path)


@pytest.mark.parametrize("keep", [[], [0], [0, -1], slice(2)], ids=str)
@pytest.mark.parametrize("methods", ["window", "uniform", METHODS], ids=str)
def test_a_table_is_spent_as_it_was_found(methods, keep, tmp_path):
    model, method = decoder(), "weighted" if methods == METHODS else methods
    heads = capture_heads(model, X)
    table = compare_budgets(heads, 0.3, methods=methods, keep=keep, rng=0)
    budgets = dict(table.set_index(["layer", "index"])[method])
    expected = spent(model, budgets, method=method, keep=keep)
    assert not expected.equal(spent(model, budgets, method="top", keep=[3]))
    assert spent(model, table).equal(expected)
    assert spent(model, through_csv(table, tmp_path / "table.csv")).equal(expected)
    assert spent(model, table, keep=[3]).equal(
        spent(model, budgets, method=method, keep=[3])
    )


@pytest.mark.parametrize(
    ("kind", "sizes", "message"),
    [
        ("gpt2", {}, r"layer 0 is layers\.0\.self_attn in n_keys, but h\.0\.attn"),
        ("llama", {"num_attention_heads": 8}, "this one has 2 layers of 8 heads"),
        ("llama", {"num_attention_heads": 2}, "with 2 layers of 4 heads"),
        ("llama", {"num_hidden_layers": 3}, "this one has 3 layers"),
    ],
)
def test_the_table_of_another_model_is_refused(kind, sizes, message):
    table = compare_budgets(capture_heads(tiny("llama"), IDS), rng=0)
    other = tiny(kind, **sizes)
    with pytest.raises(ValueError, match=message), limit_keys(other, table):
        other(IDS)


def test_a_table_holds_inside_a_wrapper_and_for_some_of_its_rows():
    model = decoder(3)
    table = compare_budgets(capture_heads(model, X, layers=[0, 1]), 0.3, rng=0)[1:]
    expected = spent(model, table.set_index(["layer", "index"]).weighted)
    assert spent(nn.Sequential(model), table).equal(expected)


def test_a_layer_that_regroups_its_heads_is_refused():
    model, q = Function(), tokens(1, 4, 10, 8)
    with pytest.raises(ValueError, match="regroups"), limit_keys(model, {(0, 1): 2}):
        model(q, q, q)
        model(q[:, :, -1].view(1, 2, 2, 8), q[:, :2], q[:, :2])
