import pickle
import re

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

from attnlib import Head, rotation_test, survey, token_budget

Q, K, V = np.random.default_rng(0).standard_normal((3, 48, 8))
HEAD = Head(Q + 3, Q, V, causal=True, name="<b>tower</b>")


def shown(result):
    return DisplayFormatter().format(result)[0]


@pytest.mark.parametrize("function", [token_budget, rotation_test])
def test_a_result_is_shown_in_sentences_with_few_digits(function):
    result = function(HEAD, rng=0)
    text = shown(result)["text/plain"]
    assert text.split() == str(result).split()
    assert text.endswith(".")
    assert not re.search(r"[1-9]\d{3}", text)
    inside = shown({"a": result})["text/plain"]
    assert f"{type(result).__name__}(" in inside
    assert not re.search(r"[1-9]\d{3}", inside)


def test_a_budget_names_its_rule_its_target_and_the_unit():
    options = {"method": "uniform", "relative_to": "output", "rng": 0}
    text = str(token_budget(Head(9 * Q, K, V), 0.05, **options))
    assert "error of 0.05, relative to the size of the output" in text
    assert 'With method="uniform", that is about the whole context' in text


def test_a_rotation_test_names_its_statistic_and_what_follows():
    text = str(rotation_test(Head(Q, Q), np.trace, rng=0))
    assert "(trace)" in text
    assert "rejects chance: the head is more than Gaussian noise" in text
    text = str(rotation_test(Head(Q, K), draws=19, rng=0))  # too few to reject
    assert "second singular value" in text
    assert "does not show" in text


def test_a_survey_says_what_to_use_where_no_edge_applies():
    assert all("rotation_test" in text for text in shown(survey(HEAD)).values())
    q, k = np.random.default_rng(0).standard_normal((2, 256, 32))
    assert "rotation_test" not in repr(survey([HEAD, Head(q / 2, k)]))


def test_a_survey_shows_its_verdict_first_and_its_reasons_whole():
    table = survey(HEAD)
    assert len(table.reason[0]) > pd.get_option("display.max_colwidth")
    for text in shown(table).values():
        assert table.reason[0] in text
        assert text.index("edge_applies") < text.index("beta")
        assert not re.search(r"[1-9]\d{3}", text)
    assert "&lt;b&gt;tower" in shown(table)["text/html"]


def test_a_survey_serves_as_a_plain_data_frame():
    table = survey(HEAD)
    for plain in (pickle.loads(pickle.dumps(table)), table[:], pd.concat([table])):
        assert type(plain) is pd.DataFrame
        assert not isinstance(plain, type(table))
        pd.testing.assert_frame_equal(table, plain)
    del table["reason"], table["layer"]
    assert all("reason" not in text for text in shown(table).values())
