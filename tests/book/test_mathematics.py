"""What the explorers' JavaScript computes, against attnlib. This needs no site."""

import itertools

import numpy as np
import pytest
from scipy import stats

import attnlib
from attnlib.explorers import AttentionExplorer, KeysExplorer, LadderExplorer
from attnlib.explorers._bundle import bundle
from attnlib.explorers._parameters import settings
from attnlib.explorers._random import normals, uniforms
from attnlib.explorers._visibility import _edge_and_outlier
from attnlib.heads.selection import METHODS
from attnlib.spectrum.finite_size import spike, top_score
from tests.explorers.examples import HEADS, MAKERS, OPENINGS


def assert_close(actual, desired, atol=0):
    np.testing.assert_allclose(actual, desired, rtol=1e-6, atol=atol)


def grid(**axes):
    return pytest.mark.parametrize(list(axes), list(itertools.product(*axes.values())))


@pytest.fixture(scope="module")
def compute(browser):
    """Call ``compute`` in the very module that a widget ships."""
    with browser.new_page() as page:
        modules = {}

        def call(kind, then="result", **parameters):
            if kind == "visibility":
                parameters["fixed"] = "rho" if "rho" in parameters else "head_dim"
            if kind not in modules:
                modules[kind] = page.evaluate_handle(
                    """source => import(URL.createObjectURL(
                        new Blob([source], {type: "text/javascript"})))""",
                    bundle(f"{kind}.js"),
                )
            return modules[kind].evaluate(
                f"(module, p) => {{ const result = module.compute(p); return {then} }}",
                parameters,
            )

        yield call


@grid(beta=[0, 0.05, 1, 3], rho=[0.25, 1.19, 32], seed=[2**32 - 1])
def test_attention(compute, beta, rho, seed):
    result = compute("attention", beta=beta, rho=rho, seed=seed)
    matrix, p = AttentionExplorer(beta=beta, rho=rho, seed=seed)._matrix()
    assert_close(result["matrix"], matrix)
    # The first value is at least 1; through AA' the tiny ones are not relatively exact.
    assert_close(result["values"], attnlib.singular_values(matrix), atol=1e-6)
    assert_close(result["edge"], attnlib.bulk_edge(beta, 128 / p) if beta else 0)


@grid(beta=[0.2, 0.5, 1, 1.5], rho=[0.125, 0.958, 1, 1.04, 2.49, 2.5, 5.1, 32])
def test_silverstein(compute, beta, rho):
    result, law = compute("silverstein", beta=beta, rho=rho), attnlib.BulkLaw(beta, rho)
    assert_close(np.ravel(result["support"])[1:], np.ravel(law.intervals)[1:])
    assert_close(result["critical"][-1]["q"], law.q_star)
    for graph in result["branches"] + result["falls"]:
        assert_close(graph["xs"], attnlib.silverstein_map(graph["qs"], beta, rho))
    for graph in result["falls"]:
        assert (np.diff(graph["xs"]) < 0).all()
    for piece in result["exact"]:
        assert_close(piece["density"], law.pdf(piece["xs"]))
    mean, guess = law.moment(1), result["guess"]
    wishart = attnlib.MarchenkoPastur(1).pdf(np.array(guess["xs"]) / mean) / mean
    assert_close(guess["density"], wishart)
    around = result["opening"] * np.array([1 - 1e-6, 1 + 1e-6])
    assert [len(attnlib.BulkLaw(beta, r).intervals) for r in around] == [1, 2]


@grid(rho=[0.125, 1, 64], beta=[0.25, 0.75, 1, 1.5, 3.5], n=[100, 1e3, 1e6, 1e11, 1e16])
def test_visibility(compute, rho, beta, n):
    result = compute("visibility", beta=beta, rho=rho, n_tokens=float(n))
    law = attnlib.BulkLaw(beta, rho)
    assert_close(result["edge"], law.edge)
    assert result["regime"] == attnlib.regime(n, n / rho, beta)
    if result["regime"] != "no bulk":
        chance = attnlib.outlier_probability(n, n / rho, beta)
        assert_close(result["probability"], chance, atol=1e-200)  # beyond, underflow
        median = law.outlier(spike(n, beta, top_score(n, n / rho, 0.5)))
        assert_close(result["median"], median)
    size = result["sizes"][0]
    scores = np.array([top_score(size, size / rho, u) for u in (0.05, 0.5, 0.95)])
    first = [quantile[0] for quantile in result["quantiles"]]
    assert_close(first, law.outlier(spike(size, beta, scores)) / law.edge)


@grid(rho=[0.125, 1, 512], beta=[0.5, 1, 1.5])
def test_the_length_at_which_the_limit_shows(compute, rho, beta):
    onset = compute("visibility", "result.onset", beta=beta, rho=rho, n_tokens=1e4)
    if onset:
        assert attnlib.regime(0.999 * onset, 0.999 * onset / rho, beta) != "edge"
    later = np.geomspace(1.001 * onset or 100, 1e16, 9)
    assert {attnlib.regime(n, n / rho, beta) for n in later} == {"edge"}


@pytest.mark.parametrize(("p", "beta"), [(16, 0.75), (64, 1.5), (1024, 1.5)])
def test_that_length_and_the_border_for_a_head_that_does_not_grow(compute, p, beta):
    result = compute("visibility", beta=beta, n_tokens=10_000, head_dim=p)
    assert result["regime"] == attnlib.regime(10_000, p, beta)
    assert_close(result["edge"], attnlib.bulk_edge(beta, 10_000 / p))
    around = result["onset"] * np.array([0.999, 1.001])
    assert [attnlib.regime(n, p, beta) for n in around] == ["outliers", "edge"]
    around = result["lastEdge"][15] * np.array([0.999, 1.001])  # at 10⁵ tokens
    assert [attnlib.regime(1e5, p, b) for b in around] == ["edge", "outliers"]


def test_a_real_shape_has_a_regime_and_a_dimension_below_one_has_none(compute):
    real, none = (
        compute("visibility", beta=1.2, rho=512, n_tokens=n) for n in (32_768, 500)
    )
    assert_close(real["probability"], attnlib.outlier_probability(32_768, 64, 1.2))
    assert none["regime"] == "none: p < 1"


@pytest.mark.parametrize("rho", [0.125, 1, 8, 16, 64])
def test_the_map_has_the_borders_of_regime(compute, rho):
    result = compute("visibility", beta=1, rho=rho, n_tokens=100)
    for n, border in zip(np.geomspace(1e2, 1e16, 71), result["lastEdge"], strict=True):
        below = np.linspace(0.25, border * (1 - 1e-6), 3)
        assert {attnlib.regime(n, n / rho, beta) for beta in below} == {"edge"}
        assert attnlib.regime(n, n / rho, border * (1 + 1e-6)) != "edge"
    sizes = np.geomspace(1e2, 1e4, 11)
    assert_close(attnlib.bulk_edge(result["lastBulk"][:11], rho), sizes)


@pytest.mark.parametrize("shape", [{"rho": 2}, {"head_dim": 64}])
def test_the_still_has_the_outliers_of_the_live_view(compute, shape):
    result = compute("visibility", beta=2, n_tokens=100, **shape)
    sizes = np.array(result["sizes"])
    shapes = np.broadcast_to(shape.get("rho", sizes / 64), sizes.shape)
    scores = [top_score(n, n / rho, 0.95) for n, rho in zip(sizes, shapes, strict=True)]
    edge, outliers = _edge_and_outlier(sizes, shapes, 2, np.array(scores))
    assert_close(result["quantiles"][2], outliers / edge)


@grid(x=[(0, 0), (2.5, 2.5), (-1, 2)], n=[8, 2048], correlation=[-0.9, 0, 0.6])
def test_tilting(compute, x, n, correlation):
    result = compute("tilting", x1=x[0], x2=x[1], n=n, correlation=correlation, seed=3)
    head = attnlib.GaussianHead(np.eye(2), cov=[[1, correlation], [correlation, 1]])
    tokens = normals(3, 0, 2 * n).reshape(n, 2) @ np.linalg.cholesky(head.cov).T
    weights = attnlib.attention_matrix([x], tokens, scale=1)[0]
    assert_close(result["tokens"], tokens)
    assert_close(result["weights"], weights)
    assert_close(result["output"], head.empirical(x, tokens))
    assert_close(result["limit"], head.population(x))
    assert_close(result["effective"], 1 / (weights @ weights))


@grid(n=[8, 91, 16384], tau=[0, 0.3, 0.7, 1, 2], seed=[0, 11])
def test_context(compute, n, tau, seed):
    result, x = compute("context", n=n, tau=tau, seed=seed), np.linspace(-4, 4, 161)
    assert len(result["contexts"]) == 5
    for stream, context in enumerate(result["contexts"]):
        tokens = normals(seed, stream, 16384)
        outputs = attnlib.attend_1d(x, tokens[:n], tau)
        weighted = (outputs - tau * x) ** 2 * stats.norm.pdf(x)
        assert_close(context["outputs"], outputs)
        assert_close(context["weighted"], weighted, atol=1e-6 * weighted.max())
        assert_close(context["levels"], [tokens[:n].min(), tokens[:n].max()])
        assert_close(context["error"], attnlib.l2_error(tokens[:n], tau))
        errors = [attnlib.l2_error(tokens[: 2**k], tau) for k in range(3, 15)]
        assert_close(context["errors"], errors)
    variance = attnlib.GaussianHead(tau).clt_covariance(x[:, None]).ravel()
    assert_close(result["deviations"], np.sqrt(variance / n))
    assert_close(result["guaranteed"], attnlib.guaranteed_exponent(tau))
    assert_close(result["sharp"], attnlib.sharp_exponent(tau))


@grid(n=[10, 1e6, 1e12], tau=[0, 0.2, 2])
def test_balance(compute, n, tau):
    terms = "[result.central(result.radius), result.tail(result.radius), result.level]"
    known = {"post": attnlib.guaranteed_exponent(tau), "sharp": 0.5 / (1 + 2 * tau**2)}
    for growth, exponent in known.items():
        setting = {"n": n, "tau": tau, "growth": growth}
        assert_close(compute("balance", terms, **setting), [n**-exponent] * 3)
        assert_close(compute("balance", "result.exponent", **setting), exponent)


@grid(head=list(OPENINGS), query=[0, 6, 14], sharpness=[0, 0.3, 1, 1000])
def test_sentence(compute, head, query, sharpness):
    data, real = MAKERS["SentenceExplorer"]()._data(), OPENINGS[head]
    result = compute("sentence", head=head, query=query, sharpness=sharpness, **data)
    hotter = attnlib.Head(real.q, real.k, scale=sharpness * real.scale, causal=True)
    weights = hotter.weights()[query]
    assert_close(result["weights"], weights, atol=5e-5)  # the scores have five digits
    assert result["seen"] == [j <= query for j in range(15)]
    assert result["effective"] == pytest.approx(1 / (weights @ weights), rel=2e-4)


@grid(n=[32, 724], seed=[0, 5], horizon=[0.2, 0.5, 0.7, 0.71, 1.2])
def test_ladder_against_the_whole_matrix(compute, n, seed, horizon):
    result = compute("ladder", horizon=horizon, n_tokens=n, seed=seed)
    x, k = (normals(seed, stream, n)[:, None] for stream in (0, 1))
    exact = attnlib.singular_values(attnlib.attention_matrix(x, k, scale=horizon))[:5]
    np.testing.assert_allclose(result["values"], exact, rtol=1e-3)
    # The still merges more crudely, and a pixel of it is 2%.
    still = LadderExplorer(seed=seed)._values(horizon, n)
    np.testing.assert_allclose(still, exact, rtol=0.01)
    if horizon < 0.5**0.5:
        assert_close(result["limit"], attnlib.limit_singular_values(horizon, 5))
    else:
        assert result["limit"] is None


def test_ladder_on_many_tokens_against_much_narrower_bins(compute):
    result = compute("ladder", horizon=1.2, n_tokens=2**18, seed=1)
    expected = LadderExplorer(seed=1)._values(1.2, 2**18, width=0.008)
    for values in result["values"], result["byHorizon"][-1], result["byLength"][-1]:
        np.testing.assert_allclose(values, expected, rtol=1e-3)


def read_keys(compute, explorer):
    data = explorer._data()
    readings = compute("keys", "result.readings", **settings(explorer), **data)
    return {reading["method"]: reading for reading in readings}


@grid(index=[0, 1, 3], causal=[True, False], n=[1, 16, 200, 256])
def test_keys_are_those_of_the_library(compute, index, causal, n):
    real = HEADS[index]
    head = attnlib.Head(real.q, real.k, real.v, causal=causal)
    explorer = KeysExplorer(head, query=170, n=n, seed=n + index)
    readings = read_keys(compute, explorer)
    assert set(readings) == set(METHODS)
    for method, reading in readings.items():
        _, read, error = explorer._read(method)
        assert sorted(reading["keys"]) == np.flatnonzero(read).tolist()
        # The page has the scores to five digits.
        assert reading["error"] == pytest.approx(error, rel=1e-3, abs=1e-12)


def test_an_empty_sample_by_weight_reads_the_heaviest_key(compute):
    explorer = KeysExplorer(HEADS[0], n=1)
    weights = HEADS[0].weights()[-1]
    explorer.seed = next(s for s in range(99) if all(uniforms(s, 0, 256) > weights))
    assert read_keys(compute, explorer)["weighted"]["keys"] == [weights.argmax()]
