import textwrap
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from attnlib import check, check_above, check_below, check_rejects
from tools.notebooks import ledger, links

PATH = Path("03-a.md")


def statement(last_line="**Proved** · here", fence=":::", kind="theorem"):
    return f"{fence}{{prf:{kind}}} Title\n:label: t\n\nText.\n\n{last_line}\n{fence}"


def parse(text):
    return ledger.statements(PATH, new_notebook(cells=[new_markdown_cell(text)]))


@pytest.fixture
def printed(capsys):
    """Return a function that reads the checks made so far, as one cell's output."""

    def read():
        output = new_output("stream", text=capsys.readouterr().out)
        cell = new_code_cell(id="c7", outputs=[output])
        return ledger.checks(PATH, new_notebook(cells=[cell]))

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(statement(fence=fence) for fence in (":::", "::::", "```", "````", "~~~")),
        *(statement(kind=kind) for kind in ("conjecture", "property", "remark")),
        f"::::{{note}}\nSee:\n\n{statement()}\n::::",
        "- An item\n\n" + textwrap.indent(statement(), "  "),
    ],
)
def test_a_statement_needs_a_check_however_it_is_written(text):
    assert ledger.unsupported(parse(text), []) == ["t"]


def test_proofs_and_quoted_markup_are_not_statements():
    assert parse(f":::{{prf:proof}}\nSo.\n:::\n\n```md\n{statement()}\n```") == []


def test_a_reason_excuses_a_statement_and_a_status_is_required():
    excused = parse(statement("**Cited** · A. Not checked: no constant."))
    assert ledger.unsupported(excused, []) == []
    with pytest.raises(ValueError, match="needs a :label: and a last line"):
        parse(statement("Obvious."))


def test_the_kind_follows_from_the_call(printed):
    check("t", 1, 1, rtol=1e-12)
    check("t", 1.01, 1, rtol=0.05)
    check_below("t", 1, 2)
    check_above("t: the failsafe", 2, 1)
    check_rejects("t", 1, 2, atol=0.1)
    check_above("t: fails at β = 3", 2, 1)
    found = printed()
    kinds = " ".join(each.kind for each in found)
    assert kinds == "identity limit bound bound rejection failure"
    assert ledger.unsupported(parse(statement()), found[-2:]) == ["t"]
    assert ledger.unsupported(parse(statement()), found[-3:]) == []


def test_a_value_that_was_read_is_told_from_one_recomputed(printed):
    check_below("t: stored median", 1, 2)
    check_below("t: fails for stored heads", 1, 2)
    check_below("t: recomputed, against the stored row", 1, 2)
    assert [each.is_read for each in printed()] == [True, True, False]
    assert parse(statement("**Measured** · here"))[0].status == "Measured"


def test_a_claim_stays_text_in_its_own_column(printed, monkeypatch):
    detail = "E[x | y] | predicted *a* <b> $c$"
    check(f"t: {detail}", 1.01, 1, rtol=0.05)
    monkeypatch.setattr(ledger, "collect", lambda _: (parse(statement()), printed()))
    monkeypatch.setattr(ledger.pages, "title", str)
    page = ledger.fill("<!-- ledger -->", links.on_site, {})
    table = BeautifulSoup(MarkdownIt().enable("table").render(page), "html.parser")
    assert [td.text for td in table("td")] == [detail, "limit", "1", "1.01", "5%"]
    assert table.a["href"] == "03-a.html#cell-c7"


def test_a_tick_that_no_check_printed_is_refused(printed):
    print("✓ t | trust me")
    with pytest.raises(ValueError, match="not the line of a check"):
        printed()
