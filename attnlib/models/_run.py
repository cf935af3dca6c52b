"""One forward pass: the modules that are running, and what each tensor came from."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.utils.weak import WeakTensorKeyDictionary

# The origin of a tensor is a set of bits: these, and one for each input and layer.
_PARAMETERS, _FOREIGN, _UNKNOWN = 1, 2, 4  # foreign: the parameters of another model


def tensors_in(value: Any) -> Iterator[Any]:
    """Yield the tensors in nested arguments or outputs."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(part)


@dataclass
class Frame:
    """A module that is running, and its arguments."""

    module: Any
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    checkpointed: bool

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """By name, with None for those that were left out."""
        names = inspect.signature(self.module.forward).parameters
        given = dict(zip(names, self.args, strict=False))
        return dict.fromkeys(names) | given | self.kwargs

    @property
    def token_shape(self) -> tuple[int, ...]:
        """The shape of the first input without its features, if it is a sequence."""
        for x in tensors_in((self.args, self.kwargs)):
            shape = x.shape[:-1] if x.is_floating_point() else x.shape
            return tuple(shape) if len(shape) in (1, 2) else ()
        return ()


class Run:
    """What happens between the call of an outermost module and its return."""

    def __init__(self, inputs: Any, own: Any = None) -> None:
        """Given the model's `own` parameters, all others count as foreign."""
        self.stack: list[Frame] = []
        self.attended: dict[tuple[Any, int], int | None] = {}  # Call.place: Call.number
        self.on_return: list[Callable[[Any], None]] = []
        self.read: set[int] = set()  # the ids of the tensors that were operands
        self.traces = WeakTensorKeyDictionary()  # of attention by hand
        self._origins = WeakTensorKeyDictionary({x: _PARAMETERS for x in own or ()})
        self._other_parameters = _PARAMETERS if own is None else _FOREIGN
        self._next_bit, self._self_keys = 2 * _UNKNOWN, set[int]()
        given = list(tensors_in(inputs))
        for i, x in enumerate(given):
            twin = next((y for y in given[:i] if same(x, y)), None)
            self._origins[x] = self._new_bit() if twin is None else self._origins[twin]
        self._inputs = self._next_bit - 2 * _UNKNOWN

    def given(self, name: str) -> list[Any]:
        """Return this argument of each running module that has it, outermost first."""
        return [x.arguments[name] for x in self.stack if name in x.arguments]

    def derive(self, result: Any, operands: list[Any], name: str) -> None:
        """Note that the function of this name gave the result from these operands."""
        origin = 0 if operands or name == "arange" else _UNKNOWN
        for x in operands:
            origin |= self._origin(x)
        for x in tensors_in(result):
            self._origins[x] = origin
            if operands and x is operands[0] and x._base is not None:  # as in a cache
                self._origins[x._base] = origin | self._origin(x._base)

    def note_attention(self, result: Any, operands: list[Any]) -> None:
        """Mark the result of a layer as having passed it."""
        self.derive(result, operands, "attention")
        for x in tensors_in(result):
            self._origins[x] |= self._new_bit()

    def note_own(self, result: Any) -> None:
        """Mark the result of a part of the model, which ran on its own."""
        self._origins.update((x, _PARAMETERS | _UNKNOWN) for x in tensors_in(result))

    def are_own(self, operands: list[Any]) -> bool:
        """Say if they come from the model's parameters, and from no other's."""
        origins = {self._origin(x) & (_PARAMETERS | _FOREIGN) for x in operands}
        return origins - {0} == {_PARAMETERS}

    def are_learned(self, some: list[Any], others: list[Any]) -> bool:
        """Say if `some` come from parameters alone, unlike `others`, as in a router."""
        first, second = ({self._origin(x) for x in y} for y in (some, others))
        return first == {_PARAMETERS} != second

    def is_cross(self, q: Any, k: Any, projected: bool = False) -> bool:
        """Say whether these queries and keys belong to different sequences.

        Those of one sequence share an input and have passed the same layers, unless
        the keys are borrowed from an earlier layer of self-attention.
        """
        ours, theirs = self._origin(q), self._origin(k)
        layers = ~(self._inputs | _PARAMETERS | _UNKNOWN)
        apart = (ours | theirs) & self._inputs and not ours & theirs & self._inputs
        projected |= bool((ours | theirs) & _PARAMETERS)  # or the caller made q and k
        if (ours ^ theirs) & layers or (apart and projected):
            return theirs not in self._self_keys
        self._self_keys.add(theirs)
        return False

    def _origin(self, x: Any) -> int:
        learned = isinstance(x, torch.nn.Parameter)
        default = self._other_parameters if learned else _UNKNOWN
        return int(self._origins.get(x, default))

    def _new_bit(self) -> int:
        self._next_bit *= 2
        return self._next_bit // 2


def is_dense(x: Any) -> bool:
    """Say whether x is a tensor, and neither sparse nor nested."""
    return bool(torch.is_tensor(x) and x.layout == torch.strided and not x.is_nested)


def same(x: Any, y: Any) -> bool:
    """Say whether two tensors, of which either may be None, are equal."""
    if x is y or not (is_dense(x) and is_dense(y)):
        return x is y
    return bool((x.dtype, x.device) == (y.dtype, y.device) and x.equal(y))
