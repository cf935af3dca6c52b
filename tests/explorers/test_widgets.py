import base64
import html
import inspect
import io
import itertools
import json
import re
import warnings

import ipywidgets
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from traitlets import TraitError

from attnlib import explorers
from attnlib.explorers import _picture
from attnlib.explorers._parameters import Number, Seed, parameters, settings
from tests.explorers.examples import EXPLORERS, MAKERS

each_widget = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
each_explorer = pytest.mark.parametrize("make", EXPLORERS.values(), ids=EXPLORERS)


def outputs(widget):
    return widget._repr_mimebundle_()[0]


def still(widget):
    return outputs(widget)["image/png"]


def sliders(widget):
    return {
        name: trait.control_of(widget)
        for name, trait in parameters(widget).items()
        if isinstance(trait, Number) and not isinstance(trait, Seed)
    }


@each_widget
def test_display_is_stable_small_and_leaves_nothing_behind(make, capsys):
    style, figures = mpl.rcParams["figure.dpi"], plt.get_fignums()
    widget = make()
    shown = outputs(widget)
    assert set(shown) == {
        "text/plain",
        "text/html",
        "image/png",
        "application/vnd.jupyter.widget-view+json",
    }
    again = eval(shown["text/plain"].replace("..., ", ""), MAKERS.copy())
    assert settings(again) == settings(widget)
    assert outputs(again)["text/html"] == shown["text/html"]
    values = 44_000 * isinstance(widget, explorers.KeysExplorer)
    assert len(shown["text/html"]) < 100_000 + values
    assert (mpl.rcParams["figure.dpi"], plt.get_fignums()) == (style, figures)
    assert capsys.readouterr() == ("", "")


@each_widget
def test_the_still_has_alt_text_and_no_legend_over_its_data(make, monkeypatch):
    figure = Figure(figsize=(7.2, 3.1), dpi=130, layout="constrained")
    monkeypatch.setattr(_picture, "Figure", lambda **_: figure)
    widget = make()
    data, metadata = widget._repr_mimebundle_()
    for legend in filter(None, (ax.get_legend() for ax in figure.axes)):
        box = legend.get_window_extent()
        assert not box.count_overlaps([ax.bbox for ax in figure.axes])
        assert all(figure.bbox.contains(*corner) for corner in box.corners())
    file = base64.b64decode(data["image/png"])
    assert Image.open(io.BytesIO(file)).format == "PNG" and len(file) < 50_000
    alt = metadata["image/png"]["alt"]
    assert repr(widget) in alt
    assert f'{data["image/png"]}" alt="{html.escape(alt)}"' in data["text/html"]


@each_widget
@pytest.mark.usefixtures("no_stills")
def test_out_of_range_values_raise_and_change_nothing(make):
    widget = make()
    before = settings(widget)
    for name, control in sliders(widget).items():
        outside = control["low"] - 1, 2 * control["high"], np.nan, "1", None, [1, 2]
        for value in outside:
            with pytest.raises(TraitError, match=f"^{name} must"):
                setattr(widget, name, value)
        with pytest.raises(TraitError, match=f"^{name} must"):
            make(**{name: np.inf})
    assert settings(widget) == before
    with pytest.raises(TypeError, match="bta"):
        make(bta=1)


def test_counts_are_whole_and_numpy_scalars_become_plain():
    widget = explorers.ContextExplorer(n=1e3, tau=np.float32(0.5), seed=np.int64(4))
    assert repr(widget) == "ContextExplorer(n=1000, tau=0.5, seed=4)"
    for name, value in ("n", 100.5), ("seed", -1), ("seed", 2**32):
        with pytest.raises(TraitError, match=f"^{name} must"):
            setattr(widget, name, value)


@each_explorer
def test_the_still_picture_follows_every_trait(make):
    widget = make()
    seen = [still(widget)]
    for name, trait in reversed(parameters(widget).items()):
        control = trait.control_of(widget)
        ends = control.get("options") or (control["low"], control["high"])
        setattr(widget, name, ends[0 if getattr(widget, name) == ends[-1] else -1])
        seen.append(still(widget))
    for name, control in sliders(widget).items():
        setattr(widget, name, control["low"])
    seen.append(still(widget))
    assert len(set(seen)) == len(seen)


@each_explorer
@pytest.mark.usefixtures("no_stills")
def test_the_page_starts_from_the_current_traits(make):
    widget = make()
    for name, control in sliders(widget).items():
        setattr(widget, name, control["low"])
    page = outputs(widget)["text/html"]
    state = json.loads(html.unescape(re.search('data-state="([^"]+)"', page)[1]))
    assert [control["name"] for control in state.pop("_spec")["controls"]] == list(
        state
    )
    assert state == settings(widget)
    # Either of these inside the module would derail the HTML parser.
    assert not re.search("</script|<!--", widget._esm, re.IGNORECASE)
    assert not re.search("^import ", widget._esm, re.MULTILINE)


@each_explorer
def test_sliders_can_reach_the_default_and_the_end(make):
    widget = make()
    for name, control in sliders(widget).items():
        values = np.array([getattr(widget, name), control["high"]], float)
        if control["stops"]:
            assert {control["low"], *values} <= set(control["stops"])
            continue
        if control["factor"]:
            steps = np.log(values / control["low"]) / np.log(control["factor"])
        else:
            steps = (values - control["low"]) / control["step"]
        np.testing.assert_allclose(steps, steps.round(), atol=1e-9, err_msg=name)


@each_widget
@pytest.mark.usefixtures("no_stills")
def test_the_docstring_gives_every_range(make):
    text = " ".join(make.func.__doc__.replace(",", "").split())
    documented = [
        tuple(map(float, ends))
        for ends in re.findall(r"from (-?[\d.e]*\d) to (-?[\d.e]*\d)", text)
    ]
    widget = make()
    controls = [parameters(widget)[name].control for name in sliders(widget)]
    ranges = [(c["low"], c["high"]) for c in controls if not callable(c["high"])]
    assert documented == [ends for ends, _ in itertools.groupby(ranges)]


@each_widget
@pytest.mark.usefixtures("no_stills")
def test_the_signature_names_every_parameter_with_a_default_that_works(make):
    named, widget = inspect.signature(make).parameters, make()
    defaults = {name: named[name].default for name in parameters(widget)}
    assert "args" not in named and settings(make(**defaults)) == settings(widget)


@each_widget
def test_the_signature_can_be_read_in_a_tooltip(make):
    shown = str(inspect.signature(getattr(make, "func", make)))
    assert len(shown) < 2 * 88


def test_of_rho_and_the_head_dimension_the_last_that_was_set_is_used():
    explorer = explorers.VisibilityExplorer(head_dim=128)
    assert explorer.fixed == "head_dim"
    for name in "rho", "head_dim":
        setattr(explorer, name, getattr(explorer, name))
        assert explorer.fixed == name
    assert explorers.VisibilityExplorer(fixed="rho", head_dim=128).fixed == "rho"


def test_link_works_both_ways():
    explorer, slider = explorers.ContextExplorer(), ipywidgets.FloatSlider(max=2)
    ipywidgets.link((explorer, "tau"), (slider, "value"))
    explorer.set_state({"tau": 0.5})  # as a message from the browser does
    assert slider.value == 0.5
    slider.value = 1.5
    assert explorer.get_state()["tau"] == 1.5


@each_widget
def test_setting_a_parameter_that_is_not_there_warns(make):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        # Those that an old matplotlib draws from pyparsing are UserWarnings too.
        warnings.simplefilter("ignore", DeprecationWarning)
        widget = make()
        widget.layout = {"width": "50%"}
    with pytest.warns(UserWarning, match="no parameter 'tokens'; its") as caught:
        widget.tokens = 1000
    assert caught[0].filename == __file__


@pytest.mark.parametrize("from_browser", [False, True])
def test_linked_explorers_stay_together_and_say_why(from_browser):
    wide, narrow = explorers.AttentionExplorer(), explorers.SilversteinExplorer()
    before, after = explorers.AttentionExplorer(), explorers.AttentionExplorer()
    for other in before, narrow, after:
        ipywidgets.link((wide, "beta"), (other, "beta"))
    with pytest.raises(TraitError, match="beta must be between"):
        wide.set_state({"beta": 2}) if from_browser else setattr(wide, "beta", 2)
    assert [e.beta for e in (wide, before, narrow, after)] == [0.75] * 4
    assert wide.get_state()["_notice"] == (
        "Kept beta = 0.75: in a linked widget, beta must be between 0.2 and 1.5; got 2."
    )
    wide.set_state({"beta": 1.01})
    assert (narrow.beta, wide._notice, narrow._notice) == (1.01, "", "")


def test_an_explorer_says_when_a_slider_has_left_its_grid():
    slider, explorer = ipywidgets.FloatSlider(10), explorers.ContextExplorer()
    ipywidgets.link((slider, "value"), (explorer, "n"))
    with pytest.raises(TraitError):
        slider.value = 12.6
    assert explorer._notice == "Kept n = 10: n must be a whole number; got 12.6."
    slider.value = 10
    assert explorer._notice == ""
