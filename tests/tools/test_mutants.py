"""`make mutants` is slow; these find at once a mutant that has gone stale."""

import ast

import pytest

import attnlib
from tools.checks import mutants, script
from tools.checks.mutations import MUTATIONS, PAGE
from tools.notebooks import files


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda m: m.error)
def test_it_changes_one_place_and_leaves_valid_code(mutation, tmp_path):
    def source(root, cells):
        file = root / "attnlib" / mutation.file
        return "\n".join(cells) if mutation.file == PAGE else file.read_text("utf-8")

    code = source(files.ROOT, files.code(mutants.chapter(mutation.chapter)))
    mutated = source(tmp_path, mutants.plant(mutation, tmp_path))
    assert ast.dump(ast.parse(mutated)) != ast.dump(ast.parse(code))


def test_the_checks_that_are_named_exist():
    for number, claim in {(m.chapter, m.claim) for m in MUTATIONS if m.claim}:
        code = files.code(mutants.chapter(number))
        assert any(mutants.only_checks(code, claim)), f"{number} lacks {claim!r}"


def test_only_needed_cells_are_kept():
    code = [
        "import math",
        "size = 2",
        "slow = 3",
        "def area(): return math.pi * size",
        'check(\n"circle: area", area(), 6.3)',
        'check_below("square", slow, 4)',
    ]
    assert mutants.only_checks(code, "") == code
    assert mutants.only_checks(code, "circle") == [*code[:2], "", *code[3:5], ""]


def test_the_check_of_an_answer_brings_its_solution():
    code = ['def check_answer(x): check("a", x, 1)', "other = 2", "check_answer(1)"]
    assert mutants.only_checks(code, "a") == [code[0], "", code[2]]


def test_a_planted_error_reaches_the_code_that_is_run(tmp_path):
    (mutation,) = (m for m in MUTATIONS if m.error == "β for β²")
    mutants.plant(mutation, tmp_path)
    value = attnlib.bulk_edge(0.5, 1)
    code = ["from attnlib import *", f"check('c', bulk_edge(0.5, 1), {value})"]
    assert script.run(code).verdict == "passed"
    assert script.run(code, library=tmp_path).verdict == "check failed"
