"""book/data/carry.csv against the model."""

import pandas as pd
import pytest

from tools.data.limits import carry
from tools.data.sources import DATA


def test_the_first_row_matches_the_model():
    fresh, stored = next(carry()), pd.read_csv(DATA / "carry.csv").iloc[0]
    assert fresh["n_keys"] == pytest.approx(stored.n_keys, rel=0.01)
    # Rounding may tip a budget, and change the keys drawn; the draws scatter by 12%.
    assert fresh["kl"] == pytest.approx(stored.kl, rel=0.5)
