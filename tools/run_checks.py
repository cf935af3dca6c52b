"""Run the code of one chapter as a plain script, to see how its checks end.

`make mutants` and `make reseed` call `run`, which starts this module in a new process.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from tools import notebooks

SEED_LINE = re.compile(r"^rng = np\.random\.default_rng\(\d+\)$", re.MULTILINE)
WORKERS = os.cpu_count() or 1
_CHECK_FAILED = 3


class Outcome(NamedTuple):
    verdict: Literal["passed", "check failed", "crashed"]
    message: str


def run(path: Path, seed: int | None = None, library: Path = notebooks.ROOT) -> Outcome:
    """Run a chapter with the attnlib in the folder `library`, and another seed."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(library), str(notebooks.ROOT)]),
        "MPLBACKEND": "agg",
        "OPENBLAS_NUM_THREADS": "1",  # the chapters run side by side
    }
    arguments = [str(path)] if seed is None else [str(path), str(seed)]
    process = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "tools.run_checks", *arguments],
        cwd=path.parent,
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    if process.returncode == 0:
        return Outcome("passed", f"{process.stdout.count('✓')} checks")
    last_line = process.stderr.strip().rpartition("\n")[2]
    failed = process.returncode == _CHECK_FAILED
    return Outcome("check failed" if failed else "crashed", last_line)


def _main(path: str, seed: str | None = None) -> None:
    from attnlib import ClaimError

    cells = notebooks.read(Path(path)).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    if seed is not None:
        code, replaced = SEED_LINE.subn(f"rng = np.random.default_rng({seed})", code)
        if replaced != 1:
            sys.exit(f"{path} must make its generator exactly once")
    try:
        exec(compile(code, path, "exec"), {})
    except ClaimError as error:
        print(error, file=sys.stderr)
        sys.exit(_CHECK_FAILED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
