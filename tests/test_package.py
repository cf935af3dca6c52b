import ast
import inspect
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

import attnlib
from attnlib import plots

ROOT = Path(__file__).parents[1]
# A part of attnlib imports only from itself and from the layers before its own.
LAYERS = [
    {"_ranges", "_validation"},
    {"attention", "claims"},
    {"depth", "spectrum", "tokens"},
    {"heads"},
    {"models"},
    {"__init__"},
    {"plots"},
    {"explorers"},
]
LAYER = {part: i for i, parts in enumerate(LAYERS) for part in parts}
MODULES = sorted(path.relative_to(ROOT) for path in ROOT.glob("attnlib/**/*.py"))


def imports(path):
    """Yield the dotted name of all that a file imports, even inside a function."""
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{a.name}".split(".") for a in node.names)


def test_imports_point_one_way():
    against = []
    for path in MODULES:
        own = path.with_suffix("").parts[1]
        for package, *rest in imports(path):
            other = rest[0] if rest and rest[0] in LAYER else "__init__"
            if package == "attnlib" and other != own and LAYER[other] >= LAYER[own]:
                against.append(f"{path} imports {other}")
    assert not against


def test_what_is_imported_is_what_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["models"]
    imported = {name[0] for path in MODULES for name in imports(path)}
    imported -= {"attnlib", *sys.stdlib_module_names}
    packages = {{"PIL": "pillow"}.get(name, name.lower()) for name in imported}
    # The extra has transformers for the book's examples; attnlib does not import it.
    assert packages ^ {"transformers"} == {Requirement(line).name for line in lines}


def test_import_loads_no_heavy_dependency():
    heavy = {"matplotlib", "pandas", "ipywidgets", "anywidget", "torch", "transformers"}
    code = "import sys, attnlib; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "attnlib" in loaded
    assert not heavy.intersection(loaded)


def test_signatures_do_not_spell_out_the_types_of_numpy():
    for module in attnlib, plots:
        for name in module.__all__:
            function = getattr(module, name)
            if inspect.isfunction(function):
                assert "numpy._typing" not in str(inspect.signature(function)), name
