import sys

import pytest

from attnlib import capture_heads


def test_capture_says_how_to_install_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"attnlib\[models\].*pip install"):
        capture_heads(object())
