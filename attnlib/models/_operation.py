"""One call of a torch function, in the same form however it was spelt."""

import re
from collections.abc import Callable
from string import ascii_letters
from typing import Any, NamedTuple

from attnlib.models._run import is_dense, tensors_in

PRODUCTS = {"matmul", "mm", "bmm", "addmm", "baddbmm", "einsum"}
_ALIASES = {"iadd": "add", "radd": "add", "isub": "sub", "imul": "mul", "rmul": "mul"}
_ALIASES |= dict.fromkeys(["truediv", "itruediv", "idiv", "true_divide"], "div")
_ALIASES |= {"divide": "div", "multiply": "mul"}


class Step(NamedTuple):
    """An operation as a function of the argument at one `place`, to run it again."""

    function: Callable[..., Any]
    place: Any
    others: dict[Any, Any]  # by position or by name
    result: Any = None  # a weak reference to what it gave

    def __call__(self, x: Any) -> Any:
        given = {**self.others, self.place: x}
        args = [given.pop(i) for i in range(len(given)) if i in given]
        result = self.function(*args, **given)
        return x if result is None else result


class Product(NamedTuple):
    """Two operands, and a label for each of their axes and of the result's."""

    operands: list[Any]
    labels: list[list[Any]]
    result: list[Any]

    def own(self, side: int) -> list[Any]:
        """Return the axes of the result that only this operand has."""
        return [x for x in self.result if x not in self.labels[1 - side]]

    def sizes(self, side: int) -> dict[Any, int]:
        return dict(zip(self.labels[side], self.operands[side].shape, strict=True))

    def summed(self) -> list[Any]:
        """Return the axes that are summed over, if both operands have them."""
        a, b = (set(labels) - set(self.result) for labels in self.labels)
        return sorted(a, key=str) if a == b else []


class Operation:
    """Its `name` is the same for torch.add(x, y), x.add_(y) and x += y."""

    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "__get__":  # a property, such as x.mT
            name = getattr(function.__self__, "__name__", "")
        name = re.sub(r"^(linalg|special)_|\..*", "", name).strip("_")
        self.name: str = _ALIASES.get(name, name).removesuffix("_as")
        self.operands = list(tensors_in((args, kwargs)))
        # Some arguments lend only their shape or their type.
        if name == "to" or name.endswith("_as"):
            del self.operands[1:]
        elif name.startswith("new_") or name.endswith("_like"):
            self.operands.clear()
        elif name == "einsum":
            self.args = (args[0], *self.operands)
            self.name = name if len(self.operands) > 1 else "permute"

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def arguments(self) -> dict[Any, Any]:
        return {**dict(enumerate(self.args)), **self.kwargs}

    def step(self, x: Any, result: Any = None) -> Step:
        given = self.arguments()
        place = next((place for place, y in given.items() if y is x), None)
        given.pop(place, None)
        return Step(self.function, place, given, result)

    def product(self) -> Product | None:
        """Label the axes as einsum does, if two arrays are multiplied."""
        written = self.name == "einsum"
        operands = self.operands if written else self.operands[-2:]
        dense = [x.ndim > 1 and is_dense(x) for x in operands]
        if self.name not in PRODUCTS or dense != [True, True]:
            return None
        equation = self.args[0] if written else "...ij,...jk->...ik"
        if "->" not in equation:
            once = (x for x in sorted(ascii_letters) if equation.count(x) == 1)
            equation += "->..." + "".join(once)
        *terms, result = re.split(",|->", equation.replace(" ", ""))
        unnamed = [operands[i].ndim - len(terms[i].replace(".", "")) for i in (0, 1)]
        labels = list(map(_labels, terms, unnamed))
        if any(len(set(x)) < len(x) for x in labels):  # a diagonal
            return None
        return Product(operands, labels, _labels(result, max(unnamed)))


def _labels(term: str, n_unnamed: int) -> list[Any]:
    before, dots, after = term.partition("...")
    return [*before, *range(-n_unnamed if dots else 0, 0), *after]


def arranged(x: Any, labels: list[Any], wanted: list[Any]) -> Any:
    """Put the axes of x in the wanted order, with one of size 1 for any it lacks."""
    labels = labels + [label for label in wanted if label not in labels]
    x = x[(..., *[None] * (len(labels) - x.ndim))]
    return x.permute([labels.index(label) for label in wanted])
