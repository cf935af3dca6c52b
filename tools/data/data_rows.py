"""One head's row of each table in book/data. None needs a model, or another row."""

from typing import Any

import numpy as np

import attnlib
from attnlib import Head
from attnlib.heads.head import weights_with
from attnlib.heads.rotation import rotations

ALL = slice(None)


def seed(head: Head) -> int:
    return 100 * head.layer + head.index


def search_seed(number: int) -> np.random.SeedSequence:
    """Return the seed of a search for budgets, independent of what then tests them."""
    return np.random.SeedSequence(number).spawn(1)[0]


def rotation(head: Head) -> dict[str, Any]:
    rng = np.random.default_rng([head.layer, head.index])
    test = attnlib.rotation_test(head, draws=99, rng=rng)
    return {
        "rotation_statistic": test.statistic,
        "rotation_null_median": np.median(test.null_distribution),
        "rotation_pvalue": test.pvalue,
    }


def n_keys(head: Head, **options: Any) -> dict[str, Any]:
    """Return the budget of each method for an error of 5%."""
    table = attnlib.compare_budgets(head, 0.05, rng=search_seed(seed(head)), **options)
    return table[["uniform", "weighted", "top", "window"]].iloc[0].to_dict()


def budgets(head: Head) -> dict[str, Any]:
    rng = search_seed(seed(head))
    weighted = attnlib.token_budget(head, 0.05, queries=ALL, draws=1, rng=rng)
    return n_keys(head, queries=ALL) | {
        "predicted_error": weighted.predicted_error,
        "simulated_error": weighted.simulate(weighted.n_keys, rng=seed(head)),
    }


def at_length(head: Head, n_tokens: int, relative_to: str) -> dict[str, Any]:
    """Return the budgets of the last 32 queries of a causal head, cut to a prefix."""
    q, k, v = (x[:n_tokens] for x in (head.q, head.k, head.v))
    place = {"layer": head.layer, "index": head.index}
    prefix = Head(q, k, v, scale=head.scale, causal=True, **place)
    return n_keys(prefix, queries=slice(-32, None), relative_to=relative_to)


def spectrum(head: Head, state: str, k: int = 10) -> dict[str, Any]:
    """Return columns with the top singular values of a head, and their predictions."""
    columns = {
        "k": np.arange(1, k + 1),
        "observed": attnlib.singular_values(head.weights(), k),
    }
    if state == "initial":
        return columns | {"closed_form": _closed_form(head, k)}
    rng = np.random.default_rng(seed(head))
    return columns | {
        "surrogate": _surrogate(head, slice(None), k, rng),
        "surrogate_ends": _surrogate(head, slice(1, -1), k, rng),
        "surrogate_joint": _joint_surrogate(head, k, rng),
    }


def _closed_form(head: Head, k: int) -> Any:
    if head.causal:
        seen = np.tri(len(head.q))
        return attnlib.singular_values(seen / seen.sum(axis=1, keepdims=True), k)
    root_q, root_k = (np.linalg.cholesky(np.cov(x.T)) for x in (head.q, head.k))
    _, sigma, axes = np.linalg.svd(head.scale * root_q.T @ root_k)
    mean = head.scale * axes @ root_k.T @ head.q.mean(axis=0)
    return attnlib.limit_singular_values(sigma, k, mean=mean)


def _surrogate(head: Head, tokens: slice, k: int, rng: np.random.Generator) -> Any:
    """Return the median singular values when these tokens are rotated three times."""
    queries, keys = head.q.astype(float), head.k.astype(float)
    draw_q, draw_k = rotations(head.q[tokens], rng), rotations(head.k[tokens], rng)
    values = []
    for _ in range(3):
        queries[tokens], keys[tokens] = draw_q(), draw_k()
        values.append(attnlib.singular_values(weights_with(head, queries, keys), k))
    return np.median(values, axis=0)


def _joint_surrogate(head: Head, k: int, rng: np.random.Generator) -> Any:
    """Return the same when one rotation serves the queries and the keys."""
    draw = rotations(np.hstack([head.q, head.k]), rng)
    weights = (weights_with(head, *np.hsplit(draw(), 2)) for _ in range(3))
    return np.median([attnlib.singular_values(A, k) for A in weights], axis=0)
