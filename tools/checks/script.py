"""Run a chapter's code as a plain script, to see how its checks end.

Each run imports this module afresh, so it imports neither Jupyter nor attnlib.
"""

import contextlib
import io
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

_ROOT = Path(__file__).resolve().parents[2]


class Outcome(NamedTuple):
    verdict: Literal["passed", "check failed", "crashed"]
    message: str


def run(code: list[str], *, library: Path = _ROOT, again: bool = False) -> Outcome:
    """Run cells in a new process, with the attnlib in the folder `library`.

    With `again` every cell then runs a second time, the last one first.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run_here, code, library, again).result()


def _run_here(code: list[str], library: Path, again: bool) -> Outcome:
    os.chdir(_ROOT / "book")
    os.environ["MPLBACKEND"] = "agg"
    warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
    sys.path.insert(0, str(library))
    from attnlib import ClaimError

    namespace: dict[str, Any] = {"display": lambda *objects: None}
    cells, states, printed = list(enumerate(code, start=1)), {}, {}
    for number, source in cells + cells[::-1] * again:
        where = f"cell [{number}]" + ", run again" * (number in printed)
        # Given the same random numbers, a cell must print what it printed before.
        if "rng" in namespace:
            bits = namespace["rng"].bit_generator
            bits.state = states.setdefault(number, bits.state)
        try:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(source, namespace)
        except Exception as error:
            verdict = "check failed" if isinstance(error, ClaimError) else "crashed"
            return Outcome(verdict, f"{where}: {type(error).__name__}: {error}")
        if (now := output.getvalue()) != printed.setdefault(number, now):
            return Outcome("crashed", f"{where}: {now!r} was {printed[number]!r}")
    return Outcome("passed", f"{''.join(printed.values()).count('✓')} checks")
