"""Run the cells that `run_checks` sends. It imports no Jupyter, to start quickly."""

import contextlib
import io
import json
import sys
from typing import Any

import attnlib

CHECK_FAILED = 3


def _run_cell(where: str, source: str, namespace: dict[str, Any]) -> str:
    """Return what a cell prints, or exit with one line on what it raised."""
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source, where, "exec"), namespace)
    except attnlib.ClaimError as error:
        print(f"{where}: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(CHECK_FAILED)
    except Exception as error:
        sys.exit(f"{where}: {type(error).__name__}: {' '.join(str(error).split())}")
    return printed.getvalue()


def _main(cells: dict[str, str], again: bool) -> None:
    namespace: dict[str, Any] = {"display": lambda *objects: None}
    history = []
    for where, source in cells.items():
        state = namespace["rng"].bit_generator.state if "rng" in namespace else None
        printed = _run_cell(where, source, namespace)
        print(printed, end="")
        history.append((where, source, state, printed))
    # Given the same random numbers, a cell must print what it printed before.
    for where, source, state, printed in reversed(history if again else []):
        if state:
            namespace["rng"].bit_generator.state = state
        if (now := _run_cell(f"{where}, run again", source, namespace)) != printed:
            sys.exit(f"{where} printed {printed!r}, and run again {now!r}")


if __name__ == "__main__":
    _main(**json.load(sys.stdin))
