import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tools.checks import quotes


def cell(printed="", code=""):
    return new_code_cell(code, outputs=[new_output("stream", text=printed)])


def missing(*cells):
    made = [new_markdown_cell(c) if isinstance(c, str) else c for c in cells]
    return [number for _, number in quotes.untied(new_notebook(cells=made))]


@pytest.mark.parametrize(
    ("printed", "right", "wrong"),
    [
        ("0.166", "It is 0.17.", "It is 0.16."),
        ("0.166", "It is 0.166.", "It is 0.1669."),
        ("0.166", "17% of them", "18% of them"),
        ("share 16.6%", r"$17\%$ of them", r"$7\%$ of them"),
        ("7921", "7,921 keys", "7,920 keys"),
        ("7921", r"$\ell=7{,}921$", r"$\ell=7{,}922$"),
        ("61,234", "about 60,000", "60,000"),
        ("5.03", r"$\rho\approx5.0$", r"$\rho\approx7.1$"),
        ("322", r"$\ell\approx320$", r"$\ell\approx450$"),
        ("1.62e+05", r"$1.6\times10^5$", r"$1.6\times10^{6}$"),
        ("4.2", "4 times", "3 times"),
        ("-0.33", "$n^{-0.33}$", "$n^{-0.34}$"),
        ("✓ a: at 0.7 | at most 0.5 | observed 0.21", "0.21", "0.7"),
    ],
)
def test_a_changed_number_is_noticed(printed, right, wrong):
    assert missing(cell(printed), right) == []
    assert len(missing(cell(printed), wrong)) == 1


def test_names_and_algebra_are_not_numbers():
    text = "GPT-2, float32, chapters 14 and 15, their Theorem 2.17, $16x^{12}/25$, `99`"
    assert missing(text, "[15](15-a.md), after their (72)") == []


def test_a_parameter_counts_but_not_a_tolerance_or_a_comment():
    code = cell(code="beta = 0.5  # try 0.9\ncheck('c', 1, 1, rtol=0.03)")
    assert missing(code, "$b=0.5$, $b=0.9$ and $t=0.03$") == ["0.9", "0.03"]
    assert missing(cell("✓ c | both 1 | tolerance ±0.03"), "It is 0.03.") == ["0.03"]


def test_a_result_is_not_borne_out_by_a_parameter():
    code = cell("0.752", "beta, n = 0.5, 40")
    assert missing(code, "With 40 tokens it is 0.75, and not 0.5.") == ["0.5"]


def test_a_short_number_must_stand_beside_its_cell():
    assert missing(cell("0.166"), "0.17", cell(), "0.17 and 0.166") == ["0.17"]


def test_an_exemption_holds_in_its_section_only():
    first = "768 wide\n\n[//]: # (given: 768 5%)\n\n5%"
    assert missing(first, "## B\n768") == ["768"]


def test_captions_and_the_readme_are_read():
    figure = cell("0.25")
    figure.metadata["mystnb"] = {"figure": {"caption": "0.25 and 0.35"}}
    assert missing(figure) == ["0.35"]
    readme = "## Results\n0.25, 42\n## Limits\n99"
    found = quotes.untied_results(readme, new_notebook(cells=[figure]))
    assert found == [("Results", "42")]
