"""Run ruff on the code of the pages, solutions included. With --fix, reformat it."""

import subprocess
import sys
from pathlib import Path

import nbformat

from tools.notebooks import files


def _ruff(path: Path, *command: str) -> subprocess.CompletedProcess[str]:
    """Hand ruff a page as a notebook, whose cells it numbers as Run All would."""
    notebook = nbformat.v4.new_notebook(cells=files.code_cells(files.read(path)))
    name = f"--stdin-filename={files.notebook_of(path).name}"
    return subprocess.run(
        [sys.executable, "-m", "ruff", *command, "--quiet", name],
        input=files.as_text(notebook),
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )


def _fix(path: Path, *command: str) -> None:
    text, fixed = (
        path.read_text("utf-8"),
        nbformat.reads(_ruff(path, *command).stdout, 4),
    )
    for old, new in zip(files.code(path), files.sources(fixed), strict=True):
        text = text.replace(f"\n{old}\n```", f"\n{new}\n```")
    path.write_text(text, "utf-8")


def main(paths: list[Path], fix: bool) -> int:
    failed = False
    for path in paths:
        if fix:
            _fix(path, "check", "--fix-only")
            _fix(path, "format")
        findings = _ruff(path, "check")
        print(findings.stdout, end="")
        if unformatted := _ruff(path, "format", "--check").returncode:
            print(f"{path.name} is not formatted: run `make format`")
        failed |= bool(findings.returncode or unformatted)
    return int(failed)


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--fix"]
    sys.exit(main(files.named(names), fix="--fix" in sys.argv))
