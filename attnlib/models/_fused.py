"""Attention through the functions that torch has for it."""

import inspect
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn import functional as F

from attnlib.models._call import Call, additive
from attnlib.models._operation import Operation
from attnlib.models._run import Run, same

_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


class FusedCall(Call):
    """A call of scaled_dot_product_attention, with arguments of any shape."""

    def __init__(self, run: Run, original: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(run, original)
        given = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
        q, k, v = given["query"], given["key"], given["value"]
        mask = given.get("attn_mask")
        if q.is_nested:
            raise ValueError(f"{self.name} got nested tensors: pad them, with a mask")
        self.dropout, self.cross = given.get("dropout_p", 0.0), run.is_cross(q, k)
        self.causal, scale = given.get("is_causal", False), given.get("scale")
        self.scale = q.shape[-1] ** -0.5 if scale is None else scale
        grouped = given.get("enable_gqa", False)
        others = ((*x.shape[:-3], 1) if grouped else x.shape[:-2] for x in (k, v))
        axes, n = torch.broadcast_shapes(q.shape[:-2], *others), q.shape[-2]
        batch, self.shape = self.batch_size(axes, n), (*axes, n, v.shape[-1])

        def folded(x: Any, heads: Any = axes[-1:]) -> Any:
            x = x.expand(*axes[:-1], *heads, -1, -1)
            return x.reshape(batch, -1, *x.shape[-2:])

        # Under autocast, torch rounds the arguments as it would those of a product.
        dtype = (q.new_zeros(1, 1) @ q.new_zeros(1, 1)).dtype
        self.q = folded(q.to(dtype))
        self.k, self.v = (
            folded(x.to(dtype), x.shape[-3:-2] if grouped else axes[-1:])
            for x in (k, v)
        )
        if mask is not None:
            mask = mask.to(dtype) if mask.dtype == q.dtype else mask
            mask = folded(torch.atleast_2d(mask))
        # For a single token, Hugging Face passes the heads of a group as its queries.
        group = getattr(self.module, "num_key_value_groups", None)
        if n == group and run.stack[-1].token_shape == (batch, 1):
            if mask is not None:
                mask = mask.expand(-1, -1, n, -1).flatten(1, 2)[:, :, None]
            self.q = self.q.flatten(1, 2)[:, :, None]
        if mask is not None:
            self.set_mask(mask)

    def output_errors(self, result: Any, rows: Any, weights: Any) -> Any:
        """Return how far the weights of these queries miss the result, relatively."""
        v = self.for_each_head(self.v.to(weights))
        errors = weights @ v - result.reshape(*self.q.shape[:3], -1)[:, :, rows]
        return errors.abs() / (v.abs().max() or 1)

    def with_weights(self, blocks: Iterable[Any]) -> Any:
        v = self.for_each_head(self.v)
        parts = [F.dropout(x, self.dropout) @ v.to(x.dtype) for x in blocks]
        return torch.cat(parts, 2).to(v.dtype).reshape(self.shape)

    def verify(self) -> None:
        if self.dropout and not self.module.training:
            raise ValueError(
                f"{self.name} drops weights at random even in evaluation mode: let it "
                "pass dropout_p=0 unless self.training"
            )


class MultiheadCall(FusedCall):
    """A call of multi_head_attention_forward, inside which a mode sees nothing."""

    def __init__(self, run: Run, operation: Operation) -> None:
        result = operation()  # torch checks the arguments
        signature = inspect.signature(operation.function)
        bound = signature.bind(*operation.args, **operation.kwargs)
        bound.apply_defaults()
        self.given = x = SimpleNamespace(**bound.arguments)
        q, k, v = _projections(x)
        padding, mask = (
            _widened(hidden, k.shape[2]) for hidden in (x.key_padding_mask, x.attn_mask)
        )
        if mask is not None and mask.ndim == 3:
            mask = mask.unflatten(0, q.shape[:2])
        if padding is not None:
            self.padding = padding = padding.reshape(-1, 1, 1, k.shape[2])
            mask = padding if mask is None else mask + padding
        causal = x.is_causal and padding is None and not x.need_weights
        arguments = q, k, v, None if causal else mask, x.dropout_p * x.training, causal
        super().__init__(run, lambda: result, *arguments)
        own = same(x.query, x.key[-len(x.query) :])
        self.cross = run.is_cross(x.query, x.key, projected=True) and not own
        self.latest = own and len(x.key) == k.shape[2]

    def output_errors(self, result: Any, rows: Any, weights: Any) -> Any:
        if self.given.need_weights:  # then torch rounds the scores of half precision
            fused = {"need_weights": False, "is_causal": False}
            result = F.multi_head_attention_forward(**vars(self.given) | fused)
        actual = result[0][rows]
        errors = self._merged(weights.to(self.v) @ self.v) - actual
        return errors.abs() / (actual.abs().max() or 1)

    def with_weights(self, blocks: Iterable[Any]) -> Any:
        if not self.given.need_weights:
            return self._merged(super().with_weights(blocks)), None
        weights = F.dropout(torch.cat(list(blocks), 2), self.dropout).to(self.v.dtype)
        output = self._merged(weights @ self.v)
        weights = weights.mean(1) if self.given.average_attn_weights else weights
        return output, weights if output.ndim == 3 else weights[0]

    def _merged(self, outputs: Any) -> Any:
        x, joined = self.given, outputs.permute(2, 0, 1, 3).flatten(2)
        output = F.linear(joined, x.out_proj_weight, x.out_proj_bias)
        return output if x.query.ndim == 3 else output[:, 0]


def _projections(x: SimpleNamespace) -> list[Any]:
    """Return q, k and v for the arguments x of multi_head_attention_forward."""
    matrices = x.q_proj_weight, x.k_proj_weight, x.v_proj_weight
    if not x.use_separate_proj_weight:
        matrices = x.in_proj_weight.chunk(3)
    biases = [None] * 3 if x.in_proj_bias is None else x.in_proj_bias.chunk(3)
    q, k, v = (
        y.reshape(len(y), -1, x.num_heads, y.shape[-1] // x.num_heads).movedim(0, 2)
        for y in map(F.linear, (x.query, x.key, x.value), matrices, biases)
    )
    heads = [q]
    for y, learned, static in ((k, x.bias_k, x.static_k), (v, x.bias_v, x.static_v)):
        if learned is not None:
            last = learned.view(x.num_heads, 1, -1).expand(len(y), -1, -1, -1)
            y = torch.cat([y, last], 2)
        y = y if static is None else static.unflatten(0, y.shape[:2])
        heads.append(F.pad(y, (0, 0, 0, int(x.add_zero_attn))))
    return heads


def _widened(hidden: Any, n_keys: int) -> Any:
    """Return a mask of nn.MultiheadAttention as floats, open to any added keys."""
    if hidden is None:
        return None
    mask = hidden if hidden.is_floating_point() else additive(~hidden)
    return F.pad(mask, (0, n_keys - mask.shape[-1]))
