"""Plant errors in attnlib or a chapter, one at a time; a check must catch each.

A crash does not count, and neither does a changed printout. A run stops at its first
failed check, and skips the cells that its checks do not need.
"""

import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tools.checks.mutations import MUTATIONS, PAGE, Mutation
from tools.checks.script import Outcome, run
from tools.checks.variants import report
from tools.notebooks import files, names


def plant(mutation: Mutation, folder: Path) -> list[str]:
    """Copy attnlib to `folder`, and return the chapter's cells; one has the error."""
    shutil.copytree(files.ROOT / "attnlib", folder / "attnlib")
    target = folder / "attnlib" / mutation.file
    cells = files.code(chapter(mutation.chapter))
    texts = cells if mutation.file == PAGE else [target.read_text("utf-8")]
    if "".join(texts).count(mutation.right) != 1:
        raise ValueError(f"{mutation.error}: {mutation.right!r} must occur just once")
    texts = [text.replace(mutation.right, mutation.wrong) for text in texts]
    if mutation.file == PAGE:
        return texts
    target.write_text(texts[0], "utf-8")
    return cells


def chapter(key: int | str) -> Path:
    pattern = f"{key:02}-*" if isinstance(key, int) else key
    (path,) = files.BOOK.glob(f"{pattern}.md")
    return path


def only_checks(code: list[str], claim: str) -> list[str]:
    """Keep the cells with a check whose words begin so, and those that they need."""
    call = re.compile(rf'\bcheck\w*\(\s*f?"{re.escape(claim)}')
    checking = "\n".join(filter(call.search, code))
    # An answer's check runs only when its solution calls it.
    answers = set(re.findall(r"^def (check\w+)", checking, re.MULTILINE))
    kept, needed = [""] * len(code), set[str]()
    for index in reversed(range(len(code))):
        use = names.analyse(code[index])
        if call.search(code[index]) or use.needed & answers or use.bound & needed:
            kept[index] = code[index]
            needed = (needed | use.deferred) - use.bound | use.needed
    return kept


def _try(mutation: Mutation) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        code = only_checks(plant(mutation, Path(folder)), mutation.claim)
        return run(code, library=Path(folder))


def main(words: str) -> int:
    named = {f"{m.error}, chapter {m.chapter}.": m for m in MUTATIONS}
    chosen = {name: mutation for name, mutation in named.items() if words in name}
    if not chosen:
        sys.exit(f"no mutant has {words!r} in its name")
    # A check that fails by itself would seem to catch everything.
    controls = {
        f"no error, chapter {key}, {claim or 'all checks'}": partial(
            run, only_checks(files.code(chapter(key)), claim)
        )
        for key, claim in dict.fromkeys((m.chapter, m.claim) for m in chosen.values())
    }
    trials = {name: partial(_try, mutation) for name, mutation in chosen.items()}
    return report(controls) | report(trials, wanted="check failed")


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
