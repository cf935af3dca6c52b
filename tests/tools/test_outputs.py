import base64
import io

import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tools.notebooks import files, outputs


@pytest.fixture
def stored(tmp_path):
    def store(data, before=None):
        file = tmp_path / "before.ipynb"
        file.write_text(files.as_text(before or new_notebook()), "utf-8")
        cell = new_code_cell(id="a", outputs=[new_output("display_data", data)])
        notebook = new_notebook(cells=[cell])
        outputs.make_storable(notebook, file)
        return notebook

    return store


def plot(end=1.0, title="1.77"):
    figure, file = Figure(), io.BytesIO()
    figure.add_subplot(title=title, ylim=(0, 2)).plot([0, end])
    figure.savefig(file)
    return {"image/png": base64.b64encode(file.getvalue()).decode()}


def test_a_picture_is_replaced_only_if_it_looks_different(stored):
    before = stored(plot())
    assert stored(plot(end=1.0001)) != before
    assert stored(plot(end=1.0001), before) == before
    assert stored(plot(end=1.01), before) != before
    assert stored(plot(title="1.71"), before) != before


def test_a_styled_table_is_stored_alike_each_time(stored):
    first, second = (pd.DataFrame([1]).style.to_html() for _ in range(2))
    assert first != second
    assert stored({"text/html": first}) == stored({"text/html": second})


def test_a_widget_leaves_its_still_and_its_text(stored):
    view = {"application/vnd.jupyter.widget-view+json": {"model_id": "random"}}
    notebook = stored({**view, **plot(), "text/html": "<script>", "text/plain": "W()"})
    assert set(notebook.cells[0].outputs[0].data) == {"image/png", "text/plain"}
