import io
import itertools
import json
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from attnlib import Head, compare_budgets, token_budget
from attnlib.heads.selection import METHODS

Q, K, V = np.random.default_rng(0).standard_normal((3, 256, 16))
DIFFUSE = Head(Q / 2, K, V)
ORIGIN = ["n_tokens", "rel_error", "relative_to", "keep"]
blind_budget = partial(token_budget, method="uniform", queries=slice(None))


def spread(v):
    return np.sqrt(v.var(axis=0).sum())


def test_prediction_is_the_delta_method():
    w = DIFFUSE.weights()
    squares = np.sum(w**2 * np.sum((V - (w @ V)[:, None]) ** 2, axis=2), axis=1)
    expected = np.sqrt(256 / 50 * squares.mean()) / spread(V)
    assert blind_budget(DIFFUSE, replace=True, draws=1).predict(50) == pytest.approx(
        expected
    )
    assert blind_budget(DIFFUSE, draws=1).predict(50) == pytest.approx(
        expected * np.sqrt(206 / 255)
    )


def every_error(head, n, keep, replace):
    """The squared error of each query under each sample that it could draw."""
    for w in head.weights():
        pool = [j for j in np.flatnonzero(w) if j not in keep]
        size = n if replace and pool else min(n, len(pool))
        samples = itertools.combinations(pool, size)
        if replace:
            samples = itertools.product(pool, repeat=size)
        errors = []
        for sample in samples:
            times = np.bincount(sample, minlength=len(w)) * len(pool) / max(size, 1)
            times[keep] = 1
            estimate = (times * w) @ head.v / (times @ w)
            errors.append(np.sum((estimate - w @ head.v) ** 2) / spread(head.v) ** 2)
        yield np.array(errors)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("keep", [[], [0, 4]])
@pytest.mark.parametrize("causal", [False, True])
def test_both_errors_match_an_enumeration_of_all_samples(causal, keep, replace):
    options = {"keep": keep, "replace": replace, "draws": 1}
    head = Head(Q[:7], K[:7], V[:7], causal=causal)
    errors = list(every_error(head, 2, keep, replace))
    noise = np.sqrt(sum(e.var() for e in errors) / 1000) / 7
    simulated = blind_budget(head, **options).simulate(2, draws=1000, rng=1)
    mean = np.mean([e.mean() for e in errors])
    assert simulated**2 == pytest.approx(mean, abs=4.5 * noise)
    # With equal weights the denominator is constant, and the delta method is exact.
    flat = Head(0 * Q[:7], K[:7], V[:7], causal=causal)
    mean = np.mean([e.mean() for e in every_error(flat, 2, keep, replace)])
    assert blind_budget(flat, **options).predict(2) ** 2 == pytest.approx(mean)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_the_budget_is_the_least_that_suffices_and_is_confirmed(causal, replace):
    budget = blind_budget(Head(Q / 2, K, V, causal=causal), replace=replace, rng=2)
    assert budget.predicted_error <= 0.1 < budget.predict(budget.n_keys - 1)
    assert budget.simulated_error == pytest.approx(budget.predicted_error, rel=0.05)
    assert (budget.valid, budget.confirmed, budget.whole_context) == (True, True, False)
    assert str(budget).endswith("in simulation.")


def test_validity_counts_effective_keys():
    budget = blind_budget(DIFFUSE, 0.3, replace=True, draws=1)
    ess = 1 / np.mean(np.sum(DIFFUSE.weights() ** 2, axis=1))
    assert budget.effective_keys == pytest.approx(budget.n_keys * ess / 256, rel=1e-5)
    assert not budget.valid


def test_a_minority_of_sharp_queries_makes_the_budget_invalid():
    budget = blind_budget(Head(np.vstack([10 * K[:100], Q[100:] / 10]), K, V), rng=0)
    assert budget.simulated_error > 2 * budget.predicted_error
    assert not budget.valid


def test_keeping_a_sink_shrinks_the_budget():
    head = Head(Q / 2, K, V, mask=np.where(np.arange(256) == 255, 6.0, 0))
    blind, kept = (blind_budget(head, keep=keep, rng=3) for keep in ([], [-1]))
    assert blind.whole_context
    assert kept.n_keys < 64
    assert (kept.valid, kept.confirmed, kept.whole_context) == (True, True, False)
    assert "keeping 1" in str(kept)


@pytest.mark.parametrize("causal", [False, True])
def test_a_head_that_picks_single_keys_is_not_called_cheap(causal):
    head = Head(np.eye(256), np.eye(256), V, scale=1000, causal=causal)
    budget = blind_budget(head, rng=4)
    assert budget.formula_keys == 1
    assert budget.n_keys > 200
    assert 0.08 < budget.simulate(budget.n_keys, draws=100, rng=5) < 0.11
    assert (budget.valid, budget.whole_context) == (False, True)
    assert "found by simulation" in str(budget)
    assert "trust" in str(budget)
    assert "about the whole context" in str(budget)


def test_the_whole_context_is_exact():
    for budget in (blind_budget(DIFFUSE, 1e-6), blind_budget(DIFFUSE, keep=range(256))):
        assert budget.predicted_error == 0
        assert budget.simulated_error < 1e-14
        assert budget.whole_context
        assert budget.valid


def test_with_replacement_the_budget_can_exceed_the_context():
    budget = blind_budget(DIFFUSE, 1e-4, replace=True, draws=5, rng=5)
    assert budget.n_keys > 1e8
    assert "with replacement" in str(budget)
    assert budget.whole_context
    assert budget.confirmed


def test_the_origin_and_unit_of_the_values_do_not_matter():
    moved = blind_budget(Head(Q / 2, K, 1e200 * (V + 1e6)), draws=1)
    assert moved.n_keys == blind_budget(DIFFUSE, draws=1).n_keys


@pytest.mark.parametrize("keep", [[], [0]])
def test_sampling_by_weight_matches_an_enumeration_of_all_samples(keep):
    head = Head(Q[:7], K[:7], V[:7])
    w, pool = head.weights()[6], ~np.isin(np.arange(7), keep)
    theta = optimize.brentq(lambda t: np.minimum(w[pool] / t, 1).sum() - 2, 1e-9, 1)
    chances = np.where(pool, np.minimum(w / theta, 1), 1)
    taken = np.array(list(itertools.product([False, True], repeat=7)))
    odds = np.where(taken, chances, 1 - chances).prod(axis=1)
    given, y = taken * w / chances, (head.v - w @ head.v) / spread(head.v)
    linear = odds @ np.sum((given @ y) ** 2, axis=1)
    given[0, w.argmax()] = 1  # the empty sample
    errors = np.sum((given @ y) ** 2, axis=1) / given.sum(axis=1) ** 2
    noise = np.sqrt(odds @ (errors - odds @ errors) ** 2 / 3000)

    budget = token_budget(head, method="weighted", queries=[6], keep=keep, rng=0)
    assert budget.predict(2) ** 2 == pytest.approx(linear)
    simulated = budget.simulate(2, draws=3000, rng=1)
    assert simulated**2 == pytest.approx(odds @ errors, abs=4.5 * noise)
    assert (budget.expected, budget.n_kept) == (True, len(keep))


@pytest.mark.parametrize("relative_to", ["values", "output"])
@pytest.mark.parametrize("method", ["top", "window"])
def test_top_and_window_have_their_exact_error(method, relative_to):
    head = Head(2 * Q, K, V + 1, causal=True)
    weights = head.weights()[-8:]
    outputs = weights @ head.v
    unit = spread(V) if relative_to == "values" else np.linalg.norm(outputs) / 8**0.5

    def error(n):
        total = 0
        for i, w in enumerate(weights, 248):
            order = (
                1 + np.argsort(-w[1 : i + 1]) if method == "top" else range(i, 0, -1)
            )
            read = [0, *order[:n]]
            total += np.sum((w[read] @ head.v[read] / w[read].sum() - w @ head.v) ** 2)
        return np.sqrt(total / 8) / unit

    budget = token_budget(
        head, method=method, queries=slice(-8, None), relative_to=relative_to, keep=[0]
    )
    assert error(budget.n_keys) <= 0.1 < error(budget.n_keys - 1)
    assert budget.predicted_error == pytest.approx(error(budget.n_keys))
    assert budget.simulated_error == pytest.approx(error(budget.n_keys))
    assert (budget.valid, budget.confirmed, budget.expected) == (True, True, False)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sharpness", [1, 3, 10])
@pytest.mark.parametrize(
    "options", [{}, {"replace": True}, {"keep": [0]}, {"method": "weighted"}], ids=str
)
def test_a_fresh_simulation_meets_the_target(options, sharpness, seed):
    head = Head(sharpness * Q[:64], K[:64], V[:64], causal=True)
    budget = blind_budget(head, 0.2, queries=slice(32, None), rng=seed, **options)
    fresh = budget.simulate(budget.n_keys, draws=300, rng=100 + seed)
    assert fresh <= 1.1 * 0.2
    if budget.n_keys > budget.formula_keys:  # and the search does not overshoot
        fewer = budget.n_keys - max(2, budget.n_keys // 5)
        assert budget.simulate(fewer, draws=100, rng=200 + seed) > 0.2


@pytest.mark.parametrize("method", METHODS)
def test_values_that_no_query_sees_do_not_count(method):
    real = np.arange(256) < 192
    heads = [
        Head(Q / 2, K, np.where(real[:, None], V, factor * V), mask=real)
        for factor in (1, 1e300)
    ]
    short = Head(Q[:192] / 2, K[:192], V[:192])
    table = compare_budgets([*heads, short], methods=method, queries=range(16), rng=0)
    assert table[method].nunique() == 1


def test_a_few_queries_need_no_square_array():
    head = Head(*np.random.default_rng(1).standard_normal((3, 20_000, 4)), causal=True)
    tracemalloc.start()
    compare_budgets(head, queries=slice(-4, None), rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 10


def test_a_comparison_holds_the_budgets_of_each_head_and_its_name():
    heads = [
        Head(size * Q, K, V, layer=0, index=1, name=name)
        for size, name in ((0.5, "text.0"), (5, "vision.0"))
    ]
    options = {"queries": slice(-16, None), "keep": [0], "rng": 3}
    table = compare_budgets(heads, 0.2, **options)
    assert list(table) == ["layer", "index", *METHODS, *ORIGIN, "name"]
    assert table["name"].tolist() == ["text.0", "vision.0"]
    for method in METHODS:
        alone = [token_budget(head, 0.2, method=method, **options) for head in heads]
        assert table[method].tolist() == [budget.n_keys for budget in alone]
    assert list(compare_budgets([], methods="top")) == [
        "layer",
        "index",
        "top",
        *ORIGIN,
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"head": Q}, TypeError, "head must be a Head"),
        ({"head": Head(Q, K)}, ValueError, "head has no values"),
        ({"head": Head(Q, K, 0 * V + 0.1)}, ValueError, "all equal"),
        ({"rel_error": 0}, ValueError, "rel_error must be positive"),
        ({"keep": [256]}, ValueError, "keep must be between -256 and 255"),
        ({"keep": [True]}, TypeError, "keep must list token positions"),
        ({"replace": "no"}, TypeError, "replace must be True or False"),
        ({"draws": 0}, ValueError, "draws must be positive"),
        ({"method": "best"}, ValueError, "method must be one of"),
        ({"method": "top", "replace": True}, ValueError, "replace needs"),
        ({"queries": slice(300, None)}, ValueError, "queries names none"),
        ({"queries": slice(0.5)}, TypeError, "queries is not a valid slice"),
        ({"queries": [-257]}, ValueError, "queries must be between"),
        ({"relative_to": "norm"}, ValueError, "relative_to must be"),
        (
            {"head": Head(Q, K, 0 * V), "relative_to": "output"},
            ValueError,
            "an output of 0",
        ),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        token_budget(**{"head": DIFFUSE, **arguments})


def test_a_comparison_names_what_is_wrong():
    with pytest.raises(ValueError, match=r"heads\[1\]: head has no values"):
        compare_budgets([DIFFUSE, Head(Q, K)], methods="top")
    for methods in ([], ["top", "best"], None):
        with pytest.raises(ValueError, match="methods must"):
            compare_budgets(DIFFUSE, methods=methods)


@pytest.mark.parametrize(
    "hidden",
    [
        {"causal": True},
        {"mask": np.tri(256, dtype=bool)},
        {"mask": np.triu(np.full((256, 256), -1e9), 1)},
    ],
)
def test_by_default_a_causal_head_is_measured_at_its_latest_queries(hidden):
    head = Head(Q / 2, K, V, **hidden)
    default, latest, every = (
        token_budget(head, method="window", queries=queries).n_keys
        for queries in (None, slice(-64, None), slice(None))
    )
    assert default == latest > every
    assert compare_budgets(head, methods="window").window[0] == latest


@pytest.mark.parametrize("mask", [None, np.arange(256) < 1, ~np.eye(256, dtype=bool)])
def test_by_default_any_other_head_is_measured_at_all_its_queries(mask):
    head = Head(Q / 2, K, V + 1, mask=mask)
    options = {"relative_to": "output", "draws": 1, "rng": 0}
    every = token_budget(head, method="weighted", queries=slice(None), **options)
    assert repr(token_budget(head, **options)) == repr(every)


@pytest.mark.parametrize(
    ("keep", "positions"),
    [
        ((), []),
        (0, [0]),
        (np.array([0, -1]), [0, -1]),
        (slice(2), [0, 1]),
        (slice(-2, None), [-2, -1]),
    ],
)
def test_a_table_says_how_it_was_made_also_after_csv(keep, positions):
    table = compare_budgets(DIFFUSE, 0.2, methods="top", keep=keep)
    read = pd.read_csv(io.StringIO(table.to_csv()))
    assert read.loc[0, ORIGIN].tolist() == table.loc[0, ORIGIN].tolist()
    assert read.loc[0, ORIGIN].tolist() == [256, 0.2, "values", json.dumps(positions)]


def test_one_key_meets_a_huge_target():
    head = Head(*np.random.default_rng(0).standard_normal((3, 32, 8)))
    assert compare_budgets(head, 1e300)[list(METHODS)].values.tolist() == [[1] * 4]
