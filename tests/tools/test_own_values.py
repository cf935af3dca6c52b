"""What a chapter says to a reader who types values that it never suggested."""

import re

import pytest

from tools.checks import mutants, script
from tools.notebooks import files


def run_with(number, assignment, claim):
    """Run the checks of one claim, and what they need, with one line replaced."""
    path, names = mutants.chapter(number), assignment.partition(" = ")[0]
    line = re.compile(rf"^{names} = .*", re.MULTILINE)
    code = [line.sub(assignment, source) for source in files.code(path)]
    needed = mutants.only_checks(code, claim)
    assert assignment in "".join(needed)
    return script.run(needed)


@pytest.mark.parametrize(
    "case",
    [
        (1, "gamma, psi = 1 / 10, 1", "edge-in-width"),
        (1, "n, p, beta = 250, 50, 0.9", "reduced-model"),
        (1, "n, p, beta = 400, 200, 0", "perron-value"),
        (18, "head = heads[2]", "weighted-sampling"),
    ],
    ids=lambda case: case[1],
)
def test_a_true_statement_is_not_refuted(case):
    verdict, message = run_with(*case)
    assert verdict == "passed", message


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ((1, "gamma, psi = 2, 1", "edge-in-width"), "take γ ≤ 1"),
        ((9, "tilts = np.array([0.5, 3])", "one-query-clt: dist"), "three zones"),
        ((16, "n, d = 128, 16", "cosine-recursion: a layer"), "cannot tell it"),
        ((19, "p, gamma = 256, 1.5", "sphere-context: half"), "too many keys"),
    ],
)
def test_a_failure_names_its_cause(case, cause):
    verdict, message = run_with(*case)
    assert verdict != "passed"
    assert cause in message
