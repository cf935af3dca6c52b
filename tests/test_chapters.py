"""What every chapter owes its reader, as far as a program can tell."""

import re
from pathlib import Path

import nbformat
import pytest

from tools import ledger, notebooks, run_checks
from tools.mutants import plant
from tools.mutations import MUTATIONS

STATEMENTS, CHECKS = ledger.collect()


@pytest.fixture(params=notebooks.paths(), ids=lambda path: path.stem)
def path(request):
    return request.param


def cells(path, kind):
    return [cell for cell in notebooks.read(path).cells if cell.cell_type == kind]


def test_every_statement_has_a_check_or_a_reason():
    assert STATEMENTS
    assert ledger.unsupported(STATEMENTS, CHECKS) == []


def test_every_check_names_a_statement():
    assert {check.label for check in CHECKS} <= {each.label for each in STATEMENTS}


def test_the_ledger_notices_what_is_missing():
    def parse(last_line):
        text = f":::{{prf:theorem}} Title\n:label: t\n\nText.\n\n{last_line}\n:::"
        cell = nbformat.v4.new_markdown_cell(text)
        return ledger.statements(Path("x"), nbformat.v4.new_notebook(cells=[cell]))

    assert ledger.unsupported(parse("**Proved** · here"), []) == ["t"]
    assert (
        ledger.unsupported(parse("**Cited** · A. Not checked: no constant."), []) == []
    )
    with pytest.raises(ValueError, match="needs a :label: and a last line"):
        parse("Obvious.")


def test_outputs_are_stored_as_text(path):
    # nbval compares nothing in a cell that was never executed.
    code = cells(path, "code")
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.get("name") == "stdout" or list(output.data) == ["text/plain"]


def test_one_generator_made_in_the_first_cell(path):
    code = [cell.source for cell in cells(path, "code")]
    assert run_checks.SEED_LINE.search(code[0])
    assert re.findall(r"np\.random\.\w+|rng=\d", "".join(code)) == [
        "np.random.default_rng"
    ]


def test_figures_have_a_caption_and_alt_text(path):
    for cell in cells(path, "code"):
        if "plt.show()" in cell.source:
            assert cell.metadata.mystnb.figure.caption
            assert cell.metadata.mystnb.image.alt


def test_every_exercise_is_solved(path):
    text = "\n".join(cell.source for cell in cells(path, "markdown"))
    exercises = re.findall(r"\{exercise\}.*\n:label: (\S+)", text)
    assert re.findall(r"\{solution\} (\S+)", text) == exercises
    assert len(exercises) >= 3 or path.stem == "intro"


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.file)
def test_mutations_still_apply(mutation, tmp_path):
    plant(mutation, tmp_path)
    assert mutation.wrong in (tmp_path / "attnlib" / mutation.file).read_text("utf-8")


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("check('c', 1, 1)", "passed"),
        ("check('c', 1, 2)", "check failed"),
        ("assert 0", "crashed"),
    ],
)
def test_only_a_check_counts_as_a_catch(code, verdict, tmp_path):
    cell = nbformat.v4.new_code_cell(f"from attnlib import check\n{code}")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "a.ipynb")
    assert run_checks.run(tmp_path / "a.ipynb").verdict == verdict
