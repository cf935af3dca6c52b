"""From text to notebooks, and what nbval makes of those, on a book of two chapters."""

import shutil
import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell

from tools.notebooks import execute, files, lint, markup, refresh

ROOT = files.ROOT
FIRST = """# Title

Words.

:::{prf:lemma} A lemma
:label: small

$$
x = 1
$$ (eq-one)

**Proved** · here. Not checked: trivial.
:::

On $[0, 1)$ see {eq}`eq-one`, {numref}`fig-a`, {cite}`edge` and the [API](api.md).
Call `bulk_edge`, then `bulk_edge` again.

```python
"{eq}`only-code`"
```

:::{figure} diagrams/a.svg
:name: fig-plan
:alt: Two boxes.

The plan.
:::

```{code-cell} ipython3
---
tags: [hide-input]
mystnb:
  figure: {name: fig-a, caption: "See {eq}`eq-one`."}
---
from attnlib import bulk_edge, regime

print(f"{bulk_edge(1, 1):.2f}", regime(1000, 1000, 0.5))
```

:::{exercise} Multiply
:label: ex

Six sevens?
:::

:::{solution} ex
:class: dropdown

So.
:::

```{code-cell} ipython3
:tags: [solution]

print(6 * 7)
```
"""
SECOND = "# Other\n\nBy {prf:ref}`small`, or {prf:ref}`that lemma <small>`."
FILLED = "ledger", "api", "bibliography", "terms", "run-the-book"


def use(root, patch):
    patch.setattr(files, "ROOT", root)
    patch.setattr(files, "BOOK", root / "book")
    patch.setattr(execute, "EXECUTED", root / "executed")
    return root / "book"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("generated")
    with pytest.MonkeyPatch.context() as patch:
        folder = use(root, patch)
        folder.mkdir()
        shutil.copy(ROOT / "book" / "refs.bib", folder)
        shutil.copy(ROOT / "conftest.py", root)
        for name in FILLED:
            (folder / f"{name}.md").write_text(f"# {name}\n\n<!-- ledger -->")
        (folder / "terms.yml").write_text("lemma:")
        (folder / "03-a.md").write_text(FIRST, "utf-8")
        (folder / "13-b.md").write_text(SECOND)
        listed = ", ".join(f"file: book/{name}" for name in ["13-b", *FILLED])
        toc = f"root: book/03-a\nparts: [chapters: [{listed}]]"
        (root / "_toc.yml").write_text(toc)
        refresh.main(files.paths())
    return root


@pytest.fixture
def book(generated, tmp_path, monkeypatch):
    shutil.copytree(generated, tmp_path, dirs_exist_ok=True)
    return use(tmp_path, monkeypatch)


def texts(path):
    return {cell.id: cell.source for cell in files.stored(path).cells}


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_what_a_reader_sees(book):
    first = texts(book / "03-a.ipynb")
    assert "Run All" in first["run-all"]
    assert first["small"].startswith(":::{prf:lemma} A lemma · `small`")
    for piece in ":enumerator: 3.1", r"\tag{3.1}", '"{eq}`only-code`"':
        assert piece in first["small"]
    assert "[Fig. 3.2](03-a.ipynb#cell-id=fig-a)" in first["small"]
    assert "[[1]](jupyter/bibliography.ipynb#cell-id=edge)" in first["small"]
    assert first["small"].count("[`bulk_edge`](jupyter/api.ipynb#") == 1
    assert "regime" in first["attnlib-names"]
    assert first["fig-plan"].endswith("a.svg)\n\n**Fig. 3.1** The plan.")
    assert first["fig-a-caption"].startswith("**Fig. 3.2** See [(3.1)](03-a.ipynb#")
    assert first["next-page"] == "**Next:** [13. Other](jupyter/13-b.ipynb)"
    (second,) = texts(book / "jupyter" / "13-b.ipynb").values()
    assert "[Lemma 3.1](../03-a.ipynb#cell-id=small), or [that lemma](" in second


def test_a_solution_is_a_shut_fold_that_keeps_its_code(book):
    notebook = files.stored(book / "03-a.ipynb")
    fold = notebook.cells[-2].source
    assert fold.startswith(":::{admonition} Solution to Exercise 3.1\n:class: dropdown")
    assert "print(6 * 7)\n````\n\n````text\n42\n" in fold
    assert files.sources(notebook)[-1] == "print(6 * 7)"


def test_a_changed_sentence_touches_no_other_page(book):
    assert refresh.changes({}) == ({}, [])
    edit(book / "03-a.md", "Words.", "Other words.\n\nAnd more.")
    assert list(refresh.changes({})[0]) == [book / "03-a.ipynb"]


def test_numbers_follow_the_text_and_a_lost_label_is_reported(book, capsys):
    lemma = ":::{prf:lemma} New\n:label: new\n\n**Cited** · A\n:::"
    edit(book / "03-a.md", "Words.", f"{lemma}\n\n{{eq}}`lost`")
    refresh.main([])
    assert "[Lemma 3.2]" in (book / "jupyter" / "13-b.ipynb").read_text("utf-8")
    assert "03-a.md: {eq}`lost` leads nowhere" in capsys.readouterr().out


def test_changed_code_is_never_stored_with_old_outputs(book):
    edit(book / "03-a.md", "6 * 7", "7 * 8")
    assert book / "03-a.ipynb" not in refresh.changes({})[0]
    with pytest.raises(ValueError, match="make refresh"):
        files.as_stored(book / "03-a.md")


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("03-a.ipynb", lambda cells: cells[1].update(source="My notes.")),
        ("03-a.ipynb", lambda cells: cells.append(new_code_cell("mine = 1"))),
        ("jupyter/terms.ipynb", lambda cells: cells[0].update(source="# Index")),
    ],
)
def test_an_edited_notebook_stops_refresh(book, file, change):
    notebook = files.stored(book / file)
    change(notebook.cells)
    (book / file).write_text(files.as_text(notebook), "utf-8")
    edit(book / "03-a.md", "Words.", "Other words.")
    before = {path: path.read_bytes() for path in book.rglob("*.*")}
    with pytest.raises(SystemExit, match=f"book/{file}"):
        refresh.main(files.paths())
    assert {path: path.read_bytes() for path in before} == before


def test_running_and_saving_is_no_edit(book):
    file = book / "03-a.ipynb"
    before, notebook = file.read_bytes(), files.stored(file)
    files.code_cells(notebook)[0].update(execution_count=9, outputs=[], metadata={})
    notebook.metadata.language_info.version = "3.11"
    notebook.cells.append(new_code_cell())
    file.write_text(files.as_text(notebook), "utf-8")
    refresh.main(files.paths())
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("Words", "Words", "2 passed"),
        ("bulk_edge(1, 1)", "bulk_edge(1, 2)", "1 failed, 1 passed"),
        ("print(6 * 7)", "1 / 0", "1 failed, 1 passed"),
    ],
)
def test_plain_nbval_runs_the_cells_and_the_solutions(book, old, new, summary):
    edit(book / "03-a.ipynb", old, new)
    command = [sys.executable, "-m", "pytest", "--nbval", f"-opythonpath={ROOT}", book]
    done = subprocess.run(command, cwd=book.parent, capture_output=True, text=True)
    assert f" {summary}" in done.stdout.splitlines()[-1]


def test_nbval_leaves_a_run_for_the_site(book):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "tools", book.parent / "tools", ignore=ignored)
    command = [sys.executable, "-m", "pytest", "--nbval", book]
    subprocess.run(command, cwd=book.parent, capture_output=True, check=True)
    run = book.parent / "_build" / "executed" / "03-a.ipynb"
    assert files.is_current(book / "03-a.md", run)
    assert files.stored(run).cells[-1].outputs[0].text == "42\n"


def test_a_solution_is_linted_and_formatted(book, capsys):
    edit(book / "03-a.md", "6 * 7", "6*7")
    assert lint.main(files.paths(), fix=False) == 1
    assert lint.main(files.paths(), fix=True) == 0
    assert (book / "03-a.md").read_text("utf-8") == FIRST
    edit(book / "03-a.md", "6 * 7", "unknown")
    assert lint.main(files.paths(), fix=False) == 1
    assert "unknown" in capsys.readouterr().out


def test_code_is_told_from_prose():
    text = "a\n```\nb\n```\nc\n````md\n```py\nd\n```\ne\n````\n:::{note}\nf\n:::"
    kept = [c for c in markup.outside_code(str.upper, text) if c in "abcef"]
    assert kept == [*"be"]
    assert markup.without_code(text).split() == ["a", "c", ":::{note}", "f", ":::"]
