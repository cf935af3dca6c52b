"""Two rules on the global names of a notebook, checked without running it.

No visible cell needs a name from a folded one, other than imports and `rng`. And no
cell rebinds a name that another reads. `make rerun` looks for changes made in place.
"""

import ast
import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

from nbformat import NotebookNode

from tools.notebooks import files


@dataclass
class Use:
    """What one cell does with global names."""

    bound: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)  # read before the cell binds them
    deferred: set[str] = field(default_factory=set)  # read whenever a function runs


def analyse(source: str) -> Use:
    """Read a cell's bytecode, in which Python has told global names from local ones."""
    use = Use()
    for step, in_function in _steps(compile(source, "cell", "exec")):
        if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            use.bound.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            if in_function:
                use.deferred.add(step.argval)
            elif step.argval not in use.bound:
                use.needed.add(step.argval)
    aliases = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.alias))
    use.imported = {alias.asname or alias.name.partition(".")[0] for alias in aliases}
    return use


def _steps(
    code: CodeType, later: bool = False
) -> Iterator[tuple[dis.Instruction, bool]]:
    """A <lambda> or a <listcomp> is taken to run where it stands, and a def later."""
    for step in dis.get_instructions(code):
        yield step, later
        if isinstance(inner := step.argval, CodeType):
            yield from _steps(inner, later or not inner.co_name.startswith("<"))


def hidden_needs(notebook: NotebookNode) -> list[str]:
    """Return a message for each name that a visible cell takes from a folded one."""
    cells = [(cell, analyse(cell.source)) for cell in files.code_cells(notebook)]
    hidden = [use.bound - use.imported for cell, use in cells if files.is_folded(cell)]
    return [
        f"cell [{number}] uses `{name}` from a folded cell"
        for number, (cell, use) in enumerate(cells, start=1)
        if not files.is_folded(cell)
        for name in sorted(use.needed | (use.deferred - use.bound))
        if name != "rng" and any(name in names for names in hidden)
    ]


def rerun_hazards(notebook: NotebookNode) -> list[str]:
    """Return a message for each name whose value depends on the order of the cells."""
    uses, messages = dict(enumerate(map(analyse, files.sources(notebook)), start=1)), []
    for name in sorted({n for use in uses.values() for n in use.bound - use.imported}):
        makers = [n for n, use in uses.items() if name in use.bound]
        readers = [n for n, use in uses.items() if name in use.needed | use.deferred]
        if len(makers) > 1 and readers:
            messages.append(f"`{name}` is bound in cells {makers}, read in {readers}")
    return messages
