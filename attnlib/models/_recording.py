"""Turn each call of a model's attention into Heads, and check them against it."""

from typing import Any

import numpy as np
import torch

from attnlib._validation import Array, require_memory
from attnlib.attention import looks_boolean, softmax_in_place
from attnlib.heads.head import Head, allowed_scores, as_numpy, held_once
from attnlib.heads.masks import read_mask
from attnlib.models._call import TOLERANCE, Call, layer_numbers, model_size
from attnlib.models._fused import FusedCall
from attnlib.models._places import padding_of
from attnlib.models._run import same

_ROUNDING = 0.03  # of an output that a model computes in bfloat16
_SHORT, _SAMPLED_ROWS = 256, 32  # of more tokens than the first, so many are checked


class Recording:
    """The heads of one run of a model, in `layers` or, for None, in all."""

    def __init__(self, model: Any, layers: set[int] | None) -> None:
        self.model, self.layers = model, layers
        # Of each call: its own number, and its heads or why it can have none.
        self.calls: list[tuple[int | None, list[Head], str | None]] = []
        self.masks: dict[Any, Array] = {}
        self.recent: list[Any] = []  # the last masks that were read, and the results

    def record(self, call: Call) -> Any:
        """Record and check one layer, and return its own result."""
        result, heads, obstacle = call.original(), [], _obstacle(call)
        # Which of the two numbers counts is known only at the end.
        wanted = self.layers is None or self.layers & {call.number, len(self.calls)}
        if wanted and not obstacle:
            self._require_room(call)
            try:
                heads = self._checked_heads(call, result)
            except ValueError as error:
                obstacle = str(error)
        self.calls.append((call.number, heads, obstacle))
        return result

    def heads(self) -> list[Head]:
        """Return the heads that were asked for, with the numbers of their layers."""
        numbers = layer_numbers([number for number, *_ in self.calls])
        calls = dict(zip(numbers, self.calls, strict=True))
        if self.layers and (missing := self.layers.difference(numbers)):
            raise ValueError(
                f"layers has {sorted(missing)}, but those that attend are {numbers}"
            )
        chosen = [i for i in numbers if self.layers is None or i in self.layers]
        for obstacle in filter(None, (calls[i][2] for i in chosen)):
            fit = [i for i in numbers if not calls[i][2]]
            advice = f". Pass layers={fit} for the layers that fit" if fit else ""
            raise ValueError(obstacle + advice)
        for i in chosen:
            heads = calls[i][1]
            size = model_size(self.model, str(heads[0].name), len(heads))
            for head in heads:
                vars(head).update(layer=i, _model_size=size)
        return [head for i in chosen for head in calls[i][1]]

    def _require_room(self, call: Call) -> None:
        """Refuse at the first layer, if all those like it will not fit in memory."""
        alike = sum(type(x) is type(call.module) for x in self.model.modules())
        done = sum(bool(heads) for _, heads, _ in self.calls)
        left = max(1, len(self.layers or range(alike)) - done)
        size = sum(x.numel() for x in (call.q, call.k, call.v))
        what = "Pass layers= to hold fewer heads, or a shorter text: the capture"
        require_memory(what, (left, size), np.float32)

    def _read(self, call: Call) -> Any:
        """Return read_mask of the call. Layers repeat one mask, or alternate two."""
        given, n = (call.mask, padding_of(call)), call.q.shape[2]
        for old, size, result in self.recent:
            if size == n and all(map(same, old, given)):
                return result
        mask, padding = (x if x is None else as_numpy(x[0]) for x in given)
        tokens, causal, masks = read_mask(n, mask, padding)
        # A Head refuses a bias of 0 and 1 as a slip. One less gives the same weights.
        masks = [m - 1 if m is not None and looks_boolean(m) else m for m in masks]
        masks = [m if m is None else held_once(m, self.masks) for m in masks]
        copies = [x if x is None else x.clone() for x in given]  # models change theirs
        self.recent = [(copies, n, (tokens, causal, masks)), *self.recent[:1]]
        return tokens, causal, masks

    def _checked_heads(self, call: Call, result: Any) -> list[Head]:
        if any(x.isnan().any() for x in (call.q, call.k, call.v)):
            raise ValueError(f"the model's own attention gives NaN in {call.name}")
        call.verify()
        tokens, causal, masks = self._read(call)
        q, k, v = (_by_head(as_numpy(x[0]), tokens) for x in (call.q, call.k, call.v))
        heads = [
            Head(
                *(x[index * len(x) // len(q)] for x in (q, k, v)),
                scale=call.scale,
                mask=masks[index * len(masks) // len(q)],
                causal=causal or call.causal,
                softcap=call.softcap,
                index=index,
                name=call.name,
            )
            for index in range(len(q))
        ]
        _check(call, heads, np.flatnonzero(tokens), result)
        return heads


def _obstacle(call: Call) -> str | None:
    """Say why no Head can hold this call, if it is not self-attention on a sequence."""
    if call.obstacle:
        return call.obstacle
    q, k, name = call.q, call.k, call.name
    if len(q) != 1:
        return (
            f"a Head holds one sequence, but {name} got queries of shape "
            f"{tuple(q.shape)}. Either the input is a batch, whose rows must be passed "
            "one at a time, or the layer splits it, as into windows"
        )
    if call.cross:
        return f"a Head cannot hold cross-attention, which {name} has"
    if q.shape[2] != k.shape[2]:
        return (
            f"a Head has a key for each query, but {name} has {k.shape[2]} keys for "
            f"{q.shape[2]} queries, as with cross-attention, a cache or learned keys"
        )
    return None


def _by_head(array: Array, tokens: Array) -> list[Array]:
    """Return read-only copies for these tokens; the heads of a group share theirs."""
    parts: list[Array] = []
    for x in array:
        part = x[tokens]
        part.flags.writeable = False
        parts.append(parts[-1] if parts and np.array_equal(part, parts[-1]) else part)
    return parts


def _matmul(a: Array, b: Array) -> Any:
    """Multiply in torch: once woken, the threads of NumPy would slow the model."""
    left, right = (torch.from_numpy(np.require(x, float, "W")) for x in (a, b))
    return (left @ right).numpy()


def _check(call: Call, heads: list[Head], places: Array, result: Any) -> None:
    """Refuse heads that do not give the weights and the result of the layer."""
    rows = np.arange(n := len(places))
    if n > _SHORT:
        rows = np.union1d(np.random.default_rng(0).choice(n, _SAMPLED_ROWS), [0, n - 1])
    # In float64 the check is as strict for a bfloat16 model as for any other.
    exact = torch.float64 if call.q.device.type != "mps" else torch.float32
    weights = call.rebuilt_scores(places[rows], exact).softmax(-1)
    for head, theirs in zip(heads, as_numpy(weights[0][..., places]), strict=True):
        ours = softmax_in_place(*allowed_scores(head, rows, _matmul))
        call.require("weights", np.abs(ours - theirs), TOLERANCE)
    if isinstance(call, FusedCall):  # by hand, verify has seen the weights themselves
        errors = call.output_errors(result, places[rows], weights)
        call.require("outputs", errors, _ROUNDING)
