import sys

import pytest

from attnlib import capture_heads, limit_keys


def test_the_error_says_how_to_install_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"attnlib\[models\].*pip install"):
        capture_heads(object())
    with pytest.raises(ImportError, match="limit_keys needs"), limit_keys(object(), 1):
        pass
