import re

import pytest

from tools.notebooks import files, pages
from tools.site import downloads, standalone

ADDRESS = "https://github.com/someone/some-book"


def prose(notebook):
    return "\n".join(cell.source for cell in files.text_cells(notebook))


@pytest.mark.parametrize("path", files.paths(), ids=lambda path: path.stem)
def test_a_chapter_alone_has_no_dead_link_and_on_colab_no_myst(path, monkeypatch):
    relative_link = re.compile(r"\]\((?!https?:)[\w/-]+\.(?:ipynb|md).*")
    monkeypatch.delenv("BOOK_REPOSITORY_URL", raising=False)
    assert relative_link.findall(prose(standalone.for_download(path))) == []
    monkeypatch.setenv("BOOK_REPOSITORY_URL", ADDRESS)
    text = prose(standalone.for_colab(path))
    assert relative_link.findall(text) == []
    assert re.findall(r":::.*|:(?:label|class|enumerator):.*", text) == []
    assert "**Solution" not in text
    assert f"]({ADDRESS}/blob/main/book/" in text


@pytest.mark.parametrize(
    "path", sorted({*pages.paths()} - {*files.paths()}), ids=lambda path: path.stem
)
def test_a_downloaded_page_has_its_contents_and_no_placeholder(path):
    text = standalone.as_markdown(path, downloads.fill)
    assert re.findall(r"<!--.*|```\{.*|\[//\].*|\]\(\.\./.*", text) == []
    assert len(text) > 1000


def test_a_notebook_asks_for_the_data_only_if_it_reads_them():
    def needs(name):
        return standalone.for_download(files.BOOK / f"{name}.md").cells[0].source

    assert "`data`" in needs("17-your-model")
    assert "`data`" not in needs("02-normalizer-identity")
