import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from attnlib import ClaimError, check, check_above, check_below, check_rejects


@pytest.mark.parametrize(
    "call",
    [
        lambda: check("c", 1.04, 1, rtol=0.03),
        lambda: check("c", 0.96, 1, rtol=0.03),
        lambda: check("c", [1, 1, 1, 1, 1, 2], 1, atol=0.5),
        lambda: check("c", 1 + 1e-15, 1),
        lambda: check_below("c", [0, 2], 1),
        lambda: check_above("c", [0, 2], 1),
        lambda: check_rejects("c", 1.01, 1, rtol=0.03),
    ],
)
def test_false_claims_raise(call, capsys):
    with pytest.raises(ClaimError, match="✗ c"):
        call()
    assert capsys.readouterr().out == ""


def test_rounding_residuals_are_not_printed(capsys):
    check("c", 3e-16, 0, atol=1e-12)
    check("c", -1e-17, 0, atol=1e-12)
    first, second = capsys.readouterr().out.splitlines()
    assert first == second == "✓ c | both 0 | tolerance ±1e-12"


@pytest.mark.parametrize("size", [1, 1e-6, 1e-20])
def test_small_numbers_that_differ_are_both_printed(size, capsys):
    check("c", 1e-6 * size, 9e-6 * size, atol=1e-5 * size)
    sides = f"predicted {9e-6 * size:.0e} | observed {1e-6 * size:.0e} |"
    assert sides in capsys.readouterr().out


def test_a_residual_that_may_be_more_than_rounding_is_printed_as_a_bound(capsys):
    for residual in 0, 3e-8, 9e-6:
        check("c", residual, 0, atol=1e-5)
    assert set(capsys.readouterr().out.splitlines()) == {
        "✓ c | predicted 0 | observed within 1e-05 of that | tolerance ±1e-05"
    }


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: check("c", 2, 1, rtol=0.1), "value is too high"),
        (lambda: check("c", [1, 1], [1, 2], rtol=0.1), "at index 1 is too low"),
        (lambda: check("c", [[1, 1], [3, 1]], 1), "at index 1, 0 is too high"),
        (lambda: check_below("c", [2, -9], 1), "at index 0 is too high"),
        (lambda: check_above("c", 0, 1), "value is too low"),
    ],
)
def test_a_failure_says_which_entry_misses_and_on_which_side(call, words):
    with pytest.raises(ClaimError, match=words):
        call()


@pytest.mark.parametrize("function", [check, check_above, check_below, check_rejects])
@pytest.mark.parametrize("observed", [None, [None, None], [1, None]])
def test_a_forgotten_return_is_a_failed_check(function, observed):
    with pytest.raises(ClaimError, match=r"✗ c \| your function returned nothing"):
        function("c", observed, 1)


def test_an_exact_agreement_says_its_number(capsys):
    check("c", [0.25, 0], [0.25, 1e-17], atol=1e-12)
    check("c", [1, 2, -7.5, 4, 5], [1, 2, -7.5, 4, 5])
    first, second = capsys.readouterr().out.splitlines()
    assert "| both 0.25, 0 |" in first
    assert "| both -7.5 (largest of 5) |" in second


def test_small_numbers_with_a_loose_tolerance_are_printed(capsys):
    check("c", 1.1e-50, 1e-50, rtol=0.2)
    assert "observed 1.1e-50" in capsys.readouterr().out


def test_long_arrays_report_their_worst_entry(capsys):
    check("c", [1, 1.1, 1, 0.8, 1], 1, atol=0.3)
    assert "observed 0.8 (worst of 5)" in capsys.readouterr().out


@pytest.mark.parametrize("function", [check, check_above, check_below, check_rejects])
@pytest.mark.parametrize(
    ("observed", "other", "message"),
    [
        (np.nan, 1, "NaN"),
        (1, np.inf, "inf"),
        ([], 1, "empty"),
        ([1, 1], [[1], [1]], "shape"),
    ],
)
def test_meaningless_comparisons_never_pass(function, observed, other, message):
    with pytest.raises(ValueError, match=message):
        function("c", observed, other)


def test_negative_tolerance():
    with pytest.raises(ValueError, match="rtol"):
        check_rejects("c", 1, 1, rtol=-1)


@pytest.mark.parametrize(
    ("call", "sides"),
    [
        (lambda: check("c", 20 / 3, 2, rtol=0.05), "predicted 2 | observed 6.67 |"),
        (lambda: check("c", 1.0000321, 1), "predicted 1 | observed 1.00003 |"),
        (lambda: check_rejects("c", 1 / 3, 1 / 3), "0.333 | observed 0.333 |"),
    ],
)
def test_a_failure_has_the_digits_that_show_it(call, sides):
    with pytest.raises(ClaimError) as error:
        call()
    assert sides in str(error.value)


@pytest.mark.parametrize(
    ("function", "passing", "failing"),
    [(check, 1, 2), (check_below, 0, 2), (check_above, 2, 0), (check_rejects, 2, 1)],
)
def test_the_hint_is_for_failures_only(function, passing, failing, capsys):
    function("c", passing, 1, hint="See chapter 7.")
    assert "chapter" not in capsys.readouterr().out
    with pytest.raises(ClaimError, match=r"See chapter 7\.$"):
        function("c", failing, 1, hint="See chapter 7.")


def test_a_failure_that_did_not_happen_is_explained():
    for claim in "c: fails when narrow", "c: fails, as it should":
        with pytest.raises(ClaimError, match="did not break down"):
            check_above(claim, 0, 1)
    with pytest.raises(ClaimError, match="cannot tell it from the right one"):
        check_rejects("c", 1, 1)
    with pytest.raises(ClaimError, match=r"too low\.$"):
        check_above("c: failsafe", 0, 1)


def test_a_notebook_shows_one_line_and_no_traceback():
    cell = nbformat.v4.new_code_cell("from attnlib import check\ncheck('c', 2, 1)")
    notebook = nbformat.v4.new_notebook(cells=[cell])
    NotebookClient(notebook, allow_errors=True).execute()
    (error,) = notebook.cells[0].outputs
    assert error.ename == "ClaimError"
    (line,) = error.traceback
    assert line.startswith("✗ c | predicted 1 | observed 2 | tolerance 0 | ")
    assert line.endswith("The cells below can still be run.")
    assert "\n" not in line
