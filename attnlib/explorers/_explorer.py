"""The base class of the explorers."""

import html
import inspect
import json
from typing import Any, ClassVar

import anywidget
from traitlets import Dict, Unicode, default

from attnlib.explorers._bundle import bundle, read
from attnlib.explorers._parameters import Parameter, as_call, parameters, settings
from attnlib.explorers._picture import picture
from attnlib.explorers._settable import Settable


class Explorer(Settable, anywidget.AnyWidget):
    """A widget that ``static/<_kind>.js`` draws, with or without a kernel.

    A subclass declares its parameters, from which the controls follow, and draws in
    `_draw` the picture for readers without JavaScript.
    """

    _kind: ClassVar[str]
    __signature__: ClassVar[inspect.Signature]

    _esm = Unicode().tag(sync=True)
    _css = Unicode(read("explorer.css")).tag(sync=True)
    _spec = Dict().tag(sync=True)

    def __init_subclass__(cls) -> None:
        """Show the parameters to `help`, to completion and to the reference."""
        super().__init_subclass__()
        _, *own, others = inspect.signature(cls.__init__).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        declared = [
            inspect.Parameter(name, kind, default=trait.default_value)
            for name, trait in vars(cls).items()
            if isinstance(trait, Parameter) and name not in {p.name for p in own}
        ]
        # The docstring gives the types, in words.
        bare = [p.replace(annotation=p.empty) for p in [*own, *declared, others]]
        cls.__signature__ = inspect.Signature(bare)

    def __init__(self, **traits: Any) -> None:
        # Traitlets would only warn about a misspelt keyword, and then ignore it.
        for name in traits:
            if not self.has_trait(name):
                raise TypeError(self._lacks(name))
        super().__init__(**traits)

    def __repr__(self) -> str:
        return as_call(type(self).__name__, self, *["..."] * bool(self._spec["data"]))

    @default("_esm")
    def _default_esm(self) -> str:
        return bundle(f"{self._kind}.js")

    @default("_spec")
    def _default_spec(self) -> dict[str, Any]:
        traits = parameters(self).items()
        return {
            "kind": self._kind,
            "hint": self._hint,
            "controls": [{"name": k, **v.control_of(self)} for k, v in traits],
            "data": self._data(),
        }

    def _data(self) -> dict[str, Any]:
        """Return what the JavaScript needs besides the parameters."""
        return {}

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """Add HTML that needs no kernel, and a still. Jupyter prefers the widget."""
        data, _ = super()._repr_mimebundle_(**kwargs) or ({}, {})
        still = picture(self._draw, f"{self._alt} Drawn for {self!r}.")
        state = html.escape(json.dumps({"_spec": self._spec, **settings(self)}))
        data["text/html"] = (
            f"<style>{self._css}</style>"
            f'<div class="attn-static" data-kind="{self._kind}" data-state="{state}">'
            f"{still.html()}</div>"
            f'<script type="module">{self._esm}\n'
            f'mountWithoutKernel(widget, "{self._kind}");</script>'
        )
        return still.beside(data)
