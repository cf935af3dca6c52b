"""Tables with a row for each head. Import this late, since it loads pandas."""

import textwrap
from typing import Any

import pandas as pd

from attnlib.heads.head import Head

_NO_EDGE = (
    "The edge applies to no head here, as to no real head that we know. The other "
    "columns are measured, and hold. Before training, a head follows from its means "
    "and covariances: see limit_singular_values and rotation_test. After training, "
    "read ess and first_token_mass, and see compare_budgets."
)


def labelled(heads: list[Head], columns: Any) -> pd.DataFrame:
    """Return a table of `columns`, with each head's place and any names."""
    table = pd.DataFrame(columns)
    for label in ("index", "layer"):
        places = [getattr(head, label) for head in heads]
        table.insert(0, label, pd.Series(places, dtype="Int64"))
    if any(head.name is not None for head in heads):
        table["name"] = [head.name for head in heads]
    return table


class Survey(pd.DataFrame):
    """A table that shows its verdict first. Its parts and pickles are DataFrames."""

    def __reduce__(self) -> Any:
        return pd.DataFrame, (self.copy(),)

    def __repr__(self) -> str:
        table = self._shown("to_string", line_width=88)
        return f"{table}\n\n{textwrap.fill(self._note(), 88)}".rstrip()

    def _repr_html_(self) -> str:
        widths = {"reason": "18em"} if "reason" in self else None
        body = self._shown("to_html", col_space=widths, border=0)
        note = self._note() and f"<p>{self._note()}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>{note}'

    def _note(self) -> str:
        return _NO_EDGE if set(self.get("edge_applies", ())) == {False} else ""

    def _shown(self, render: str, **layout: Any) -> str:
        first = ["name", "layer", "index", "edge_applies", "reason"]
        order = [label for label in first if label in self]
        rows = pd.get_option("display.max_rows")
        if rows and len(self) > rows:
            rows = pd.get_option("display.min_rows") or rows
        view = self[order + [label for label in self if label not in order]]
        options = {"float_format": "{:.3g}".format, "show_dimensions": "truncate"}
        return str(getattr(view, render)(max_rows=rows, **options, **layout))
