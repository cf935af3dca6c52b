"""Where the keys of a call stand in their sequences: padding, packing and caches."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from attnlib._validation import Array
from attnlib.heads.head import as_numpy
from attnlib.heads.masks import (
    allowed_by,
    real_tokens,
    seen_keys,
    sequence_starts,
    sighted,
)
from attnlib.heads.selection import token_positions
from attnlib.models._call import Call, additive

LONGEST = 2**24  # tokens


def padding_of(call: Call) -> Any:
    """Return, if it is known, a mask that hides from all queries only padding.

    Sparse attention and a window on a cache also hide real tokens from all queries.
    """
    if call.padding is not None or call.mask is None or call.cross:
        return call.padding
    masks = call.run.given("attention_mask")
    for given in reversed(masks):
        if torch.is_tensor(given) and given.shape == (len(call.q), call.k.shape[2]):
            padding = additive(given != 0)[:, None, None]
            if given.all():
                return padding
            # The model may read it otherwise: then a real token sees this "padding".
            mask, hidden = as_numpy(call.mask), as_numpy(padding < 0)
            real = ~hidden.swapaxes(2, 3) if mask.shape[2] == mask.shape[3] else True
            if not (allowed_by(mask) & sighted(mask) & real & hidden).any():
                return padding
    # A decoder of Hugging Face has no padding unless it is told of some.
    if masks and masks[0] is None and getattr(call.module, "is_causal", False):
        return call.k.new_zeros(1, 1, 1, 1)
    return None


class Places:
    """Follows the keys of each layer from one run to the next."""

    def __init__(self) -> None:
        self.history: dict[Any, tuple[Any, Array]] = {}  # keys, and which are real

    def read(self, call: Call) -> tuple[bool, Array | None]:
        """Say if the queries are the latest keys, and which keys are not padding.

        The second is None if keys may have been forgotten, or cannot be told from it.
        """
        (batch, _, n, _), n_keys = call.q.shape, call.k.shape[2]
        masks = as_numpy(call.mask_of(slice(-1 if call.causal else 0, None)))
        padding = as_numpy(padding_of(call))
        rows = ((_row(masks, i), _row(padding, i)) for i in range(batch))
        real = np.array([real_tokens(*row, n_keys) for row in rows])
        if call.cross or n > n_keys:
            return False, real
        # A cache of fixed size ends in keys that nobody sees.
        used = max(n, 1 + np.flatnonzero(seen_keys(masks)).max(initial=0))
        real[:, used:], old = False, used - n
        keys = call.k[:, 0, :used].detach().clone()
        earlier, was_real = self.history.get(call.place, ((), real))
        self.history[call.place] = keys, real
        length = _cache_length(call)
        if length > n_keys and not n == n_keys > 1:
            return True, None
        if not old:
            return True, real
        # Further keys are a cache if they are those of the last run; beams move.
        found = [[i for i, y in enumerate(earlier) if x[:old].equal(y)] for x in keys]
        if all(found):
            if padding is None:
                real[:, :old] = was_real[[same[0] for same in found], :old]
            return True, real
        known = length > n and (padding is not None or real[:, :old].all())
        return call.latest or length > n, real if known else None


def _cache_length(call: Call) -> int:
    """Return how many tokens a cache of Hugging Face has seen, if there is one."""
    arguments = (x for frame in call.run.stack for x in frame.arguments.values())
    caches = [x for x in arguments if hasattr(x, "get_seq_length")]
    return max((int(x.get_seq_length()) for x in caches), default=0)


def _row(array: Any, i: int) -> Any:
    return None if array is None else array[i % len(array)]


def kept_keys(call: Call, real: Array, keep: ArrayLike | slice) -> Array:
    """Return which keys are always read, as (batch, 1, 1, keys)."""
    kept, n = np.zeros_like(real), real.shape[1]
    for i, row in enumerate(kept):
        for part in np.split(np.arange(n), _sequence_starts(call, i, real[i])):
            places = part[real[i, part]]
            row[places] = token_positions("keep", keep, len(places), LONGEST)
    return kept[:, None, None]


def _sequence_starts(call: Call, i: int, real: Array) -> list[int]:
    """Return where further sequences start that are packed into row i of the batch."""
    mask, n = as_numpy(_row(call.mask, i)), len(real)
    if mask is None or mask.shape[1:] != (n, n) or call.cross or not real.any():
        return []
    if not len(blocks := sequence_starts(mask, real)):
        return []
    ids = [x for x in call.run.given("position_ids") if torch.is_tensor(x)]
    if ids and ids[-1].shape[1:] == (n,):
        own = as_numpy(_row(ids[-1], i))
        starts = [j for j in blocks if own[j] <= own[real.argmax()]]
        given = call.run.stack[0].arguments.get("attention_mask")
        # Blocks of the model's own making are chunks of one sequence.
        if len(starts) == len(blocks) or getattr(given, "ndim", 0) < 3:
            return starts
    raise ValueError(
        f"keep cannot tell whether the blocks in the mask of {call.name} are separate "
        "sequences. Pass them as a batch, or let position_ids restart with each"
    )
