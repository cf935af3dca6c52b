import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

from attnlib import BulkLaw, plots


@pytest.fixture(autouse=True)
def _own_style():
    with mpl.rc_context():
        plots.use_style()
        yield
    plt.close("all")


def test_panels_merge_shared_and_own_settings():
    left, right = plots.panels({"xlabel": "own"}, {}, xlabel="shared")
    assert (left.get_xlabel(), right.get_xlabel()) == ("own", "shared")


def test_spectrum_keeps_outliers_in_view_and_returns_its_axes():
    ax, law = plots.panels(), BulkLaw(1, 1)
    assert plots.spectrum([1, 2, 30], law, ax=ax) is ax
    assert sum(
        bar.get_height() * bar.get_width() for bar in ax.patches
    ) == pytest.approx(1)
    assert ax.get_xlim()[1] >= 30
    assert ax.lines[1].get_xdata()[0] == law.edge
    with pytest.raises(ValueError, match="values is empty"):
        plots.spectrum([])
