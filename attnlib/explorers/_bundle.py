"""Join the JavaScript modules of an explorer into one.

A widget's module is loaded from a string, where a relative import means nothing. So
each import is replaced by the file that it names, once. The files thus share one
scope: their top-level names must differ, and an import cannot rename.
"""

import functools
import re
from importlib import resources

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def read(name: str) -> str:
    """Return the text of a file in ``static/``."""
    folder = resources.files("attnlib.explorers") / "static"
    return (folder / name).read_text(encoding="utf-8")


@functools.cache
def bundle(entry: str) -> str:
    """Return one module with the exports of `entry` and of all that it imports."""
    seen = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        return _IMPORT.sub(lambda match: expand(match[1]), read(name))

    return expand(entry)
