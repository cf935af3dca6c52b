"""Small models in plain PyTorch."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention


def tokens(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(1))


def weights_of(q, k, **options):
    """Torch's own weights: its output when the values are the identity."""
    eye = torch.eye(k.shape[-2], dtype=k.dtype).expand(*k.shape[:-1], -1)
    return scaled_dot_product_attention(q, k, eye, **options)


def weights(heads):
    return np.array([head.weights() for head in heads])


def top(full, n):
    kept = full * (full >= full.topk(n).values[..., -1:])
    return kept / kept.sum(-1, keepdim=True)


class Function(nn.Module):
    def __init__(self, function=scaled_dot_product_attention):
        super().__init__()
        self.function = function

    def forward(self, *args, **options):
        return self.function(*args, **options)


class Attention(nn.Module):
    """Two causal heads, which keep their weights, and their keys if asked to."""

    def __init__(self):
        super().__init__()
        self.qkv, self.cache, self.window = nn.Linear(16, 48), None, 99

    def forward(self, x):
        q, k, v = self.qkv(2 * x).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        if self.cache is not None:
            self.cache = [*self.cache, torch.stack([k, v])]
            k, v = torch.cat(self.cache, 3)[:, :, :, -self.window :]
        self.q, self.k = q.detach(), k.detach()
        y = scaled_dot_product_attention(q, k, v, is_causal=q.shape == k.shape)
        return x + y.transpose(1, 2).flatten(2)


def decoder(depth=2):
    torch.manual_seed(0)
    return nn.Sequential(*(Attention() for _ in range(depth))).eval()


def transformer(**options):
    torch.manual_seed(0)
    return nn.Transformer(16, 2, 2, 2, 32, batch_first=True, **options).eval()
