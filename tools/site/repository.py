"""Where the book is published, which only BOOK_REPOSITORY_URL knows."""

import os
import re
from urllib.parse import quote

_MENTION = re.compile(r"(?<=copy of )(?:the|this|its) repository")


def url() -> str:
    return os.environ.get("BOOK_REPOSITORY_URL", "").rstrip("/").removesuffix(".git")


def launchers(file: str) -> dict[str, str]:
    """Return the services that can run a notebook of book/, each with its address."""
    if not url():
        return {}
    binder = "https://mybinder.org/v2/{}/main?urlpath=lab/tree/book/{}"
    if not (github := re.fullmatch(r"https://github\.com/([^/]+/[^/]+)", url())):
        return {"Binder": binder.format(f"git/{quote(url(), safe='')}", file)}
    # Colab opens only GitHub, and the workflow pushes its notebooks to this branch.
    colab = f"https://colab.research.google.com/github/{github[1]}/blob/colab/{file}"
    return {"Binder": binder.format(f"gh/{github[1]}", file), "Colab": colab}


def link_mentions(text: str, page: str) -> str:
    """Say where "a copy of the repository" is to be had."""
    if url():
        return _MENTION.sub(lambda words: f"{words[0]} (<{url()}>)", text)
    if page == "run-the-book":
        return text
    return _MENTION.sub(r"[\g<0>](run-the-book.md)", text)
