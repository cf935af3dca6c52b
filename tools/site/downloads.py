"""Sphinx extension: the ways from the site to a running notebook."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx
from sphinx.config import Config

import attnlib
from tools.notebooks import files, pages
from tools.site import repository, standalone

ARCHIVE = "softmax-attention.zip"
WHEEL = f"attnlib-{attnlib.__version__}-py3-none-any.whl"
# Named one by one, so that nothing else that lies in a working copy is published.
_FOLDERS = ("attnlib", "benchmarks", "book", "tests", "tools")
_FILES = (
    *("CHANGELOG.md", "CITATION.cff", "CONTRIBUTING.md", "LICENSE", "README.md"),
    *("Makefile", "_config.yml", "_toc.yml", "conftest.py", "pyproject.toml"),
    *("requirements*", ".binder/*", ".gitattributes", ".gitignore"),
)
_LOGOS = {"Binder": "logo_binder.svg", "Colab": "logo_colab.png"}


def fill(page: str) -> str:
    """Return the page Run the book with its downloads, and any services that run it."""
    for mark, file in ("archive", ARCHIVE), ("wheel", WHEEL):
        text = f'<a class="get" href="../downloads/{file}">Download {file}</a>'
        if file == WHEEL:
            text += f"\n\n```sh\npython -m pip install {file}\n```"
        page = page.replace(f"<!-- {mark} -->", text)
    if services := repository.launchers("intro.ipynb"):
        offers = " or ".join(f"[{name}]({url})" for name, url in services.items())
        page = page.replace(
            "<!-- launch -->",
            f"To install nothing, open the book on {offers}. The rocket at the top of "
            "a chapter does the same for that chapter.",
        )
    return page


def _link_repository(app: Sphinx, config: Config) -> None:
    if url := repository.url():
        config.html_theme_options.update(
            repository_url=url,
            repository_branch="main",
            # The theme refuses a host whose name it does not know.
            repository_provider="gitlab" if "gitlab" in url else "github",
            use_repository_button=True,
            use_issues_button=True,
        )


def _add_launch_buttons(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    """The theme's own would send Colab to a notebook that installs nothing."""
    if context.get("page_source_suffix") != ".ipynb":
        return
    buttons = [
        {
            "type": "link",
            "text": service,
            "tooltip": f"Run on {service}",
            "icon": f"_static/images/{_LOGOS[service]}",
            "url": url,
        }
        for service, url in repository.launchers(f"{Path(page).name}.ipynb").items()
    ]
    if buttons:
        group = {"type": "group", "icon": "fas fa-rocket", "label": "launch-buttons"}
        group |= {"tooltip": "Run this chapter", "buttons": buttons}
        context["header_buttons"].insert(0, group)


def _write_archive(target: Path) -> None:
    root = files.ROOT
    found = [path for pattern in _FILES for path in root.glob(pattern)]
    for path in (path for folder in _FOLDERS for path in (root / folder).rglob("*")):
        if not re.search(r"/(\.|__pycache__)", path.relative_to(root).as_posix()):
            found.append(path)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(filter(Path.is_file, found)):
            archive.write(path, target.stem / path.relative_to(root))


def _write_downloads(app: Sphinx, error: Exception | None) -> None:
    if error is not None or app.builder.format != "html":
        return
    downloads, colab = app.outdir / "downloads", app.outdir.parent / "colab"
    downloads.mkdir(exist_ok=True)
    list(WheelBuilder(str(files.ROOT)).build(directory=str(downloads)))
    _write_archive(downloads / ARCHIVE)
    for path in pages.paths():
        name = files.notebook_of(path).name if files.has_code(path) else path.name
        copy = app.outdir / "_sources" / "book" / name
        if not files.has_code(path):
            copy.write_text(standalone.as_markdown(path, fill), "utf-8")
        else:
            copy.write_text(files.as_text(standalone.for_download(path)), "utf-8")
            if "Colab" in repository.launchers(name):
                colab.mkdir(exist_ok=True)
                text = files.as_text(standalone.for_colab(path))
                (colab / name).write_text(text, "utf-8")
        # A page that is opened from disk can run a script, but can read no other file.
        arguments = json.dumps([name, copy.read_text("utf-8")])
        Path(f"{copy}.js").write_text(f"saveSource(...{arguments});", "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("config-inited", _link_repository)
    app.connect("html-page-context", _add_launch_buttons, priority=900)
    app.connect("build-finished", _write_downloads)
