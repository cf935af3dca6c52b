"""Attention that is written out, at the product of its weights with values."""

from collections.abc import Iterable
from typing import Any

import torch

from attnlib.heads.head import as_numpy
from attnlib.heads.masks import sighted
from attnlib.models._call import TOLERANCE, Call
from attnlib.models._operation import Operation, Product, arranged
from attnlib.models._run import Run
from attnlib.models._traces import PROJECTIONS


def applied_weights(run: Run, operation: Operation) -> Any:
    """Return the weights that this operation applies to values, if it does."""
    name, operands = operation.name, operation.operands
    x = next((x for x in operands if x in run.traces and run.traces[x].weights), None)
    values = [y for y in operands if y is not x]
    if x is None or not values or run.are_learned(values, [x]):
        return None
    # All queries share the values, whereas experts give each token its own.
    doubtful = run.traces[x].doubtful
    if name == "mul":
        size = torch.broadcast_shapes(x.shape, values[0].shape).numel()
        shared = size > x.numel() and not (doubtful and size == values[0].numel())
    elif doubtful and (product := operation.product()):
        side = int(operands[-1] is x)
        shared = any(product.sizes(side)[label] > 1 for label in product.own(side))
    else:
        shared = name in PROJECTIONS
    return x if shared else None


def hand_call(run: Run, operation: Operation, weights: Any) -> Call:
    """Return the call of attention that ends as the operation applies these weights."""
    trace, product = run.traces[weights], operation.product()
    side = int(operation.operands[-1] is weights)
    lost = trace.lost or f"its weights meet the values in an unusual {operation.name}"
    if product and not trace.lost and _applies(product, side, trace.order):
        if trace.source:
            return HandCall(run, operation, product, side)
        lost = "it applies its weights twice"
    return Call(run, operation, f"attends in a way that attnlib cannot follow: {lost}")


def _applies(product: Product, side: int, order: tuple[int, ...]) -> bool:
    """Say whether the product sums over the keys, and gives each query one vector."""
    query, key = (product.labels[side][i] for i in order[-2:])
    ours, theirs = product.sizes(side), product.sizes(1 - side)
    fits = all(n <= ours.get(label, n) for label, n in theirs.items())
    plain = product.summed() == [key] and query in product.own(side)
    return fits and plain and len(product.own(1 - side)) == 1


class HandCall(Call):
    """A product of traced weights, the operand on this `side`, with values."""

    def __init__(
        self, run: Run, operation: Operation, product: Product, side: int
    ) -> None:
        super().__init__(run, operation)
        weights, values = product.operands[side], product.operands[1 - side]
        after = run.traces[weights]
        self.steps = (*after.steps, operation.step(weights))
        scores, before, self.dtype = after.source
        after.source.clear()
        (given_q, q), (given_k, k) = before.operands
        self.cross = run.is_cross(given_q, given_k)
        self.softcap = None if before.cap is None else float(before.cap)
        scores, weights = scores.permute(before.order), weights.permute(after.order)
        self.shape, self.order, n = scores.shape, before.order, scores.shape[-2]
        batch = self.batch_size(before.heads, n)

        def folded(x: Any) -> Any:
            return x.reshape(batch, -1, *x.shape[-2:])

        *heads, _, key = (product.labels[side][i] for i in after.order)
        (feature,) = product.own(1 - side)
        v = arranged(values, product.labels[1 - side], [*heads, key, feature])
        v = v.expand(*weights.shape[:-2], -1, -1)
        self.q, self.k, self.v = map(folded, (q, k, v))
        self.actual, self.applied = folded(scores), folded(weights)
        if getattr(before.scale, "ndim", 0):
            self.q, self.scale = self.q * folded(before.scale).float(), 1.0
        else:
            self.scale = float(before.scale)
        mask = k.new_zeros(before.shape)  # it is what the steps make of no product
        for step in before.steps:
            mask = step(mask)
        self.set_mask(folded(mask.permute(before.order)))

    def scores(self, rows: Any) -> Any:
        return self.actual[:, :, rows].to(self.precision)

    def with_weights(self, blocks: Iterable[Any]) -> Any:
        x = torch.cat(list(blocks), 2).reshape(self.shape).to(self.dtype)
        x = x.movedim(tuple(range(x.ndim)), self.order).contiguous()
        for step in self.steps:
            x = step(x)
            if step.result and (held := step.result()) is not None:
                held.copy_(x)  # the model may return its weights
        return x

    def verify(self) -> None:
        eps = max(torch.finfo(x.dtype).eps for x in (self.k, self.actual))
        eps = max(eps, 1e-7 if self.k.is_cpu else 1e-3)  # a GPU may multiply in TF32
        q, k = (x.float().norm(dim=-1, keepdim=True) for x in (self.q, self.k))
        bound = abs(self.scale) * q * k.amax(2, keepdim=True)
        rounding = TOLERANCE + 2 * torch.finfo(self.applied.dtype).eps
        for rows in self.blocks():
            real = sighted(as_numpy(self.mask_of(rows)))
            real = torch.as_tensor(real, device=q.device)
            scores = self.rebuilt_scores(rows, self.precision)
            ours, theirs = scores.softmax(-1), self.scores(rows).softmax(-1)
            # The rounding of the scores changes each weight by a factor.
            size = bound[:, :, rows] + scores.amax(-1, keepdim=True).abs()
            factor = (8 * eps * size).exp()
            excess = ours.maximum(theirs) / factor - ours.minimum(theirs)
            self.require("weights", excess.where(real, 0), TOLERANCE)
            if not self.module.training:  # dropout changes them after the softmax
                errors = (self.applied[:, :, rows] - theirs).abs()
                self.require("weights", errors.where(real, 0), rounding)
