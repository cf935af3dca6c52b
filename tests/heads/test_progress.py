import io
import sys

import pytest
from jupyter_client.manager import run_kernel

from attnlib.heads import _progress


@pytest.mark.parametrize("terminal", [False, True])
def test_a_terminal_gets_a_bar_and_a_pipe_none(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    assert list(_progress.progress("abc", "letters")) == ["a", "b", "c"]
    assert ("letters" in stream.getvalue()) == terminal


def test_a_kernel_shows_a_bar_only_if_someone_could_type():
    code = (
        "from attnlib.heads import _progress; _progress._DELAY = 0\n"
        "for _ in _progress.progress(range(3), 'steps'): pass"
    )
    with run_kernel() as client:
        for person in (False, True):
            messages = []
            reply = client.execute_interactive(
                code, allow_stdin=person, output_hook=messages.append, timeout=120
            )
            assert reply["content"]["status"] == "ok"
            kinds = {message["msg_type"] for message in messages}
            assert bool(kinds - {"status", "execute_input"}) == person
