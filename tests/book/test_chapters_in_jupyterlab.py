"""The stored chapters as JupyterLab shows them: untrusted, and before anything runs."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from tests.book.built import PATIENCE, ROOT, watched_page
from tools.notebooks import files, outputs

SHOWN = ".jp-NotebookPanel:not(.lm-mod-hidden)"
_OPEN = """async path => {
    jupyterapp.shell.currentWidget?.dispose();
    const panel = await jupyterapp.commands.execute("docmanager:open", {
        path, kernelPreference: {shouldStart: false, canStart: false},
    });
    await panel.context.ready;
}"""
_DRAWN = """shown => {
    const cells = jupyterapp.shell.currentWidget.content.widgets;
    return cells.every(cell => !cell.isPlaceholder())
        && cells.filter(cell => cell.model.type === "markdown")
            .every(cell => cell.node.querySelector(".myst")?.textContent)
        && [...document.querySelectorAll(shown + " img")].every(img => img.complete);
}"""
_SURVEY = """panel => {
    const texts = css => [...panel.querySelectorAll(css)].map(e => e.textContent);
    return {
        "unresolved references": texts(".myst [title$='Not Found']"),
        "unknown directives": texts(".myst summary").filter(t => /Unknown/.test(t)),
        "bad formulas": texts(".myst :is(.katex-error, .text-red-500, .text-red-600)"),
        "raw markup": [...panel.querySelectorAll(".myst")].flatMap(text => {
            const copy = text.cloneNode(true);
            copy.querySelectorAll(".katex, pre, code").forEach(each => each.remove());
            const raw = /\\/book\\/\\S+|\\\\[a-z]{2,}/g;
            return copy.textContent.match(raw) ?? [];
        }),
        links: [...panel.querySelectorAll(".myst a.link")].map(a => a.href),
        pictured: jupyterapp.shell.currentWidget.content.widgets
            .filter(c => c.node.querySelector(".jp-OutputArea img")?.naturalWidth)
            .map(c => c.model.id),
    };
}"""
_IS_IDLE = """() => jupyterapp.shell.currentWidget
    ?.sessionContext?.session?.kernel?.status === "idle" """
_OPEN_WITH_KERNEL = """async path => {
    await jupyterapp.commands.execute("docmanager:open", {path});
}"""
_OPEN_AS_NOTEBOOK = """async path => {
    const panel = await jupyterapp.commands.execute("docmanager:open", {
        path, factory: "Notebook",
        kernelPreference: {shouldStart: false, canStart: false},
    });
    await panel.context.ready;
    return panel.model.toJSON().cells;
}"""
_RUN_ALL = """async () => {
    await jupyterapp.commands.execute("notebook:run-all-cells").catch(() => {});
    const {cells} = jupyterapp.shell.currentWidget.model.toJSON();
    return cells.map(cell => cell.execution_count);
}"""
_APPEND = """([id, text]) => {
    const {widgets} = jupyterapp.shell.currentWidget.content;
    widgets.find(cell => cell.model.id === id).model.sharedModel.source += text;
}"""


@pytest.fixture
def page(browser, lab, tmp_path):
    for folder in "book", "attnlib", "tools":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with watched_page(browser, lab["url"]) as (page, _):
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        page.goto(f"{lab['url']}lab?token={lab['token']}")
        page.wait_for_selector(".jp-Launcher")
        yield page


def draw_all_cells(page):
    """By default JupyterLab draws only those in view."""
    page.evaluate(
        """() => jupyterapp.serviceManager.settings.save(
            "@jupyterlab/notebook-extension:tracker", '{"windowingMode": "none"}')"""
    )
    page.reload()
    page.wait_for_selector(".jp-Launcher")


def faults(page, root, path):
    page.evaluate(_OPEN, path.relative_to(root).as_posix())
    page.wait_for_function(_DRAWN, arg=SHOWN)
    found = page.locator(SHOWN).evaluate(_SURVEY)
    pictured, cells = found.pop("pictured"), files.code_cells(files.stored(path))
    found["missing figures"] = [
        cell.id
        for cell in cells
        if outputs.should_show_picture(cell)
        and cell.id not in pictured
        and "solution" not in files.tags(cell)
    ]
    found["dead links"] = [
        link for link in set(found.pop("links")) if is_dead(link, page.url, root)
    ]
    return {kind: each for kind, each in found.items() if each}


def is_dead(link, lab_url, root):
    url = urlsplit(link)
    if url.netloc != urlsplit(lab_url).netloc:
        return False  # the tests have no network
    target = root / url.path.removeprefix("/files/").lstrip("/")
    if not target.is_file():
        return True
    cell = re.fullmatch("cell-id=(.+)", url.fragment)
    return bool(cell) and f'"id": "{cell[1]}"' not in target.read_text("utf-8")


def test_no_notebook_has_a_fault_until_one_is_planted(page, tmp_path):
    draw_all_cells(page)
    book = tmp_path / "book"
    paths = sorted([*book.glob("*.ipynb"), *book.glob("jupyter/*.ipynb")])
    found = {path.name: faults(page, tmp_path, path) for path in paths}
    assert {name: each for name, each in found.items() if each} == {}

    faulty = new_notebook(metadata=files.METADATA)
    faulty.cells = [
        new_markdown_cell("{prf:ref}`lost`, {cite}`edge`, [a](intro.ipynb#cell-id=no)"),
        new_markdown_cell(":::{nosuch}\nText.\n:::\n\n$$\\frac{1}$$"),
        new_markdown_cell("See /book/03-bulk."),
        new_code_cell(id="bare", metadata={"mystnb": {"figure": {"caption": "A."}}}),
    ]
    (book / "faulty.ipynb").write_text(files.as_text(faulty), "utf-8")
    planted = faults(page, tmp_path, book / "faulty.ipynb")
    assert len(planted.pop("unresolved references")) == 2
    assert set(planted) == {
        "unknown directives",
        "bad formulas",
        "raw markup",
        "missing figures",
        "dead links",
    }


def test_a_link_opens_its_page_at_the_right_place(page):
    for start, link, arrival in [
        ("02-normalizer-identity", r"^decompose$", r"^attnlib\.decompose\b"),
        ("jupyter/ledger", r"^Proposition 1\.2$", r"^Proposition 1\.2"),
    ]:
        page.evaluate(_OPEN, f"book/{start}.ipynb")
        # Until all is drawn and resolved, a link may be replaced in mid-click.
        page.wait_for_function(_DRAWN, arg=SHOWN)
        resolved = f"{SHOWN} .myst a.link[href*='/files/']"
        page.locator(resolved, has_text=re.compile(link)).first.click()
        page.wait_for_function(
            "start => !jupyterapp.shell.currentWidget.context.path.includes(start)",
            arg=start,
        )
        title = page.locator(":is(.myst-proof-title, h3)", has_text=re.compile(arrival))
        expect(page.locator(f"{SHOWN} .jp-Cell").filter(has=title)).to_be_in_viewport()


def test_the_text_opens_as_a_notebook(page):
    path = files.BOOK / "08-gaussian-tilting.md"
    cells = page.evaluate(_OPEN_AS_NOTEBOOK, f"book/{path.name}")
    code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    assert sorted(code) == sorted(files.code(path))


def test_run_all_stops_at_a_failed_check_and_shows_no_solution(page):
    path = files.BOOK / "00-what-attention-does.ipynb"
    *code, solution = files.code_cells(files.stored(path))
    printed = solution.outputs[0].text.splitlines()[0]
    draw_all_cells(page)
    page.evaluate(_OPEN_WITH_KERNEL, f"book/{path.name}")
    page.wait_for_function(_DRAWN, arg=SHOWN, polling=500)
    page.wait_for_function(_IS_IDLE, polling=500)
    page.evaluate(_APPEND, [code[3].id, "\ncheck('planted', 1, 2)"])
    counts = page.evaluate(_RUN_ALL)
    assert list(filter(None, counts)) == [1, 2, 3, 4]
    failed = page.locator(f"{SHOWN} .jp-OutputArea", has_text="✗ planted")
    expect(failed).to_contain_text("below")

    fold = page.locator(f"{SHOWN} details", has_text=printed)
    fold.scroll_into_view_if_needed()
    expect(fold).to_be_in_viewport()
    label = re.compile(r"^\s*Solution to Exercise 0\.\d+\s*$")
    expect(fold).to_have_text(label, use_inner_text=True)
    expect(page.locator(f"{SHOWN} .jp-OutputArea", has_text=printed)).to_have_count(0)
    fold.get_by_text("Solution to").click()
    for text in solution.source.splitlines()[0], printed:
        expect(fold).to_contain_text(text, use_inner_text=True)
