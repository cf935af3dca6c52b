import pytest

from tools.notebooks import execute, files


def test_a_failure_is_reported_and_only_good_runs_are_kept(
    tmp_path, monkeypatch, capfd
):
    def write(name, code):
        (tmp_path / name).write_text(f"```{{code-cell}} ipython3\n{code}\n```\n")
        return tmp_path / name

    monkeypatch.setattr(execute, "EXECUTED", tmp_path / "executed")
    good, bad = write("good.md", "print(6 * 7)"), write("bad.md", "1 / 0")
    with pytest.raises(SystemExit, match=r"Failed: bad\.md"):
        list(execute.side_by_side([good, bad]))
    printed = "".join(capfd.readouterr())
    assert "ZeroDivisionError" in printed
    assert "TCP" not in printed
    assert files.stored(execute.last_run(good)).cells[0].outputs[0].text == "42\n"
    assert files.is_current(good, execute.last_run(good))
    assert not files.is_current(bad, execute.last_run(bad))
    assert not files.is_current(write("good.md", "print(0)"), execute.last_run(good))
