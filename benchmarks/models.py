"""Benchmarks on models, each beside its plain forward pass. They need torch."""

from functools import partial

from numpy.testing import assert_allclose

import attnlib
from benchmarks.cases import Row, duration, peak_bytes, timed


def _beside(work: str, ours: float, forward: float, goal: float) -> Row:
    peer, ratio = f"the forward pass: {duration(forward)}", ours / forward
    return Row(work, duration(ours), peer, f"{ratio:.1f}× the time", ratio <= goal)


def long_context(n_tokens: int, budgets: bool) -> list[Row]:
    import torch

    from tools.data.make_data import encode, smollm2

    model, ids = smollm2().model, encode("smollm2", "opticks", n_tokens).input_ids
    assert ids.shape == (1, n_tokens)
    inputs = {"input_ids": ids, "use_cache": False}
    values, last = [], model.layers[-1].self_attn.v_proj
    with torch.no_grad():
        model(ids[:, :64])  # the weights are read from disk when first used
        with last.register_forward_hook(lambda module, x, y: values.append(y)):
            forward = timed(lambda: model(**inputs), 1)[0]
    capture, heads = timed(lambda: attnlib.capture_heads(model, **inputs), 1)
    assert len(heads) == 270
    assert_allclose(heads[-1].v, values[0][0, :, -64:], rtol=1e-3, atol=1e-3)
    rows = [
        _beside(f"`capture_heads`, SmolLM2, {n_tokens:,} tokens", capture, forward, 1.5)
    ]
    if not budgets:
        return rows
    search, _ = timed(lambda: attnlib.compare_budgets(heads, rng=0), 1)
    work = "The same, then `compare_budgets`: 270 heads, four methods, last 64 queries"
    row, peak = _beside(work, capture + search, forward, 8), peak_bytes()
    ours = f"{row.ours}, {peak / 1e9:.1f} GB"
    return [*rows, row._replace(ours=ours, met=row.met and peak < 4e9)]


def plain_module(n_tokens: int) -> list[Row]:
    """A decoder of nanoGPT's form, with the sizes of distilgpt2 and no vocabulary."""
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.qkv = nn.Sequential(nn.LayerNorm(768), nn.Linear(768, 3 * 768))
            self.out = nn.Linear(768, 768)
            self.mlp = nn.Sequential(
                nn.LayerNorm(768), nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)
            )

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            q, k, self.v = self.qkv(x).unflatten(-1, (3, 12, 64)).permute(2, 0, 3, 1, 4)
            y = nn.functional.scaled_dot_product_attention(q, k, self.v, is_causal=True)
            x = x + self.out(y.transpose(1, 2).flatten(2))
            return x + self.mlp(x)

    torch.manual_seed(0)
    model, x = (
        nn.Sequential(*(Block() for _ in range(6))),
        torch.randn(1, n_tokens, 768),
    )
    with torch.no_grad():
        forward, values = timed(lambda: model(x))[0], model[-1].v
    capture, heads = timed(lambda: attnlib.capture_heads(model, x))
    assert len(heads) == 72
    assert_allclose(heads[-1].v, values[0, -1], atol=1e-4)
    work = f"`capture_heads`, a plain module of 72 heads, {n_tokens:,} tokens"
    return [_beside(work, capture, forward, 1.5)]


CASES = [
    partial(plain_module, 2048),
    partial(long_context, 2048, False),
    partial(long_context, 8192, True),
]
