"""What can be checked of book/data without the models."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from attnlib import load_heads, survey
from tools.data import data_rows

DATA = Path(__file__).parents[2] / "book" / "data"


def test_the_data_stay_under_8_mb():
    assert sum(path.stat().st_size for path in DATA.iterdir()) <= 8e6


@pytest.mark.parametrize("state", ["trained", "initial"])
@pytest.mark.parametrize("model", ["bert", "distilgpt2"])
def test_the_table_is_what_survey_says_of_the_shipped_heads(model, state):
    fresh = survey(load_heads(DATA / f"{model}-{state}.npz"))
    table = pd.read_csv(DATA / "survey.csv").query("model == @model & state == @state")
    stored = fresh[["layer", "index"]].merge(table)
    numbers = fresh.select_dtypes(float).columns
    assert_allclose(fresh[numbers], stored[numbers], rtol=1e-4)  # five digits are kept
    assert fresh["reason"].tolist() == stored["reason"].tolist()


@pytest.mark.parametrize("model", ["bert", "distilgpt2"])
@pytest.mark.parametrize(
    ("file", "compute", "rows"),
    [
        ("rotations", data_rows.rotation, "state == 'trained'"),
        ("budgets", data_rows.budgets, "text == 'ruth'"),
    ],
)
def test_a_row_can_be_computed_alone(file, compute, rows, model):
    head = load_heads(DATA / f"{model}-trained.npz")[-1]
    table = pd.read_csv(DATA / f"{file}.csv").query(f"model == @model & {rows}")
    stored = table.set_index(["layer", "index"]).loc[head.layer, head.index]
    fresh = compute(head)
    assert stored[list(fresh)].to_dict() == pytest.approx(fresh, rel=1e-4)


@pytest.mark.parametrize("state", ["trained", "initial"])
@pytest.mark.parametrize("model", ["bert", "distilgpt2"])
def test_a_spectrum_can_be_computed_alone(model, state):
    head = load_heads(DATA / f"{model}-{state}.npz")[-1]
    table = pd.read_csv(DATA / "spectra.csv").query("model == @model & state == @state")
    stored = table[(table["layer"] == head.layer) & (table["index"] == head.index)]
    fresh = pd.DataFrame(data_rows.spectrum(head, state))
    assert_allclose(stored[fresh.columns], fresh, rtol=1e-4)
