import itertools

import numpy as np
import pytest

from attnlib import Head, token_budget

Q, K, V = np.random.default_rng(0).standard_normal((3, 256, 16))
DIFFUSE = Head(Q / 2, K, V)


def spread(v):
    return np.sqrt(v.var(axis=0).sum())


def test_prediction_is_the_delta_method():
    w = DIFFUSE.weights()
    squares = np.sum(w**2 * np.sum((V - (w @ V)[:, None]) ** 2, axis=2), axis=1)
    expected = np.sqrt(256 / 50 * squares.mean()) / spread(V)
    assert token_budget(DIFFUSE, replace=True, draws=1).predict(50) == pytest.approx(
        expected
    )
    assert token_budget(DIFFUSE, draws=1).predict(50) == pytest.approx(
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
    simulated = token_budget(head, **options).simulate(2, draws=1000, rng=1)
    mean = np.mean([e.mean() for e in errors])
    assert simulated**2 == pytest.approx(mean, abs=4.5 * noise)
    # With equal weights the denominator is constant, and the delta method is exact.
    flat = Head(0 * Q[:7], K[:7], V[:7], causal=causal)
    mean = np.mean([e.mean() for e in every_error(flat, 2, keep, replace)])
    assert token_budget(flat, **options).predict(2) ** 2 == pytest.approx(mean)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_the_budget_is_the_least_that_suffices_and_is_confirmed(causal, replace):
    budget = token_budget(Head(Q / 2, K, V, causal=causal), replace=replace, rng=2)
    assert budget.predicted_error <= 0.1 < budget.predict(budget.n_keys - 1)
    assert budget.simulated_error == pytest.approx(budget.predicted_error, rel=0.05)
    assert (budget.valid, budget.confirmed, budget.whole_context) == (True, True, False)
    assert str(budget).endswith("in simulation.")


def test_validity_counts_effective_keys():
    budget = token_budget(DIFFUSE, 0.3, replace=True, draws=1)
    ess = 1 / np.mean(np.sum(DIFFUSE.weights() ** 2, axis=1))
    assert budget.effective_keys == pytest.approx(budget.n_keys * ess / 256, rel=1e-5)
    assert not budget.valid


def test_a_minority_of_sharp_queries_makes_the_budget_invalid():
    budget = token_budget(Head(np.vstack([10 * K[:100], Q[100:] / 10]), K, V), rng=0)
    assert budget.simulated_error > 2 * budget.predicted_error
    assert not budget.valid


def test_keeping_a_sink_shrinks_the_budget():
    head = Head(Q / 2, K, V, mask=np.where(np.arange(256) == 255, 6.0, 0))
    blind, kept = (token_budget(head, keep=keep, rng=3) for keep in ([], [-1]))
    assert blind.whole_context
    assert kept.n_keys < 64
    assert (kept.valid, kept.confirmed, kept.whole_context) == (True, True, False)
    assert "keeping 1" in str(kept)


@pytest.mark.parametrize("causal", [False, True])
def test_a_head_that_picks_single_keys_is_not_called_cheap(causal):
    head = Head(np.eye(256), np.eye(256), V, scale=1000, causal=causal)
    budget = token_budget(head, rng=4)
    assert budget.n_keys == 1
    assert (budget.valid, budget.confirmed, budget.whole_context) == (
        False,
        False,
        True,
    )
    assert "trust" in str(budget)
    assert "about the whole context" in str(budget)


def test_the_whole_context_is_exact():
    for budget in (token_budget(DIFFUSE, 1e-6), token_budget(DIFFUSE, keep=range(256))):
        assert budget.predicted_error == 0
        assert budget.simulated_error < 1e-14
        assert budget.whole_context
        assert budget.valid


def test_with_replacement_the_budget_can_exceed_the_context():
    budget = token_budget(DIFFUSE, 1e-4, replace=True, draws=5, rng=5)
    assert budget.n_keys > 1e8
    assert "with replacement" in str(budget)
    assert budget.whole_context
    assert budget.confirmed


def test_the_origin_and_unit_of_the_values_do_not_matter():
    moved = token_budget(Head(Q / 2, K, 1e200 * (V + 1e6)), draws=1)
    assert moved.n_keys == token_budget(DIFFUSE, draws=1).n_keys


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
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        token_budget(**{"head": DIFFUSE, **arguments})
