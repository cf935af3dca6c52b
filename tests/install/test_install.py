"""attnlib as others get it: built, installed elsewhere, and on old dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest

from tools.notebooks import files
from tools.notebooks.files import ROOT

UV = [sys.executable, "-m", "uv", "--quiet"]
SMOKE = """
import importlib.resources, attnlib, attnlib.explorers, attnlib.plots
assert importlib.resources.files("attnlib").joinpath("py.typed").is_file()
print(attnlib.__file__, f"{attnlib.bulk_edge(1, 1):.6f}")
explorer = attnlib.explorers.SilversteinExplorer()
print("attn-explorer" in str(explorer._repr_mimebundle_()))
"""


def call(*command, cwd=ROOT):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def environment(folder, *requirements):
    call(*UV, "venv", "--python", sys.executable, folder / "env")
    python = folder / "env" / "bin" / "python"
    call(*UV, "pip", "install", "--python", python, *requirements)
    return python


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_works_outside_the_checkout(route, tmp_path):
    if route == "wheel":
        call(*UV, "build", "--out-dir", tmp_path)
        (source,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        source = f"attnlib @ git+{ROOT.as_uri()}"
    else:
        pytest.skip("the book's archive is no git repository")
    python = environment(tmp_path, source)
    location, edge, draws = call(python, "-c", SMOKE, cwd=tmp_path).split()
    assert Path(location).is_relative_to(tmp_path)
    assert (edge, draws) == ("9.009543", "True")

    # A downloaded chapter needs nothing but attnlib.
    chapter = files.code(files.BOOK / "08-gaussian-tilting.md")
    script = "\n".join(["import matplotlib; matplotlib.use('agg')", *chapter])
    assert "✓ linear-attention" in call(python, "-c", script, cwd=tmp_path)


@pytest.mark.skipif(
    sys.version_info >= (3, 12), reason="the oldest SciPy needs Python 3.11"
)
def test_suite_passes_on_the_oldest_dependencies(tmp_path):
    python = environment(
        tmp_path, "--resolution", "lowest-direct", "-r", "pyproject.toml"
    )
    for_the_tests = ["pytest", "mpmath", "nbclient", "ipykernel"]
    call(*UV, "pip", "install", "--python", python, *for_the_tests)
    assert call(python, "-c", "import numpy; print(numpy.__version__)").startswith(
        "1.26.0"
    )
    # These test the book and its tools, whose versions are pinned, or need torch.
    others = "book install models tools test_chapters.py test_javascript.py"
    elsewhere = [f"--ignore=tests/{name}" for name in others.split()]
    assert " passed" in call(python, "-m", "pytest", "-q", "tests", *elsewhere)
