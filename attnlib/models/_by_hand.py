"""Attention that is written out, at the product of its weights with values."""

from collections.abc import Iterable
from typing import Any

import torch

from attnlib.heads.head import as_numpy
from attnlib.heads.masks import allowed_by, sighted
from attnlib.models._call import Call
from attnlib.models._operation import Operation, Product, arranged
from attnlib.models._run import Run
from attnlib.models._traces import PROJECTIONS


def completed_call(run: Run, operation: Operation) -> Call | None:
    """Return the call of attention that this operation completes, if any."""
    name, operands = operation.name, operation.operands
    x = next((x for x in operands if x in run.traces and run.traces[x].weights), None)
    values = [y for y in operands if y is not x]
    if x is None or not values or run.are_learned(values, [x]):
        return None
    trace, product = run.traces[x], operation.product()
    side = int(operands[-1] is x)
    # All queries share the values, whereas experts give each token its own.
    if name == "mul":
        size = torch.broadcast_shapes(x.shape, values[0].shape).numel()
        if size == x.numel() or (trace.doubtful and size == values[0].numel()):
            return None
    elif name not in PROJECTIONS:
        return None
    elif trace.doubtful and product:
        sizes = dict(zip(product.labels[side], x.shape, strict=True))
        if all(sizes[label] == 1 for label in product.own(side)):
            return None
    lost = trace.lost or f"its weights meet the values in an unusual {name}"
    if product and not trace.lost and _applies(product, side, trace.order):
        if trace.source:
            return HandCall(run, operation, product, side)
        lost = "it applies its weights twice"
    return Call(run, operation, f"attends in a way that attnlib cannot follow: {lost}")


def _applies(product: Product, side: int, order: tuple[int, ...]) -> bool:
    """Say whether the product sums over the keys, and gives each query one vector."""
    query, key = (product.labels[side][i] for i in order[-2:])
    sizes = dict(zip(product.labels[side], product.operands[side].shape, strict=True))
    axes = zip(product.labels[1 - side], product.operands[1 - side].shape, strict=True)
    fits = all(n <= sizes.get(label, n) for label, n in axes)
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
        self.cross, self.softcap = run.is_cross(given_q, given_k), before.cap
        scores, weights = scores.permute(before.order), weights.permute(after.order)
        self.shape, self.order, n = scores.shape, before.order, scores.shape[-2]
        batch = self.batch_size(before.heads, n)

        def folded(x: Any) -> Any:
            return x.reshape(batch, -1, *x.shape[-2:])

        *heads, query, key = (product.labels[side][i] for i in after.order)
        (feature,) = product.own(1 - side)
        v = arranged(values, product.labels[1 - side], [*heads, key, feature])
        v = v.expand(*weights.shape[:-2], -1, -1)
        self.q, self.k, self.v = map(folded, (q, k, v))
        self.actual, self.applied = folded(scores), folded(weights)
        self.labels, self.scale = (
            (product.result, [*heads, query, feature]),
            before.scale,
        )
        if torch.is_tensor(before.scale):
            self.q, self.scale = self.q * folded(before.scale).float(), 1.0
        mask = k.new_zeros(before.shape)  # it is what the steps make of no product
        for step in before.steps:
            mask = step(mask)
        self.set_mask(folded(mask.permute(before.order)))

    def scores(self, rows: Any) -> Any:
        return self.actual[:, :, rows].to(self.precision)

    def outputs(self, result: Any) -> Any:
        return arranged(result, *self.labels).reshape(*self.q.shape[:3], -1)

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
        q, k = (x.detach().float().norm(dim=-1, keepdim=True) for x in (self.q, self.k))
        bound = abs(self.scale) * q * k.amax(2, keepdim=True)
        for rows in self.blocks():
            actual, mask = self.scores(rows).detach(), self.mask_of(rows).detach()
            allowed, real = (
                torch.as_tensor(read(as_numpy(mask)), device=mask.device)
                for read in (allowed_by, sighted)
            )
            with torch.no_grad():
                error = self.rebuilt_scores(rows, actual.dtype) - actual
            top, heaviest = actual.max(-1, keepdim=True)
            error -= error.gather(-1, heaviest)  # a softmax ignores what a row shares
            rounding = 1e-4 + 8 * eps * (bound[:, :, rows] + mask.abs() + top.abs())
            wrong = torch.where(allowed, error.abs() > rounding, actual > top - 20)
            if (wrong & real).any():
                raise ValueError(
                    f"the scores of {self.name} are more than a product of queries "
                    "and keys, a scale, a cap and a mask"
                )
