"""Chapter 20's measurements: SmolLM2 when it may read only a share of its cache."""

import copy
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from scipy import special
from transformers import AttentionInterface, AutoModelForCausalLM

from tools.data import chapters
from tools.data.sources import TEXTS, Rows, encode, next_token_scores, pretrained

CACHED, NEW, SINKS, WINDOW, GROUP = 4096, 128, 4, 16, 3
# A Quest page has two bounds, which take a half or a quarter of the reads.
SHARED = ["sampled", "top", "quest/2", "quest/4", "window", "weighted"]
# The method, how many heads choose together, and their share of dense reads.
CASES = [*itertools.product(SHARED, [GROUP], [0.03, 0.06, 0.12])]
CASES += [("sampled", 1, 0.06), ("sampled", 1, 0.12)]


class Reader:
    """An attention function that notes the prompt's queries, and then limits keys."""

    def __init__(self) -> None:
        self.page, self.rng = chapters.functions(20), np.random.default_rng(0)
        self.past, self.labels, self.shares = {}, {}, []
        self.case = "full", GROUP, 1.0

    def __call__(self, module: Any, q: Any, k: Any, v: Any, *_: Any, **__: Any) -> Any:
        prompt, bias = q.shape[2] == CACHED, None
        if prompt:
            self.past[module.layer_idx] = q[0].numpy() / 8
        else:
            queries, keys = q[0].double().numpy() / 8, k[0].double().numpy()
            parts = [self.bias(module.layer_idx, c, queries, keys[c]) for c in range(3)]
            bias = torch.tensor(np.concatenate(parts), dtype=q.dtype)[None]
        attend = torch.nn.functional.scaled_dot_product_attention
        output = attend(q, k, v, bias, is_causal=prompt, enable_gqa=True)
        return output.transpose(1, 2), None

    def bias(self, layer: int, cache: int, queries: Any, K: Any) -> Any:
        """Return −log of the chance of each key that is read, and −∞ for the others."""
        _, together, _ = self.case
        bias = np.full((GROUP, NEW, len(K)), -np.inf, np.float32)
        summaries = np.zeros(NEW)
        for first in range(0, GROUP, together):
            own, start = slice(first, first + together), GROUP * cache + first
            Q = queries[start : start + together]
            index = self.index(layer, slice(start, start + together), K)
            for t, seen in enumerate(range(CACHED + 1, CACHED + NEW + 1)):
                # Keys leave the window sixteen at a time, as a new cluster.
                far = np.arange(SINKS, (seen // WINDOW - 1) * WINDOW)
                near = np.r_[:SINKS, far[-1] + 1 : seen]
                keys, pi, cost = self.choose(Q[:, t], K, far, near, index)
                bias[own, t, keys], bias[own, t, near] = -np.log(pi), 0
                summaries[t] += cost
        read = 2 * np.isfinite(bias).any(axis=0).sum(axis=1) + summaries
        self.shares.append(read / (2 * (CACHED + 1 + np.arange(NEW))))
        return bias

    def index(self, layer: int, heads: slice, K: Any) -> Any:
        method, _, share = self.case
        if "quest" in method:
            size = 2 ** round(np.log2(int(method[-1]) / share))
            starts = np.arange(SINKS, len(K), size)
            return size, np.minimum.reduceat(K, starts), np.maximum.reduceat(K, starts)
        if method not in ("sampled", "top"):
            return None
        old, key = np.arange(SINKS, CACHED - WINDOW), (layer, heads.start, heads.stop)
        if key not in self.labels:
            past = self.past[layer][heads].reshape(-1, K.shape[1]).astype(float)
            self.labels[key] = self.page.cluster(K[old], past, self.rng)
        far = np.arange(SINKS, len(K))
        labels = np.append(self.labels[key], far[len(old) :] // WINDOW)
        variance = self.page.summarize(K, old, self.labels[key])[3]
        return *self.page.summarize(K, far, labels)[:3], variance

    def choose(self, Q: Any, K: Any, far: Any, near: Any, index: Any) -> Any:
        """Return the far keys to read, their chances, and the summaries consulted."""
        method, _, share = self.case
        n = int(share * (len(far) + len(near))) - len(near)
        if method in ("full", "window"):
            return far[-n:], 1, 0
        if method == "weighted":
            weights = special.softmax(Q @ K[: near[-1] + 1].T, axis=1).max(axis=0)
            ones = np.ones_like(far)
            pi = self.page.chances(weights[far], ones, n)
            return *self.page.draw(far, ones, pi, self.rng), 0
        if "quest" in method:
            size, low, high = index
            pages = len(far) // size  # what is left of a page counts as recent
            bounds = Q.clip(min=0) @ high[:pages].T + Q.clip(max=0) @ low[:pages].T
            best = np.argsort(-special.softmax(bounds, axis=1).max(axis=0))
            ranked = far[: pages * size].reshape(pages, size)[best]
            return (
                np.append(far[pages * size :][::-1], ranked)[: n - pages],
                1,
                2 * pages,
            )
        order, sizes, means, variance = index
        count = np.searchsorted(sizes.cumsum(), len(far)) + 1
        sizes, n = sizes[:count], n - (count + 2) // 2
        r = self.page.rms_weights(Q, K[near], sizes, means[:count], variance)
        if method == "top":
            return order[np.argsort(-r.repeat(sizes), kind="stable")[:n]], 1, count + 1
        pi = self.page.chances(r, sizes, n)
        return *self.page.draw(order, sizes, pi, self.rng), count + 1


@torch.no_grad()
def passage(text: str, cases: Iterable[tuple[str, int, float]]) -> Rows:
    """Yield a row for each case and each sixteen tokens after the dense prompt."""
    reader = Reader()
    AttentionInterface.register("reader", reader)
    options = {"dtype": torch.float32, "attn_implementation": "reader"}
    model = pretrained(AutoModelForCausalLM, "smollm2", **options)
    ids = encode("smollm2", text, CACHED + NEW + 1).input_ids
    cache, full = model.model(ids[:, :CACHED]).past_key_values, None
    for reader.case in [("full", GROUP, 1.0), *cases]:
        reader.shares.clear()
        output = model(ids[:, CACHED:-1], past_key_values=copy.deepcopy(cache))
        guess = output.logits[0].log_softmax(-1)
        full = guess if full is None else full
        scores = next_token_scores(full, guess, ids[0, CACHED + 1 :])
        scores["read"] = np.mean(reader.shares, axis=0)
        labels = dict(zip(["method", "together", "share"], reader.case, strict=True))
        for at in range(0, NEW, 16):
            means = {key: x[at : at + 16].mean().item() for key, x in scores.items()}
            yield {"text": text, "token": CACHED + at} | labels | means


def reads() -> Rows:
    for text in TEXTS:
        yield from passage(text, CASES)
