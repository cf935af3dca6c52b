"""Run every chapter with each value that it invites its reader to try.

    beta, rho = 0.5, 4  # try 1, 1 or 0.25, 8

Every check must still pass.
"""

import ast
import re
import sys
from collections.abc import Iterator
from functools import partial

from tools.checks.run_checks import report, run
from tools.notebooks import files

_INVITATION = re.compile(r"  # (?:.*[;:,.] )?try (.+)")


def variants(code: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each other assignment, with the chapter's code as it then reads."""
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


if __name__ == "__main__":
    jobs = {
        f"{path.stem}, {line}": partial(run, path, code=code)
        for path in files.named(sys.argv[1:])
        for line, code in variants(files.code(path))
    }
    sys.exit(report(jobs))
