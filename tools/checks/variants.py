"""Run the chapters in other ways than nbval does. Every check must still pass.

rerun    each cell a second time
reseed   with each seed in the variable SEEDS
vary     with each value that the reader is invited to try:
         beta, rho = 0.5, 4  # try 1, 1 or 0.25, 8
"""

import ast
import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tools.checks.script import Outcome, run
from tools.notebooks import files
from tools.notebooks.execute import WORKERS

SEED_LINE = re.compile(r"^rng = np\.random\.default_rng\(\d+\)$", re.MULTILINE)
_INVITATION = re.compile(r"  # (?:.*[;:,.] )?try (.+)")
Variants = Iterator[tuple[str, list[str]]]  # a name, and the code as it then reads


def rerun(code: list[str]) -> Variants:
    yield "twice", code


def reseed(code: list[str]) -> Variants:
    if not SEED_LINE.search(code[0]):
        raise ValueError(f"this first cell must make the generator:\n{code[0]}")
    for seed in os.environ["SEEDS"].split():
        first = SEED_LINE.sub(f"rng = np.random.default_rng({seed})", code[0])
        yield f"seed {seed}", [first, *code[1:]]


def vary(code: list[str]) -> Variants:
    for index, source in enumerate(code):
        lines = source.splitlines()
        for node in ast.parse(source).body:
            invitation = _INVITATION.search(lines[node.end_lineno - 1])
            if not (invitation and isinstance(node, ast.Assign)):
                continue
            for values in invitation[1].split(" or "):
                targets = ast.get_source_segment(source, node.targets[0])
                line = f"{targets} = {values}"
                ast.parse(line, filename=f"the comment 'try {invitation[1]}'")
                edited = [*lines[: node.lineno - 1], line, *lines[node.end_lineno :]]
                yield line, [*code[:index], "\n".join(edited), *code[index + 1 :]]


def report(jobs: dict[str, Callable[[], Outcome]], wanted: str = "passed") -> int:
    """Do the named runs side by side, print how each ends, and return an exit code."""
    failures = 0
    with ThreadPoolExecutor(WORKERS) as pool:
        outcomes = pool.map(lambda job: job(), jobs.values())
        for name, (verdict, message) in zip(jobs, outcomes, strict=True):
            mark = "ok" if verdict == wanted else "FAILED"
            print(f"{mark}  {name}: {verdict} ({message})", flush=True)
            failures += verdict != wanted
    print(f"{len(jobs) - failures} ok, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    variants = {"rerun": rerun, "reseed": reseed, "vary": vary}[sys.argv[1]]
    jobs = {
        f"{path.stem}, {name}": partial(run, code, again=variants is rerun)
        for path in files.named(sys.argv[2:])
        for name, code in variants(files.code(path))
    }
    sys.exit(report(jobs))
