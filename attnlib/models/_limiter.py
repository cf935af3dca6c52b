"""Give a call of attention the weights that a rule draws, in place of its own."""

from typing import Any

import numpy as np
import torch

from attnlib._validation import Array
from attnlib.heads.head import as_numpy
from attnlib.heads.masks import allowed_by, sighted
from attnlib.heads.selection import Selection, token_positions
from attnlib.models._budgets import Budgets
from attnlib.models._call import Call
from attnlib.models._checkpoints import guard_gradients
from attnlib.models._places import LONGEST, Places, kept_keys


class Limiter:
    """The state of one with block."""

    def __init__(self, budgets: Budgets, random: np.random.Generator) -> None:
        self.budgets, self.random, self.method = budgets, random, budgets.method
        self.keeps = token_positions("keep", budgets.keep, LONGEST).any()
        self.places, self.active = Places(), True

    def attend(self, call: Call) -> Any:
        """Return the result of the call, when its queries read only their budget."""
        if (n := self.budgets.of(call)) is None:
            return call.original()
        placed, real, kept = True, None, np.zeros(1, bool)
        if self.keeps or self.method == "window":
            placed, real = self.places.read(call)
        if n.min() >= call.k.shape[2]:
            return call.original()
        if self.method == "window" and not placed:
            raise ValueError(
                f'method="window" cannot place the queries of {call.name} among its '
                "keys, as in cross-attention or a cache filled before the block. Use "
                "another method, or leave this layer out of a mapping n_keys"
            )
        if self.keeps:
            if real is None:
                raise ValueError(
                    f"keep cannot find its tokens in {call.name}, whose keys may be a "
                    "sliding cache: pass the whole sequence, as with use_cache=False"
                )
            kept = kept_keys(call, real, self.budgets.keep)
        with torch.no_grad():
            call.verify()
        guard_gradients(call, lambda: self.active and self.method in ("top", "window"))
        return call.with_weights(self._weights(call, x, kept, n) for x in call.blocks())

    def _weights(self, call: Call, rows: slice, kept: Array, n: Array) -> Any:
        """Return the weights of these queries, with the gradient of a softmax."""
        with torch.autocast(call.q.device.type, enabled=False):
            scores = call.scores(rows)
        given, device = as_numpy(call.mask_of(rows)), scores.device
        allowed = allowed_by(np.maximum(given, np.finfo(np.float32).min))
        real = sighted(given)
        finite = scores.where(torch.as_tensor(allowed & real, device=device), 0)
        if not finite.isfinite().all():
            raise ValueError(f"the model's own attention gives NaN in {call.name}")
        n_queries, n_keys = call.q.shape[2], call.k.shape[2]
        positions = np.arange(n_keys - n_queries, n_keys)[rows]
        selection = Selection(as_numpy(finite.float()), allowed, kept, positions)
        drawn = torch.as_tensor(selection.draw(self.method, n, self.random))
        weights = (drawn.to(finite).log() + (finite - finite.detach())).softmax(-1)
        if real.all():
            return weights
        # A query of padding sees nothing, and stays as it was: 0, if its mask is -inf.
        own = scores.detach().softmax(-1).nan_to_num(0)
        return weights.where(torch.as_tensor(real, device=device), own)
