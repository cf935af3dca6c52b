import subprocess
import sys


def test_import_loads_no_heavy_dependency():
    heavy = {"matplotlib", "pandas", "ipywidgets", "anywidget", "torch", "transformers"}
    code = "import sys, attnlib; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "attnlib" in loaded
    assert not heavy.intersection(loaded)
