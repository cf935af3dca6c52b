"""What chapters 16 and 20 save, beside the computations that they replace."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import attnlib
from benchmarks.cases import Row, duration, race, timed
from tools.data import chapters
from tools.notebooks.files import BOOK


def depth() -> list[Row]:
    import torch

    from tools.data.depth import mean_cosine

    torch.manual_seed(0)
    x = torch.randn(1, 128, 1024)
    options = {"norm_first": True, "bias": False, "batch_first": True, "device": "meta"}
    block = torch.nn.TransformerEncoderLayer(1024, 16, 4096, 0, "gelu", **options)
    block.to_empty(device="cpu")

    @torch.no_grad()
    def network() -> float:  # one block's memory serves all, which favours the peer
        stream = x
        for _ in range(24):
            for weights in block.parameters():
                weights.normal_(std=0.02) if weights.ndim == 2 else weights.fill_(1)
            stream = block(stream)
        return mean_cosine(stream)

    sizes = {"sigma": 0.02, "rng": 0}
    fast, cosines = timed(lambda: attnlib.predict_cosines(x[0], 24, **sizes))
    slow, cosine = timed(network, 2)
    assert_allclose(cosines[-1], cosine, atol=0.05)
    work = "`predict_cosines`, 128 tokens, 24 blocks of width 1,024"
    return [race(work, fast, "initializing and running them in torch", slow, 1)]


def one_query() -> list[Row]:
    """The stored cache is repeated with noise, but its sinks are not."""
    import torch

    page, rng = chapters.functions(20), np.random.default_rng(0)
    cache = np.load(BOOK / "data" / "cache.npz")
    rows = np.r_[:4, np.resize(np.arange(4, 4096), 2**17 - 4)]
    K, V = (np.float32(cache[name])[rows] for name in "KV")
    K += 0.1 * K.std(axis=0) * rng.standard_normal(K.shape, dtype=np.float32)
    past, queries = np.float32(cache["past"][0]), np.float32(cache["new"][0, :, None])
    far, near = np.arange(4, len(K) - 16), np.r_[:4, len(K) - 16 : len(K)]
    building, index = timed(
        lambda: page.summarize(K, far, page.cluster(K[far], past, rng)), 1
    )
    index = index[0], index[1], np.float32(index[2]), np.float32(index[3])

    def in_numpy(q: np.ndarray) -> np.ndarray:
        scores = K @ q[0]
        weights = np.exp(scores - scores.max())
        return (weights @ V / weights.sum())[None]

    def in_torch(q: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(x)[None, None] for x in (q, K, V))
        return torch.nn.functional.scaled_dot_product_attention(*inputs, scale=1)[0, 0]

    def sampled(q: np.ndarray, n: int) -> np.ndarray:
        return page.attend_sampled(q, K, V, near, index, n, rng)

    def each(attend: Callable[[np.ndarray], np.ndarray]) -> tuple[float, list]:
        seconds, outputs = timed(lambda: [attend(q) for q in queries])
        return seconds / len(queries), outputs

    (plain, exact), (fused, _) = each(in_numpy), each(in_torch)
    for n in 500, 1000, 2000, 4000, 8000, 16000:  # the first that errs by under 5%
        fast, ours = each(partial(sampled, n=n))
        error = np.sqrt(np.mean(np.subtract(ours, exact) ** 2) / V.var(axis=0).mean())
        if error < 0.05:
            break
    work = f"Chapter 20: one query draws {n:,} of 131,072 keys, and errs by {error:.1%}"
    cost = f"{building / min(plain, fused):,.0f} dense queries"
    return [
        race(work, fast, "dense attention in NumPy", plain, 5),
        race("The same", fast, "torch's fused attention", fused, 5),
        Row("Building its index", duration(building), "none", f"the time of {cost}"),
    ]


CASES = [depth, one_query]
