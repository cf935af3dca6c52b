"""Run the code of one chapter as a plain script, to see how its checks end.

The make targets mutants, reseed, rerun and vary call `run`, which starts `script`
in a new process.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from tools.checks.script import CHECK_FAILED
from tools.notebooks import files, names
from tools.notebooks.execute import ONE_THREAD, WORKERS

SEED_LINE = re.compile(r"^rng = np\.random\.default_rng\(\d+\)$", re.MULTILINE)


class Outcome(NamedTuple):
    verdict: Literal["passed", "check failed", "crashed"]
    message: str


def run(
    path: Path,
    *,
    library: Path = files.ROOT,
    code: list[str] | None = None,
    again: bool = False,
) -> Outcome:
    """Run a chapter with the attnlib in the folder `library`.

    `code` replaces the text of its code cells. With `again` every cell then runs a
    second time, the last one first.
    """
    environment = {
        **os.environ,
        **ONE_THREAD,
        "PYTHONPATH": os.pathsep.join([str(library), str(files.ROOT)]),
        "MPLBACKEND": "agg",
    }
    sources = enumerate(code or files.code(path), start=1)
    cells = {names.describe(number, source): source for number, source in sources}
    job = {"cells": cells, "again": again}
    process = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "tools.checks.script"],
        input=json.dumps(job),
        cwd=path.parent,
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    if process.returncode == 0:
        return Outcome("passed", f"{process.stdout.count('✓')} checks")
    last_line = process.stderr.strip().rpartition("\n")[2]
    failed = process.returncode == CHECK_FAILED
    return Outcome("check failed" if failed else "crashed", last_line)


def report(jobs: dict[str, Callable[[], Outcome]]) -> int:
    """Do the named runs side by side, print how each ends, and return an exit code."""
    failures = 0
    with ThreadPoolExecutor(WORKERS) as pool:
        outcomes = pool.map(lambda job: job(), jobs.values())
        for name, (verdict, message) in zip(jobs, outcomes, strict=True):
            print(f"{name}: {verdict} ({message})", flush=True)
            failures += verdict != "passed"
    print(f"{len(jobs) - failures} passed, {failures} failed")
    return int(failures > 0)
