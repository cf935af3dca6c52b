"""A progress bar for a person, and none for a log, a test or a build."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_DELAY = 2.0  # seconds; a quicker call shows nothing


def progress(items: Iterable[_Item], description: str) -> Iterator[_Item]:
    """Yield `items`, with a bar if that is slow and someone is watching."""
    if not _watched():
        yield from items
        return
    from tqdm.auto import tqdm

    yield from tqdm(items, desc=description, delay=_DELAY, leave=False)


def _watched() -> bool:
    ipython = sys.modules.get("IPython")
    kernel = getattr(ipython.get_ipython(), "kernel", None) if ipython else None
    if kernel is not None:
        # A front end offers to answer input(); nbval and nbclient do not.
        return bool(getattr(kernel, "_allow_stdin", False))
    return sys.stderr is not None and sys.stderr.isatty()
