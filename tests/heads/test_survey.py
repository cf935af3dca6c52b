import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from attnlib import Head, bulk_edge, survey

Q, K, NOISE = np.random.default_rng(0).standard_normal((3, 512, 64))


def row(q=Q, k=K, beta=0.5, **options):
    return survey(Head(q, k, scale=beta / q.shape[1] ** 0.5, **options)).iloc[0]


def replaced(x, where, values):
    x = x.copy()
    x[where] = values
    return x


@pytest.mark.parametrize(("n", "p"), [(40, 6), (6, 40)])
def test_columns_follow_their_definitions(n, p):
    q, k = Q[:n, :p] * np.linspace(0.2, 1, p) + 0.3, K[:n, :p] - 1
    head = Head(q, k, scale=0.1, causal=True, layer=2, index=7)
    got, weights = survey([head]).iloc[0], head.weights()
    rows = [0.1 * k[: i + 1] @ q[i] for i in range(n)]
    beta = np.sqrt(sum(len(r) * r.var() for r in rows) / sum(len(r) - 1 for r in rows))
    squares = 0.01 * np.linalg.eigvals(np.cov(q.T) @ np.cov(k.T)).real
    expected = {
        "layer": 2,
        "index": 7,
        "n_tokens": n,
        "head_dim": p,
        "beta": beta,
        "rho": n / p,
        "horizon": squares.max() ** 0.5,
        "ess": np.median([1 / (w @ w) for w in weights]),
        "s1": linalg.svdvals(weights)[0],
        "s2": linalg.svdvals(weights)[1],
        "effective_dim": squares.sum() ** 2 / (squares @ squares),
        "first_token_mass": weights[:, 0].sum() / n,
        "edge": bulk_edge(beta, n / p),
    }
    assert list(got.index) == [*expected, "edge_applies", "reason"]
    assert got[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("p", [32, 64, 512, 2048])
def test_the_edge_applies_to_the_gaussian_model_and_is_seen(p):
    got = row(*np.random.default_rng(p).standard_normal((2, 512, p)))
    assert (got.edge_applies, got.reason) == (True, "")
    # A squared beta has relative deviation 2 / sqrt(512 p) or so: at most 1.6%.
    assert got.beta == pytest.approx(0.5, rel=0.04)
    assert 512 * got.s2**2 == pytest.approx(got.edge, rel=0.2)


@pytest.mark.parametrize(
    ("n", "p"), [(2, 1), (2, 9), (3, 2), (4, 4), (16, 16), (64, 1), (64, 3), (8, 300)]
)
def test_noise_of_any_shape_raises_no_false_alarm(n, p):
    draws = np.random.default_rng([n, p]).standard_normal((40, 2, n, p))
    table = survey(Head(q, k, scale=1e-3) for q, k in draws)
    assert not table.reason.str.contains("queries|keys|some").any()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"causal": True}, "the mask is causal"),
        ({"mask": np.tri(512, dtype=bool)}, "the mask is causal"),
        ({"mask": np.arange(512) < 500}, "a mask hides some keys"),
        ({"mask": np.linspace(0, 0.1, 512)}, "the mask adds a bias to the scores"),
        ({"softcap": 1}, "soft-capping bends the scores"),
        ({"q": Q + 0.2}, "the queries have a large mean"),
        ({"q": Q * np.linspace(0.5, 1.4, 64)}, "the queries are anisotropic"),
        ({"k": replaced(K, np.s_[:, 0], 1.6 * K[:, 0])}, "the keys are anisotropic"),
        ({"k": 0.3 * Q + 0.95 * K}, "the queries are correlated with the keys"),
        (
            {"k": 0.3 * np.roll(Q, 37, axis=0) + 0.95 * K},
            "the queries are correlated with the keys",
        ),
        (
            {"k": 0.5 * Q[:, ::-1] + 0.87 * K},
            "the queries are correlated with the keys",
        ),
        ({"k": Q[::-1]}, "some scores stand far out of their row"),
        ({"k": replaced(K, 9, K[400])}, "some keys are repeated"),
        ({"q": replaced(Q, 0, 2 * Q[0])}, "some queries are far longer than the rest"),
        (
            {"beta": 1.5},
            "beta is too large for this many tokens, so outliers are likely",
        ),
    ],
)
def test_one_change_gives_its_own_reason_and_no_other(change, reason):
    got = row(**change)
    assert (got.edge_applies, got.reason) == (False, reason)


def test_a_handful_of_tokens_shows_no_limit():
    got = row(Q[:3], K[:3], beta=0.3)
    assert got.reason == "there are too few tokens for a limit to show"


def test_every_cause_is_listed():
    x = Q * np.linspace(0.1, 2, 64) + 1
    reason = row(x, x, beta=3, causal=True).reason
    for cause in ("causal", "large mean", "anisotropic", "correlated", "no bulk"):
        assert cause in reason


def test_tokens_that_are_not_orthogonal_are_noticed():
    mixing = np.linalg.cholesky(linalg.toeplitz(0.5 ** np.arange(512)))
    assert "queries and keys are anisotropic" in row(mixing @ Q, mixing @ K).reason


@pytest.mark.parametrize(
    "change",
    [
        {"k": K + 5},
        {"q": Q * 1e160, "k": K * 1e-160},
        {"mask": np.ones(512, bool)},
        {"mask": np.full(512, 3.0)},
        {"softcap": 1e5},
    ],
)
def test_what_leaves_the_weights_alone_leaves_the_survey_alone(change):
    got, columns = row(**change), ["beta", "horizon", "s2", "effective_dim", "edge"]
    assert got.edge_applies
    assert_allclose(got[columns].tolist(), row()[columns].tolist())


@pytest.mark.parametrize("low", [-1e4, np.finfo(np.float32).min, -np.inf])
def test_a_very_low_bias_counts_as_a_mask(low):
    allowed = np.arange(512) < 400
    got, expected = row(mask=np.where(allowed, 0, low)), row(mask=allowed)
    assert (got.beta, got.reason) == (expected.beta, expected.reason)


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        (Head(Q, K, scale=0.5), "no bulk"),
        (Head(Q, K, scale=1e200), "no bulk"),
        (Head(Q, K, scale=0), "hardly vary"),
        (Head(Q, K, mask=np.eye(512, dtype=bool)), "hardly vary"),
        (Head(0 * Q, 0 * K + 0.1), "queries and keys are the same for all tokens"),
        (Head(*np.tile(NOISE[:4].reshape(2, 2, 64), 3200)), "rho is outside the range"),
    ],
)
def test_the_edge_alone_can_be_missing_and_the_reason_says_why(head, reason):
    got = survey(head).drop(columns=["layer", "index"]).iloc[0]
    assert list(got.index[got.isna()]) == ["edge"]
    assert not got.edge_applies
    assert reason in got.reason


def test_column_types_do_not_depend_on_the_heads():
    table = survey([Head(Q[:9], K[:9], layer=1), Head(Q[:5], K[:5])])
    assert table.layer.isna().tolist() == [False, True]
    assert survey([]).dtypes.equals(table.dtypes)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"heads\[1\] must be a Head; got ndarray"):
        survey([Head(Q, K), Q])
    with pytest.raises(TypeError, match="heads must be a Head or a list"):
        survey("heads.npz")
    with pytest.raises(ValueError, match=r"heads\[0\] has one token"):
        survey(Head([[1]], [[1]]))
