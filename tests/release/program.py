"""What a user of attnlib can rely on: its interface, and a program's results.

`record.py` runs this with the attnlib of a release. Add to it what a release adds, and
change nothing that a record holds.
"""

import contextlib
import functools
import inspect
import io
import tempfile
from pathlib import Path

import numpy as np

import attnlib
from attnlib import explorers, plots


def parameters(function):
    """Return the name, kind and default of each parameter."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def members(instance):
    """Return the parameters of each public method, and None for each attribute."""
    found = {name: getattr(instance, name) for name in dir(instance) if name[0] != "_"}
    return {
        name: parameters(member) if inspect.ismethod(member) else None
        for name, member in found.items()
    }


def controls(widget):
    """Return the values at the ends of each control of a widget, or all its options."""
    traits = widget.traits().items()
    found = {name: t.control_of(widget) for name, t in traits if hasattr(t, "control")}
    return {
        name: list(control.get("options") or (control["low"], control["high"]))
        for name, control in found.items()
    }


def small_head():
    q, k, v = np.random.default_rng(0).standard_normal((3, 8, 2))
    return attnlib.Head(q, k, v)


def widget(name):
    words, head = list("abcdefgh"), small_head()
    needs = {"KeysExplorer": [head], "SentenceExplorer": [words, {"one": head}]}
    return getattr(explorers, name)(*needs.get(name, []))


def interface():
    """Return the parameters of every public callable, by its dotted name."""
    found = {}
    for module in attnlib, plots, explorers:
        for name in module.__all__:
            value = getattr(module, name)
            has_signature = callable(value) and name != "ClaimError"
            signature = parameters(value) if has_signature else None
            found[f"{module.__name__}.{name}"] = signature
    head = small_head()
    instances = {
        "BulkLaw": attnlib.BulkLaw(1, 1),
        "MarchenkoPastur": attnlib.MarchenkoPastur(1),
        "tracy_widom": attnlib.tracy_widom,
        "GaussianHead": attnlib.GaussianHead(1),
        "Head": head,
        "decompose()": attnlib.decompose(head.q, 1),
        "rotation_test()": attnlib.rotation_test(head, draws=1, rng=0),
        "token_budget()": attnlib.token_budget(head, draws=1, rng=0),
    }
    for owner, instance in instances.items():
        found |= {f"{owner}.{name}": p for name, p in members(instance).items()}
    return found


def attention():
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, 3, 2))
    yield "weights", attnlib.attention_matrix(q, k, scale=2, causal=True)
    yield "boolean mask", attnlib.attend(q, k, v, mask=[True, False, True])
    yield "float mask", attnlib.attend(q, k, v, mask=[0.5, -np.inf, 0])
    q, k, v = np.random.default_rng(1).standard_normal((3, 700, 2))
    yield "long context", attnlib.attend(q, k, v, causal=True)[::233]


def spectrum():
    matrix = attnlib.sample_attention(500, 125, 0.5, rng=0)
    yield "top values", attnlib.singular_values(matrix, 3)
    yield "wide head", attnlib.sample_attention(3, 50, 1, causal=True, rng=0)
    yield "features", attnlib.decompose(np.eye(2, 3), 0.5).F
    yield "edge", attnlib.bulk_edge([0.5, 1], 4)
    yield "map", [attnlib.silverstein_map(0.1, 1, 1, derivative=d) for d in range(3)]
    yield "regimes", [attnlib.regime(1000, 1000, beta) for beta in (0.5, 1.5, 3)]
    yield "outlier chance", attnlib.outlier_probability(1000, 1000, 1)

    bulk, wishart, x = attnlib.BulkLaw(0.5, 4), attnlib.MarchenkoPastur(4), [0.05, 2]
    for name, law in [("bulk", bulk), ("wishart", wishart)]:
        yield name, [*law.support(), *law.pdf(x), *law.cdf(x), law.moment(3)]
    yield "gap", bulk.intervals
    yield "bulk quantiles", bulk.ppf([0.3, 0.75, 0.9])
    yield "at the edge", [bulk.q_star, bulk.edge_scale, bulk.spike_threshold]
    yield "off the support", [bulk.outlier(9), bulk.stieltjes(-1)]
    yield "atom and series", [wishart.atom, wishart.moment_series(0.1)]
    law = attnlib.tracy_widom
    yield "Tracy-Widom", [law.pdf(-1), law.cdf(-3), law.sf(8), law.ppf(0.95)]


def tokens():
    head = attnlib.GaussianHead([[0.2, 1], [0, 0.3]], cov=[[2, 1], [1, 1]], mean=[1, 0])
    x, context = [0.3, -0.2], head.sample_tokens(50, rng=0)
    yield "horizon", head.horizon
    yield "outputs", [head.population(x), head.empirical(x, context)]
    yield "covariance", head.clt_covariance(x)
    yield "one dimension", attnlib.attend_1d([-1, 2], context[:, 0], 0.7)
    yield "error", attnlib.l2_error(context[:, 0], 0.7)
    for n in 100, 1e30:
        yield f"errors at {n}", attnlib.sample_l2_error(n, 1, size=2, rng=0)
    yield "exponents", [attnlib.guaranteed_exponent(1), attnlib.sharp_exponent(1)]


def heads():
    q, k, v = np.random.default_rng(0).standard_normal((3, 256, 16))
    plain = attnlib.Head(q / 2, k, v, layer=0, index=0)
    capped = attnlib.Head(q, k, causal=True, softcap=2, layer=0, index=1)
    with tempfile.TemporaryDirectory() as folder:
        attnlib.save_heads(Path(folder, "heads.npz"), [plain, capped])
        table = attnlib.survey(attnlib.load_heads(Path(folder, "heads.npz")))
    for column in table:
        yield f"survey's {column}", table[column].tolist()
    test = attnlib.rotation_test(plain, draws=4, rng=0)
    yield "rotation test", [test.statistic, test.pvalue, *test.null_distribution]
    for options in {}, {"keep": [0, -1]}, {"replace": True}:
        budget = attnlib.token_budget(plain, 0.1, method="uniform", rng=0, **options)
        numbers = [budget.n_keys, budget.predicted_error, budget.effective_keys]
        verdicts = [budget.valid, budget.confirmed, budget.whole_context]
        yield f"budget {options}", [*numbers, budget.predict(10), *verdicts]


def added_in_0_2():
    yield "causal edge", [attnlib.causal_edge(0.5, rho) for rho in (0.25, 4)]
    yield "ladder", attnlib.limit_singular_values([0.5, 0.3], 6)
    yield "ladder with a mean", attnlib.limit_singular_values(0.4, 3, mean=0.5)
    laws = attnlib.BulkLaw(0.5, 0.5), attnlib.MarchenkoPastur(0.5), attnlib.tracy_widom
    for name, law in zip(["bulk", "wishart", "Tracy-Widom"], laws, strict=True):
        centre = [law.mean(), law.var(), law.std(), law.median(), *law.interval(0.9)]
        yield f"{name} as in SciPy", [*centre, law.sf(1), law.isf(0.1)]
        yield f"{name} draws", law.rvs(3, rng=0)

    q, k, v = np.random.default_rng(0).standard_normal((3, 256, 16))
    head = attnlib.Head(q, k, v, causal=True, layer=0, index=0, name="a.attn")
    late = {"queries": slice(-32, None), "relative_to": "output", "keep": [0]}
    search = np.random.SeedSequence(0).spawn(1)[0]  # the draws that the records hold
    for method in "uniform", "weighted", "top", "window":
        for name, options in ("all", {"queries": slice(None)}), ("late", late):
            budget = attnlib.token_budget(
                head, 0.3, method=method, rng=search, **options
            )
            numbers = [budget.n_keys, budget.formula_keys, budget.predicted_error]
            yield f"budget by {method}, {name}", [*numbers, budget.n_kept]
    table = attnlib.compare_budgets([head], 0.3, queries=slice(None), rng=search)
    for column in table:
        yield f"compare_budgets's {column}", table[column].tolist()


def added_in_0_3():
    laws = attnlib.BulkLaw(0.5, 0.5), attnlib.MarchenkoPastur(0.5), attnlib.tracy_widom
    yield "log densities", [law.logpdf(1) for law in laws]
    X = np.random.default_rng(0).standard_normal((8, 64))
    X -= X.mean(axis=1, keepdims=True)
    design = {"sigma": 0.1, "head_dim": 16, "mlp_width": 256, "causal": True}
    yield "cosines", attnlib.predict_cosines(X, 3, **design, rng=0)


def added_in_0_4():
    X = np.random.default_rng(0).standard_normal((32, 64))
    design = {"sigma": 0.1, "head_dim": 16, "n_heads": 2, "qk_norm": True}
    for norm in "pre", "post", "both":
        yield (
            f"blocks, {norm}",
            attnlib.predict_cosines(X, 3, **design, norm=norm, rng=0),
        )
    q, k, v = np.random.default_rng(0).standard_normal((3, 256, 16))
    head = attnlib.Head(q, k, v, causal=True, layer=0, index=0)
    yield "default budget", attnlib.token_budget(head, 0.3, rng=0).formula_keys


def heads_to_store():
    """Return heads that use every field of the head file."""
    x = np.arange(6.0).reshape(3, 2) / 4
    options = {"scale": 0.1, "causal": True, "softcap": 30, "layer": 0, "index": 11}
    return [
        attnlib.Head(x, -x, mask=np.eye(3, dtype=bool)),
        attnlib.Head(x, x, x[:, :1], mask=[0.5, -np.inf, 0], name="a.attn", **options),
    ]


def checks():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        attnlib.check("a", 1.77, 1.79, rtol=0.03)
        attnlib.check_rejects("b", 1.77, 1.14, atol=0.1)
        attnlib.check_below("c", [1, 2], 3)
        attnlib.check_above("d", 4, 3)
    yield "lines", printed.getvalue().splitlines()


@functools.cache
def results():
    added = added_in_0_2, added_in_0_3, added_in_0_4
    parts = attention, spectrum, tokens, heads, *added, checks
    return {name: np.asarray(x).tolist() for part in parts for name, x in part()}
