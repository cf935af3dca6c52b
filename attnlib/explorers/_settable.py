"""What explorers and workbenches share, above all how they refuse a setting."""

import warnings
from typing import Any, ClassVar

from matplotlib.figure import Figure
from traitlets import HasTraits, TraitError, Unicode

from attnlib.explorers._parameters import parameters


class Settable(HasTraits):
    """A widget that ignores no setting in silence.

    An error raised on behalf of a linked widget ends in Jupyter's log, which no one
    reads. So the widget also displays it, as `_notice`.
    """

    _hint: ClassVar[str]  # one sentence on what to try
    _alt: ClassVar[str]  # what the picture shows
    _notice = Unicode().tag(sync=True)

    def _draw(self, figure: Figure) -> None:
        raise NotImplementedError

    def _lacks(self, name: str) -> str:
        return (
            f"{type(self).__name__} has no parameter {name!r}; "
            f"its parameters are {', '.join(parameters(self))}"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            warnings.warn(self._lacks(name), stacklevel=2)
        try:
            super().__setattr__(name, value)
        except TraitError as error:
            self._refuse(name, error)
            raise
        if name in parameters(self):  # also when a link returns to the kept value
            self._accept(name)

    def notify_change(self, change: Any) -> None:
        try:
            super().notify_change(change)
        except TraitError as error:
            # A linked widget refused. Stepping back keeps all of them in agreement.
            self.set_trait(change.name, change.old)
            refusal = TraitError(f"in a linked widget, {error}")
            self._refuse(change.name, refusal)
            raise refusal from None
        if change.name in parameters(self):
            self._notice = ""

    def _accept(self, name: str) -> None:
        self._notice = ""

    def _refuse(self, name: str, error: TraitError) -> None:
        self._notice = f"Kept {name} = {getattr(self, name)!r}: {error}."
