"""What can be checked of book/data without the models."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from attnlib import load_heads, survey

DATA = Path(__file__).parents[2] / "book" / "data"


def test_the_data_stay_under_3_mb():
    assert sum(path.stat().st_size for path in DATA.iterdir()) <= 3e6


@pytest.mark.parametrize("state", ["trained", "initial"])
@pytest.mark.parametrize("model", ["bert", "distilgpt2"])
def test_the_table_is_what_survey_says_of_the_shipped_heads(model, state):
    fresh = survey(load_heads(DATA / f"{model}-{state}.npz"))
    table = pd.read_csv(DATA / "survey.csv").query("model == @model & state == @state")
    stored = fresh[["layer", "index"]].merge(table)
    numbers = fresh.select_dtypes(float).columns
    assert_allclose(fresh[numbers], stored[numbers], rtol=1e-4)  # five digits are kept
    assert fresh["reason"].tolist() == stored["reason"].tolist()
