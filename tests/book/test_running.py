"""From the built site to a running cell. Fresh environments need the package index."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from bs4 import BeautifulSoup

from tests.book.built import PATIENCE, ROOT, SITE, article, watched_page
from tests.book.lab import jupyterlab
from tools.notebooks import files
from tools.site import repository

# It reads the folder data, and is quick.
CHAPTER = "00-what-attention-does"
PLACEHOLDER = "https://github.com/someone/some-book"
UV = [sys.executable, "-m", "uv", "--quiet"]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=CLEAN | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def fresh_python(folder, *options):
    call(*UV, "venv", *options, "--python", sys.executable, "env", cwd=folder)
    return folder / "env" / "bin" / "python"


@contextlib.contextmanager
def hosted():
    """Serve the site below the root, as a host of many projects does."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=SITE.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{SITE.name}"
        finally:
            server.shutdown()


def download(page, link, folder):
    with page.expect_download() as started:
        link.click()
    file = folder / started.value.suggested_filename
    started.value.save_as(file)
    return file


@pytest.mark.parametrize("where", ["disk", "host"])
def test_the_buttons_download_and_a_notebook_says_what_it_needs(
    browser, where, tmp_path
):
    site = hosted() if where == "host" else contextlib.nullcontext(SITE.as_uri())
    with site as root, watched_page(browser, root) as (page, complaints):
        page.goto(f"{root}/book/run-the-book.html")
        found = [download(page, a, tmp_path) for a in page.locator("a.get").all()]
        assert [file.suffix for file in found] == [".zip", ".whl"]
        assert "attnlib/py.typed" in zipfile.ZipFile(found[1]).namelist()

        page.goto(f"{root}/book/{CHAPTER}.html")
        page.get_by_label("Download this page").click()
        file = download(page, page.get_by_role("link", name=".ipynb"), tmp_path)
    assert file.name == f"{CHAPTER}.ipynb"
    assert files.is_current(files.BOOK / f"{CHAPTER}.md", file)
    needs = files.stored(file).cells[0].source
    assert f"[Run the book](<{root}/book/run-the-book.html>)" in needs
    assert "folder `data`" in needs
    assert not complaints["script errors"]


def test_the_archive_is_whole_and_passes_the_tests_that_read_its_files(tmp_path):
    shutil.unpack_archive(SITE / "downloads" / "softmax-attention.zip", tmp_path)
    (folder,) = tmp_path.iterdir()
    if (ROOT / ".git").exists():
        tracked = call("git", "ls-files", ":!.ci", ":!.github", cwd=ROOT).splitlines()
        assert [name for name in tracked if not (folder / name).exists()] == []
    chosen = ["tests/release", "-k", "version or targets or head_file"]
    call(sys.executable, "-m", "pytest", "-q", *chosen, cwd=folder)


def test_the_two_commands_lead_from_the_archive_to_a_check(browser, tmp_path):
    instructions = article("run-the-book")
    archive = SITE / "book" / instructions.select_one("a.get")["href"]
    shutil.unpack_archive(archive, tmp_path)
    folder, python = tmp_path / archive.stem, fresh_python(tmp_path)
    venv, lab, *_ = (block.text.strip() for block in instructions("pre"))
    made = call("sh", "-c", f"{venv}\ncommand -v python", cwd=folder)
    assert made.strip() == str(folder / ".venv/bin/python")
    install, start = map(shlex.split, lab.splitlines())
    # uv takes pip's arguments, and a tenth of its time.
    assert install[:3] == ["python", "-m", "pip"]
    call(*UV, *install[2:], "--python", python, cwd=folder)
    installed = call(*UV[:-1], "pip", "freeze", "--python", python, cwd=folder).split()
    pins = (ROOT / "requirements.txt").read_text().split()
    assert {each for each in installed if "==" in each} <= set(pins)
    assert f"-r ../{install[-1]}" in (folder / ".binder/requirements.txt").read_text()

    # The address that `make lab` prints is tested with this one.
    assert (
        start[-1] in call("make", "-n", "-o", ".venv/.ready", "lab", cwd=ROOT).split()
    )
    environment = CLEAN | {"PATH": f"{python.parent}{os.pathsep}{os.defpath}"}
    with (
        jupyterlab(start, folder, environment) as lab,
        watched_page(browser, lab["url"]) as (page, _),
    ):
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(printed_address(lab))
        page.wait_for_function(_IS_OPEN, arg="book/intro.ipynb")
        page.goto(f"{lab['url']}lab/tree/book/{CHAPTER}.ipynb")
        page.wait_for_function(_IS_OPEN, arg=f"book/{CHAPTER}.ipynb")
        cells = page.evaluate(_RUN_ALL)
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output["output_type"] == "error"] == []
    assert "✓ soft-lookup: a real head" in str(outputs)


_IS_OPEN = """path => {
    const panel = window.jupyterapp?.shell.currentWidget;
    return panel?.context?.path === path
        && panel.sessionContext.session?.kernel?.status === "idle";
}"""
_RUN_ALL = """async () => {
    await jupyterapp.commands.execute("notebook:clear-all-cell-outputs");
    await jupyterapp.commands.execute("notebook:run-all-cells");
    return jupyterapp.shell.currentWidget.model.toJSON().cells;
}"""


def printed_address(lab):
    """Return the address in the server's log, which hides a token that it was given."""
    path = re.search(r"http://127\.0\.0\.1:\d+/(\S*)token=", lab["log"].read_text())[1]
    return f"{lab['url']}{path}token={lab['token']}"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A book of two pages, from the archive, built with a placeholder address."""
    folder = tmp_path_factory.mktemp("published")
    shutil.unpack_archive(SITE / "downloads" / "softmax-attention.zip", folder)
    copy = folder / "softmax-attention"
    toc = f"root: book/run-the-book\nparts: [chapters: [file: book/{CHAPTER}]]"
    (copy / "_toc.yml").write_text(f"format: jb-book\n{toc}")
    shutil.copytree(SITE.parent / "executed", copy / "_build" / "executed")
    build = [shutil.which("jupyter-book"), "build", ".", "-q"]
    call(
        *build,
        cwd=copy,
        BOOK_REUSE="1",
        BOOK_REPOSITORY_URL=PLACEHOLDER,
        PYTHONPATH=".",
    )
    return copy


def test_with_an_address_the_book_gives_it_and_colab_runs(
    published, tmp_path, monkeypatch
):
    monkeypatch.setenv("BOOK_REPOSITORY_URL", PLACEHOLDER)

    def links(name, selector):
        html = (published / f"_build/html/book/{name}.html").read_text("utf-8")
        return {a["href"] for a in BeautifulSoup(html, "html.parser").select(selector)}

    file = f"{CHAPTER}.ipynb"
    assert {
        f"https://colab.research.google.com/github/someone/some-book/blob/colab/{file}",
        f"https://mybinder.org/v2/gh/someone/some-book/main?urlpath=lab/tree/book/{file}",
    } == links(CHAPTER, ".dropdown-launch-buttons a")
    offered = {PLACEHOLDER, *repository.launchers("intro.ipynb").values()}
    assert len(offered & links("run-the-book", "article p a")) == 3
    downloaded = files.stored(published / "_build/html/_sources/book" / file)
    assert f"pip install git+{PLACEHOLDER}" in downloaded.cells[0].source

    # Like Colab, this environment has the dependencies, and no attnlib or data.
    notebook = files.stored(published / "_build/colab" / file)
    assert not any(":::" in cell.source for cell in notebook.cells)
    script = tmp_path / "chapter.ipy"
    script.write_text("\n".join(c.source for c in files.code_cells(notebook)), "utf-8")
    python = fresh_python(tmp_path, "--seed")
    needs = ["-r", published / "pyproject.toml", "-c", published / "requirements.txt"]
    call(*UV, "pip", "install", "--python", python, *needs, cwd=tmp_path)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in ["init"], ["add", "."], ["commit", "-m", "Publish"]:
        call(*git, *step, cwd=published)
    printed = call(
        *(python, "-m", "IPython", "--quick", "--no-banner", script),
        cwd=tmp_path,
        HOME=str(tmp_path),
        XDG_CONFIG_HOME=os.path.expanduser("~/.config"),  # pip keeps its settings
        MPLBACKEND="agg",
        GIT_ALLOW_PROTOCOL="file",
        GIT_CONFIG_COUNT="1",
        GIT_CONFIG_KEY_0=f"url.{published.as_uri()}.insteadOf",
        GIT_CONFIG_VALUE_0=PLACEHOLDER,
    )
    assert "✓ soft-lookup: a real head" in printed


def test_another_forge_has_binder_but_no_colab(monkeypatch):
    monkeypatch.setenv("BOOK_REPOSITORY_URL", "https://forge.example/a/b.git")
    assert repository.launchers("c.ipynb") == {
        "Binder": "https://mybinder.org/v2/git/https%3A%2F%2Fforge.example%2Fa%2Fb"
        "/main?urlpath=lab/tree/book/c.ipynb"
    }
