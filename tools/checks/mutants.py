"""Plant errors in attnlib or a chapter, one at a time; a check must catch each.

A crash does not count, and neither does a changed printout. A run stops at its first
failed check, and skips the cells that its checks do not need.
"""

import re
import shutil
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.checks.mutations import MUTATIONS, PAGE, Mutation
from tools.checks.run_checks import Outcome, run
from tools.notebooks import files, names
from tools.notebooks.execute import WORKERS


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


def checking(code: list[str], claim: str) -> set[int]:
    """Return the indices of the cells with a check whose words begin with `claim`."""
    call = re.compile(rf'\bcheck\w*\(\s*f?"{re.escape(claim)}')
    found = {index for index, source in enumerate(code) if call.search(source)}
    # An answer's check runs only when its solution calls it.
    defined = re.findall(r"^def (check\w+)", "\n".join(code[i] for i in found), re.M)
    calls = tuple(f"{name}(" for name in defined)
    return found | {
        i for i, source in enumerate(code) if any(c in source for c in calls)
    }


def with_their_needs(code: list[str], wanted: set[int]) -> list[str]:
    """Blank every cell but those that are wanted, and those whose names they read."""
    kept, needed = [""] * len(code), set[str]()
    for index in reversed(range(len(code))):
        use = names.analyse(code[index])
        if index in wanted or use.bound & needed:
            kept[index] = code[index]
            needed = (needed | use.deferred) - use.bound | use.needed
    return kept


def _try(mutation: Mutation) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        code = plant(mutation, Path(folder))
        code = with_their_needs(code, checking(code, mutation.claim))
        return run(chapter(mutation.chapter), library=Path(folder), code=code)


def _control(number: int | str, cells: set[int]) -> Outcome:
    path = chapter(number)
    return run(path, code=with_their_needs(files.code(path), cells))


def main(words: str) -> int:
    chosen = [m for m in MUTATIONS if words in f"{m.error}, chapter {m.chapter}."]
    if not chosen:
        sys.exit(f"no mutant has {words!r} in its name")
    survivors, catchers = 0, defaultdict[int | str, set[int]](set)
    with ThreadPoolExecutor(WORKERS) as pool:
        for mutation, outcome in zip(chosen, pool.map(_try, chosen), strict=True):
            caught = outcome.verdict == "check failed"
            verdict = "caught" if caught else f"SURVIVED, {outcome.verdict}"
            print(f"{mutation.error}: {verdict} in chapter {mutation.chapter}")
            print(f"    {outcome.message}", flush=True)
            survivors += not caught
            if caught:
                cell = int(re.findall(r"^cell \[(\d+)\]", outcome.message)[0])
                catchers[mutation.chapter].add(cell - 1)
        # A cell that fails by itself would seem to catch everything.
        controls = pool.map(_control, catchers, catchers.values())
        for number, (verdict, message) in zip(catchers, controls, strict=True):
            if verdict != "passed":
                sys.exit(f"chapter {number} fails with no error planted: {message}")
    print(f"{len(chosen) - survivors} caught, {survivors} survived")
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
