"""Chapter 19's measurements: heads of SmolLM2, with their vectors before rotation."""

from functools import cache
from typing import Any

import numpy as np
from scipy import special

from attnlib import Head, attention_matrix, singular_values
from tools.data import chapters
from tools.data.sources import DATA, TEXTS, Rows, long_heads

FREQUENCIES = 100_000 ** (-np.arange(32) / 32)
LENGTHS = [128, 256, 512, 1024, 2048]
heads = cache(long_heads)


def turned(vectors: Any, sign: int = 1) -> Any:
    return chapters.functions(19).rotate(vectors, sign * FREQUENCIES)


def lags(head: Head, n: int = 512) -> dict[str, Any]:
    """The first token is a sink, unlike the others, and is left out."""
    q, k = head.q[:n].astype(float), head.k[:n].astype(float)
    scores = head.scale * q[1:] @ k[1:].T
    entropies = [
        special.entr(attention_matrix(head.q[end - 32 : end], head.k[:end], mask=seen))
        for end in LENGTHS
        for seen in [np.tri(32, end, end - 32, dtype=bool)]
    ]
    return {
        "query": turned(q, -1)[1:].mean(axis=0),
        "key": turned(k, -1)[1:].mean(axis=0),
        "profile": [scores.diagonal(-lag).mean() for lag in range(n // 2)],
        "entropy": [each.sum(axis=1).mean() for each in entropies],
    }


def save_lags() -> None:
    rows = [[lags(head) for head in heads(text, LENGTHS[-1])] for text in TEXTS]
    arrays = {name: [[r[name] for r in own] for own in rows] for name in rows[0][0]}
    np.savez(DATA / "lags.npz", **{n: np.float32(a) for n, a in arrays.items()})


def head_surrogates(head: Head, n: int = 256) -> dict[str, float]:
    """Return s₂ of a head, and the median s₂ of surrogates of four kinds."""
    rng = np.random.default_rng(head.layer)

    def second(q: Any, k: Any) -> float:
        return singular_values(attention_matrix(q, k, causal=True), 2)[1]

    def drawn(x: Any, sign: int, kept: int) -> Any:
        x = turned(x, -sign)
        rest, mean = x[kept:], x[kept:].mean(axis=0)
        mixing = rng.standard_normal((len(rest),) * 2) / len(rest) ** 0.5
        return turned(np.vstack([x[:kept], mean + mixing @ (rest - mean)]), sign)

    pair = head.q[:n].astype(float), head.k[:n].astype(float)
    kinds = {"after": (0, 0), "before": (1, 0)}
    kinds |= {"after_sink": (0, 1), "before_sink": (1, 1)}
    return {"observed": second(*pair)} | {
        name: np.median([second(*(drawn(x, *kind) for x in pair)) for _ in range(5)])
        for name, kind in kinds.items()
    }


def surrogates() -> Rows:
    for text in TEXTS:
        for head in heads(text, LENGTHS[-1]):
            yield {"text": text, "layer": head.layer} | head_surrogates(head)
