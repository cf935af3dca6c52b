"""Follow attention that is written out: a product, some steps, a softmax, more steps.

Each tensor on that path carries a Trace. Only a last product, with values, shows that
the softmax was attention, so nothing is recorded or changed before it.
"""

import weakref
from dataclasses import dataclass, replace
from typing import Any

import torch

from attnlib.models._operation import PRODUCTS, Operation, Step, arranged
from attnlib.models._run import Run, is_dense

_PERMUTES = {"transpose", "permute", "movedim", "swapaxes", "t", "T", "mT"}
_ON_WEIGHTS = _PERMUTES | {"view", "reshape", "flatten", "unflatten", "squeeze"}
_ON_WEIGHTS |= {"unsqueeze", "to", "type", "float", "double", "half", "bfloat16"}
_ON_WEIGHTS |= {"contiguous", "clone", "detach", "dropout", "mul", "div", "where"}
_ON_WEIGHTS |= {"masked_fill", "setitem", "nan_to_num", "getitem", "expand"}
_ON_SCORES = _ON_WEIGHTS | {"add", "sub", "tanh", "max", "maximum", "clamp", "clip"}
_ON_SCORES |= {"clamp_min", "fill_diagonal", "tril", "triu"}
_LIKE_SOFTMAX = {"exp", "exp2", "sigmoid", "softmin", "gumbel_softmax"}
_ROW_MAXIMA = {f"its scores pass through {x}" for x in ("max", "amax")}
PROJECTIONS = PRODUCTS | {"linear", "conv1d", "conv2d", "tensordot", "inner", "mv"}
_LONGEST = 32  # steps; a longer path is a residual stream, whose terms we must not hold


@dataclass
class Trace:
    """How a tensor of scores, or of weights, came about."""

    weights: bool = False
    lost: str | None = None  # what could not be followed
    doubtful: bool = False  # the softmax was of no product, as that of a router is
    steps: tuple[Step, ...] = ()  # since the product, or since the softmax
    order: tuple[int, ...] = ()  # the axes, as (heads..., queries, keys)
    # Of scores: q and k, each as given and as (heads..., tokens, features).
    operands: tuple[tuple[Any, Any], ...] = ()
    shape: tuple[int, ...] = ()  # of their product
    heads: tuple[int, ...] = ()  # the finest split of the batch and heads so far
    scale: Any = 1.0
    cap: Any = None
    # Of weights: the scores and their Trace, until values are met.
    source: Any = None


def follow(run: Run, operation: Operation, y: Any) -> Any:
    """Give a Trace to the result y, if it deserves one. Return y, or a copy of it."""
    name, operands, traces = operation.name, operation.operands, run.traces
    traced, trace = [x for x in operands if x in traces], None
    if name == "softmax":
        y, trace = _softmax(run, operation, y)
    elif name in PRODUCTS and not run.are_learned(operands[-1:], operands):
        trace = _product(operation, y)
    elif traced and y.is_floating_point():
        # Of several terms, the first that can be followed holds the product.
        traced.sort(key=lambda x: (not traces[x].weights, bool(traces[x].lost)))
        x, before, others = traced[0], traces[traced[0]], traced[1:]
        if name == "sub" and others and traces[others[0]].lost in _ROW_MAXIMA:
            trace = before  # a softmax ignores it
        elif others and before.weights and not before.doubtful:
            trace = Trace(True, before.lost or f"its weights pass through {name}")
        else:
            trace = _after(before, name, operation.step(x, weakref.ref(y)), x, y)
        left = [given for given, _ in before.operands[:1]]
        if trace and trace.lost and left and run.are_learned(left, [x]):
            trace = None  # it was a projection, written as W @ x
    if trace:
        traces[y] = trace
    elif traced:
        traces.pop(y, None)
    return y


def _product(operation: Operation, y: Any) -> Trace:
    """Return the Trace of a product y, which may turn out to be scores."""
    product = operation.product()
    if not (product and product.own(0) and product.own(1) and product.summed()):
        return Trace(lost=f"its scores come from an unusual {operation.name}")
    tokens = [product.own(0)[-1], product.own(1)[-1]]
    heads, operands = [x for x in product.result if x not in tokens], []
    order = tuple(map(product.result.index, heads + tokens))
    for x, labels, token in zip(product.operands, product.labels, tokens, strict=True):
        rows = arranged(x, labels, [*heads, token, *product.summed()])
        rows = rows.flatten(len(heads) + 1).to(y.dtype)
        operands.append((x, rows.expand(*y.permute(order).shape[:-2], -1, -1)))
    trace = Trace(operands=tuple(operands), shape=y.shape, order=order)
    trace.heads = y.permute(order).shape[:-2]
    if operation.name in ("addmm", "baddbmm"):
        trace.scale = operation.kwargs.get("alpha", 1.0)
        if beta := operation.kwargs.get("beta", 1):
            term = {1: operation.operands[0], "alpha": beta}
            trace.steps = (Step(torch.add, 0, term),)
    return trace


def _softmax(run: Run, operation: Operation, y: Any) -> tuple[Any, Trace | None]:
    x, given = operation.operands[0], operation.arguments()
    trace, axis = run.traces.get(x), given.get(1, given.get("dim", given.get("axis")))
    if trace is None or trace.doubtful:
        tokens = {n for frame in run.stack for n in frame.token_shape} - {1}
        pairs = any(x.shape.count(n) > 1 for n in tokens)
        lost = Trace(True, "its scores are no product of queries and keys", True)
        return y, lost if pairs else None
    if trace.lost or trace.weights:
        return y, Trace(True, trace.lost or "it takes two softmaxes")
    *heads, query, key = trace.order
    if axis is None or axis % x.ndim in heads:
        return y, Trace(True, "its softmax is not over the keys")
    if axis % x.ndim == query:  # the product was k @ q.mT
        if run.are_learned([trace.operands[0][0]], [x]):
            return y, None
        trace = replace(
            trace, order=(*heads, key, query), operands=trace.operands[::-1]
        )
    y = y.clone() if y.requires_grad else y  # a limit will write into it
    steps = (Step(torch.clone, 0, {}, weakref.ref(y)),)
    return y, Trace(True, steps=steps, order=trace.order, source=[x, trace, y.dtype])


def _after(trace: Trace, name: str, step: Step, x: Any, y: Any) -> Trace | None:
    """Return the Trace of y = step(x)."""
    same_size = y.numel() == x.numel()
    steps = _ON_WEIGHTS if trace.weights else _ON_SCORES
    known = same_size and is_dense(y) and name in steps
    if name in PROJECTIONS and not (same_size and y.ndim > 3):  # or it may mix heads
        return None
    if trace.doubtful:
        return trace if known else None
    if name in _LIKE_SOFTMAX and not trace.weights:
        return Trace(True, trace.lost or f"it takes {name} of its scores, not softmax")
    cause = f"its {'weights' if trace.weights else 'scores'} pass through {name}"
    cause += ", as with learned sink logits" if name == "cat" else ""
    if trace.lost or not known or len(trace.steps) > _LONGEST:
        return Trace(trace.weights, trace.lost or cause)
    trace = replace(trace, steps=(*trace.steps, step))
    if name in _PERMUTES:
        moved = step(torch.empty(*range(2, x.ndim + 2), device="meta")).shape
        trace.order = tuple(moved.index(i + 2) for i in trace.order)
    elif y.shape != x.shape:  # it may only regroup the batch and the heads
        *heads, query, key = trace.order
        if y.shape[-2:] != x.shape[-2:] or heads != list(range(x.ndim - 2)):
            return Trace(trace.weights, cause)
        trace.order = (*range(y.ndim - 2), *(i + y.ndim - x.ndim for i in (query, key)))
        trace.heads = max(trace.heads, y.shape[:-2], key=len)
    elif name == "tanh":
        trace.cap = 1.0
    elif name in ("mul", "div") and not trace.weights:
        other = torch.as_tensor(next(iter(step.others.values())), dtype=torch.float64)
        factor = other.detach() if name == "mul" else 1 / other.detach()
        if factor.numel() == 1:
            trace.scale = trace.scale * factor.squeeze()
            if trace.cap is not None:
                trace.cap = trace.cap * factor.squeeze().abs()
        elif not (factor := factor.expand(x.shape).permute(trace.order)).stride(-1):
            trace.scale = trace.scale * factor[..., :1]  # one for each head or query
    return trace
