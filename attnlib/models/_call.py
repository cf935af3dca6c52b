"""One call of attention, in the same form however the model wrote it."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch

from attnlib.heads.masks import MASKED_BELOW
from attnlib.models._run import Run

TOLERANCE = 1e-4  # on a weight
_BLOCK_ENTRIES = 2**22  # scores held at a time
_GAP = 40  # a mask that drops by so much in one step means to hide a key


class Call:
    """Attention on q, k and v, each shaped (batch, heads, tokens, features).

    Keys and values may have fewer heads. A call with an `obstacle` has no arrays.
    """

    q: Any
    k: Any
    v: Any
    scale: float
    softcap: float | None = None
    mask: Any = None  # added to the scores; its four axes broadcast
    causal = False  # in place of a mask
    cross = False
    latest = False  # are the queries known to be the latest of the keys?
    padding: Any = None  # if known, a mask that hides from all queries only padding

    def __init__(
        self, run: Run, original: Callable[[], Any], obstacle: str | None = None
    ) -> None:
        self.run, self.original = run, original
        self.module, self.name = run.stack[-1].module, run.stack[-1].name
        self.obstacle = obstacle and f"{self.name} {obstacle}"
        # The layers of Hugging Face number themselves, those without attention too.
        number = getattr(self.module, "layer_idx", None)
        known = hasattr(self.module, "config") and isinstance(number, int)
        self.number = number if known else None
        # A module may attend several times in a run.
        self.place = self.module, sum(x is self.module for x, _ in run.attended)

    def with_weights(self, blocks: Iterable[Any]) -> Any:
        """Return what `original` would give with these weights, in blocks of rows."""
        raise NotImplementedError

    def verify(self) -> None:
        """Refuse if q, k, the scale, the cap and the mask do not give the weights."""

    def require(self, what: str, errors: Any, tolerance: float) -> None:
        """Refuse the call if any of these errors is too large."""
        if math.isnan(error := errors.max().item()):
            raise ValueError(f"the model's own attention gives NaN in {self.name}")
        if error > tolerance:
            raise ValueError(
                f"{self.name} disagrees with its heads: its {what} are off by "
                f"{error:.2g}. It does more than a scale, a cap, a mask and a softmax"
            )

    def scores(self, rows: Any) -> Any:
        """Return the model's scores for these queries, with their gradients."""
        return self.rebuilt_scores(rows, self.precision)

    @property
    def precision(self) -> Any:
        return torch.promote_types(self.q.dtype, torch.float32)

    def rebuilt_scores(self, rows: Any, dtype: Any) -> Any:
        """Return the scores that a Head would give these queries."""
        k = self.for_each_head(self.k.to(dtype))
        scores = self.q[:, :, rows].to(dtype) @ k.mT * self.scale
        if self.softcap:
            scores = self.softcap * (scores / self.softcap).tanh()
        return scores + self.mask_of(rows).to(dtype)

    def mask_of(self, rows: Any) -> Any:
        """Return the mask of these queries, with causality written into it."""
        n, n_keys = self.q.shape[2], self.k.shape[2]
        mask = self.q.new_zeros(1, 1, 1, n_keys) if self.mask is None else self.mask
        mask = mask[:, :, rows] if mask.shape[2] > 1 else mask
        if self.causal:
            i, j = (torch.arange(size, device=mask.device) for size in (n, n_keys))
            mask = torch.where(i[rows, None] < j, -torch.inf, mask)
        return mask

    def for_each_head(self, x: Any) -> Any:
        """Repeat the keys or values that a group of heads shares."""
        return x.repeat_interleave(self.q.shape[1] // x.shape[1], dim=1)

    def blocks(self) -> list[slice]:
        """Split the queries so that no block has many scores."""
        batch, heads, n = self.q.shape[:3]
        step = max(1, _BLOCK_ENTRIES // (batch * heads * self.k.shape[2]))
        return [slice(start, start + step) for start in range(0, n, step)]

    def batch_size(self, axes: Any, n_queries: int) -> int:
        """Say how many sequences the leading axes count; the rest are heads."""
        if len(axes) != 1:
            return int(axes[0]) if axes else 1
        sizes = [int(axes[0])]  # the inputs of the modules tell how to split one axis
        for shape in (frame.token_shape for frame in self.run.stack):
            if n_queries in shape and not axes[0] * n_queries % math.prod(shape):
                sizes.append(math.prod(shape) // n_queries)
        return min(sizes)

    def set_mask(self, mask: Any) -> None:
        """Take the model's mask, boolean or additive, once the rest is known."""
        for axis in (0, 1):  # hold once what all sequences, or all heads, share
            first = mask.narrow(axis, 0, 1)
            if not mask.stride(axis) or (
                not mask.requires_grad and mask.equal(first.expand_as(mask))
            ):
                mask = first
        self.mask = additive(mask).expand(-1, -1, -1, self.k.shape[2])
        self.mask, self.causal = self.mask_of(slice(None)), False
        if mask.is_floating_point():
            self._hide_beyond_gap()

    def _hide_beyond_gap(self) -> None:
        """Write -inf for a finite mask such as -100. A bias has smaller steps."""
        depth = self.mask.detach().amax(-1, keepdim=True) - self.mask.detach()
        if not ((depth >= _GAP) & (depth < -MASKED_BELOW)).any():
            return
        levels = depth[depth < -MASKED_BELOW].float().round().long().bincount()
        levels = levels.nonzero()[:, 0]
        edges = levels[:-1][levels.diff() >= _GAP]
        if len(edges):
            far = (depth > edges[0] + 1).expand(-1, -1, self.q.shape[2], -1)
            weights = (self.scores(x).softmax(-1) * far[:, :, x] for x in self.blocks())
            if not any((x > 1e-9).any() for x in weights):  # no score makes up for it
                self.mask = self.mask.masked_fill(far, -torch.inf)


def additive(mask: Any) -> Any:
    """Return a mask as floats to add; a boolean one is true where a key is allowed."""
    return mask if mask.is_floating_point() else torch.where(mask != 0, 0.0, -torch.inf)


def model_size(model: Any, name: str, n_heads: int) -> str:
    """Describe the stack of layers with this module in it, whatever wraps the stack."""
    names = [re.sub(r"\d+", "#", path) for path, _ in model.named_modules()]
    depth = max(1, names.count(re.sub(r"\d+", "#", name)))
    return f"{depth} layers of {n_heads} heads"


def layer_numbers(own: list[Any]) -> list[int]:
    """Number the calls of a run as the model does, or in order if that is unclear."""
    return list(range(len(own))) if None in own or len(set(own)) < len(own) else own
