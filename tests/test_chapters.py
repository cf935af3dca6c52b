"""What every chapter owes its reader, as far as a program can tell."""

import itertools
import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tools.checks import script, variants
from tools.notebooks import files, ledger, names, outputs, pages, refresh, terms

TAGS = {"answer", "hide-input", "solution"}
CHAPTERS = [path for path in files.paths() if pages.chapter(path.stem) in range(21)]
SEED, FOLDED = "rng = np.random.default_rng(1)", "# folded\n"


@pytest.fixture(params=files.paths(), ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture(params=CHAPTERS, ids=lambda path: path.stem)
def chapter(request):
    return request.param


@pytest.fixture(scope="module")
def claims():
    return ledger.collect({path: files.as_stored(path) for path in pages.paths()})


def cells(path, kind):
    return [cell for cell in files.as_stored(path).cells if cell.cell_type == kind]


def test_every_statement_has_a_check_or_a_reason(claims):
    assert all(claims)
    assert ledger.unsupported(*claims) == []


def test_every_check_names_a_statement(claims):
    statements, checks = claims
    assert {check.label for check in checks} <= {each.label for each in statements}


def test_every_term_of_the_index_occurs():
    assert [term for term, sections in terms.index().items() if not sections] == []


def test_the_index_leads_first_to_a_definition():
    index = terms.index()
    assert index["head"][0].heading == "What attention does"
    assert "softmax" in index["inverse temperature"][0].heading


def test_outputs_are_text_or_pictures_and_no_error_is_excused(path):
    code = cells(path, "code")
    assert {tag for cell in code for tag in files.tags(cell)} <= TAGS
    for output in (output for cell in code for output in cell.outputs):
        assert output.get("name") == "stdout" or all(
            kind.startswith("text/") or kind == "image/png" for kind in output.data
        )


def test_figures_and_explorers_are_stored_as_pictures(path):
    for cell in cells(path, "code"):
        assert outputs.pictures(cell) or not outputs.should_show_picture(cell), cell.id


def test_the_notebooks_stay_small():
    assert sum(path.stat().st_size for path in files.BOOK.rglob("*.ipynb")) < 8e6


def test_the_notebooks_match_their_text_and_its_references_resolve():
    outdated = [
        p for p in files.paths() if not files.is_current(p, files.notebook_of(p))
    ]
    stale, unresolved = refresh.changes({})
    assert unresolved == []
    assert [path.name for path in [*outdated, *stale]] == [], "run `make refresh`"


def test_every_page_is_in_the_contents_and_every_notebook_has_a_page():
    assert set(files.BOOK.glob("*.md")) == set(pages.paths())
    notebooks = {*files.BOOK.glob("*.ipynb"), *files.BOOK.glob("jupyter/*.ipynb")}
    assert notebooks == set(map(files.notebook_of, pages.paths()))


def test_the_text_holds_nothing_generated(path):
    generated = r"cell-id=|\.ipynb\)|:enumerator:|\\tag\{"
    assert re.findall(generated, path.read_text("utf-8")) == []


@pytest.mark.parametrize("page", pages.paths(), ids=lambda path: path.stem)
def test_boxes_are_written_as_the_notebooks_can_number_them(page):
    text = page.read_text("utf-8")
    fenced = r"```\{(?!code-cell|eval-rst|bibliography).*|^ +:::\{.*|:nonumber:"
    assert re.findall(fenced, text, re.MULTILINE) == [], "use ::: at the margin"


def test_no_two_cells_share_an_id(path):
    ids = [cell.id for cell in files.read(path).cells]
    assert len(ids) == len(set(ids))


def has_one_generator(code):
    return bool(variants.SEED_LINE.search(code[0])) and re.findall(
        r"np\.random\.\w+|rng=\d", "".join(code)
    ) == ["np.random.default_rng"]


def test_one_generator_made_in_the_first_cell(path):
    first, *rest = files.code(path)
    own = [code for code in rest if not code.startswith("# Copy this cell")]
    assert has_one_generator([first, *own])


@pytest.mark.parametrize("other", [SEED, "np.random.normal()", "draw(rng=0)"])
def test_a_second_generator_is_noticed(other):
    assert has_one_generator([SEED, "draw(rng=rng)"])
    assert not has_one_generator([SEED, other])


def test_figures_have_a_caption_and_alt_text(path):
    for cell in cells(path, "code"):
        if "plt.show()" in cell.source:
            assert cell.metadata.mystnb.figure.caption
            assert cell.metadata.mystnb.image.alt


def test_every_exercise_is_solved(path):
    text = "\n".join(cell.source for cell in cells(path, "markdown"))
    exercises = re.findall(r"\{exercise\}.*\n:label: (\S+)", text)
    assert re.findall(r"\{solution\} (\S+)", text) == exercises
    assert len(exercises) >= 3 or path not in CHAPTERS


def has_coding_exercise(notebook):
    return any(
        re.search(r"\{solution\}(?:(?!\{exercise\}).)*(:::|```)\s*$", text.source, re.S)
        and "solution" in files.tags(code)
        and re.search(r"^ *check\w*\(", code.source, re.MULTILINE)
        for text, code in itertools.pairwise(notebook.cells)
    )


def test_an_exercise_is_solved_in_code_and_checked(chapter):
    assert has_coding_exercise(files.read(chapter))


def test_a_missing_coding_exercise_is_noticed():
    def exercise(
        text=":::{solution} ex\nSo.\n:::",
        code="check('c', 1, 1)",
        tags=("solution",),
    ):
        answer = new_code_cell(code, metadata={"tags": list(tags)})
        return new_notebook(cells=[new_markdown_cell(text), answer])

    assert has_coding_exercise(exercise())
    assert not has_coding_exercise(exercise(code="print(1)"))
    assert not has_coding_exercise(exercise(tags=["hide-input"]))
    assert not has_coding_exercise(exercise(text=":::{exercise}\nDo.\n:::"))


def planted(*code):
    """Return a notebook of code cells; those that begin with FOLDED are folded."""
    tags = (["hide-input"] * source.startswith(FOLDED) for source in code)
    return new_notebook(
        cells=[
            new_code_cell(source, metadata={"tags": own})
            for source, own in zip(code, tags, strict=True)
        ]
    )


def test_no_visible_cell_needs_a_folded_one(path):
    assert names.hidden_needs(files.read(path)) == []


@pytest.mark.parametrize(
    ("code", "at_fault"),
    [
        ([FOLDED + "x = 1", "print(x)"], True),
        ([FOLDED + "def x(): pass", "def f():\n    return x()"], True),
        (["x = 1", FOLDED + "for x in []: pass", "[x for _ in 'a']"], True),
        ([FOLDED + "import x\nrng = 1", "x.f(rng)"], False),
        ([FOLDED + "x = 1", "x = 2\nprint(x)", "def f(x): return x"], False),
        ([FOLDED + "x = 1", FOLDED + "print(x)", "[x for x in 'a']"], False),
    ],
)
def test_a_name_from_a_folded_cell_is_noticed(code, at_fault):
    messages = names.hidden_needs(planted(*code))
    assert ["`x`" in message for message in messages] == [True] * at_fault


def test_any_cell_can_be_run_again(path):
    assert names.rerun_hazards(files.read(path)) == []


@pytest.mark.parametrize(
    ("code", "at_fault"),
    [
        (["x = 1", "print(x)", "x = 2"], True),
        (["x = 1", "print(x)", "for x in [2]: pass"], True),
        (["x = 1\ndef f(): return x", "x = 2"], True),
        (["x = 1", "x += 1"], True),
        (["from a import x", "x()", "x = 1"], True),
        (["x = 1\nprint(x)", "for x in [2]:\n    solve(lambda t: t - x)"], False),
        (["x = []\nx.append(1)", "x = []\nx += [2]"], False),
        (["x = 1", "[x for x in 'a']", "def f(x):\n    x[0] = 1", "x"], False),
        (["import x", "import x", "x.sort(y)", "x.add(1, 2)"], False),
    ],
)
def test_a_name_that_changes_under_a_cell_is_noticed(code, at_fault):
    messages = names.rerun_hazards(planted(*code))
    assert {"`x`" in message for message in messages} == ({True} if at_fault else set())


def test_the_reader_is_invited_to_change_a_parameter(chapter):
    assert list(variants.vary(files.code(chapter)))


def test_the_values_to_try_are_read_from_the_comment():
    code = ["n = 3  # tokens", "a, b = 1, 2  # two numbers; try 3, 4 or 5, 6\nf(a)"]
    assert dict(variants.vary(code[:1])) == {}
    assert [edited[1] for _, edited in variants.vary(code)] == [
        "a, b = 3, 4\nf(a)",
        "a, b = 5, 6\nf(a)",
    ]
    with pytest.raises(SyntaxError):
        list(variants.vary(["n = 3  # try a larger one"]))


@pytest.mark.parametrize(
    ("code", "options", "verdict"),
    [
        (["check('c', 1, 1)"], {}, "passed"),
        (["check('c', 1, 2)"], {}, "check failed"),
        (["assert 0"], {}, "crashed"),
        (["print(rng.random())"], {"again": True}, "passed"),
        (["n = 1", "check('c', n, n)", "n = 2"], {"again": True}, "crashed"),
        (["x = []", "x.append(1)\nprint(x)"], {"again": True}, "crashed"),
    ],
)
def test_how_a_run_is_judged(code, options, verdict):
    set_up = f"import numpy as np\nfrom attnlib import check\n{SEED}"
    outcome = script.run([set_up, *code], **options)
    assert outcome.verdict == verdict
