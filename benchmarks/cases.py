"""The benchmarks. Each checks its answer against its peer's, and returns table rows.

A peer gets the same input in the same precision, and is asked for the same accuracy.
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose
from scipy import special
from scipy.optimize import elementwise
from scipy.sparse.linalg import svds

import attnlib


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    result: str
    met: bool = True  # its goal; a miss is reported to whoever runs the benchmark


def timed(function: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the shortest time of a call, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_turns(functions: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Return the shortest time of each; a slow spell of the machine meets them all."""
    times = np.empty((rounds, len(functions)))
    for turn, i in np.ndindex(times.shape):
        time.sleep(0.2)  # the threads of the last call spin for a while
        times[turn, i] = timed(functions[i], 1)[0]
    return times.min(axis=0).tolist()


def peak_bytes() -> int:
    """Return the most resident memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def race(work: str, ours: float, peer: str, theirs: float, goal: float = 0) -> Row:
    ratio = theirs / ours
    result = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"
    theirs_shown = f"{peer}: {duration(theirs)}"
    return Row(work, duration(ours), theirs_shown, f"{result} the speed", ratio >= goal)


def _quartic_density(x: Any, beta: float, rho: float) -> Any:
    """Chapter 4's route, with all the quartics solved in one call."""
    b, g = beta**2, np.array([rho, rho + np.expm1(beta**2) / beta**2, 1])
    quartics = np.convolve(g, g) - np.outer(x / b, [0, 0, rho, 1, 0])
    companions = np.tile(np.eye(4, k=-1), (len(x), 1, 1))
    companions[:, 0] = -quartics[:, 1:] / quartics[:, :1]
    w = np.linalg.eigvals(companions)
    q = w / (b * np.polyval(g, w))
    return np.max(abs(q.imag) * (rho * abs(w) ** 2 < 1), axis=1) / np.pi


def density() -> list[Row]:
    from rmtool import AtimesWish, Lmz2pdf, shiftA, wishartpol
    from sympy import Rational

    x = np.linspace(0.05, 8.9, 1000)

    def rmtool() -> Any:
        population = shiftA(wishartpol(1), Rational(np.e - 2))
        return Lmz2pdf(AtimesWish(population, 1), x).best_density()

    fast, pdf = timed(lambda: attnlib.BulkLaw(1, 1).pdf(x), 20)
    plain, by_roots = timed(lambda: _quartic_density(x, 1, 1), 20)
    slow, by_rmtool = timed(rmtool, 5)
    assert_allclose([by_roots, by_rmtool], [pdf, pdf], rtol=1e-6)
    return [
        race("`BulkLaw` and its density at 1,000 points", fast, "rmtool", slow, 20),
        race("The same", fast, "`eigvals` for the roots of the quartic", plain),
    ]


def _minimised_edge(beta: Any, rho: Any) -> Any:
    def silverstein(share: Any, a: Any, b: Any, rho: Any) -> Any:
        q = share / (a + b * (1 + rho**0.5) ** 2)  # a share of the first branch
        z = b * q / (1 - a * q)
        root = np.sqrt(np.maximum((1 + (rho - 1) * z) ** 2 - 4 * rho * z, 0))
        return 2 / (1 + (rho - 1) * z + root) / (q * (1 - a * q))

    args = np.expm1(beta**2) - beta**2, beta**2, rho
    around = elementwise.bracket_minimum(silverstein, 0.7, xmin=0, xmax=1, args=args)
    return elementwise.find_minimum(silverstein, around.bracket, args=args).f_x


def edges() -> list[Row]:
    rng, pairs = np.random.default_rng(0), 10**6
    beta, rho = rng.uniform(0.1, 2, pairs), 10 ** rng.uniform(-1, 1, pairs)
    fast, edge = timed(lambda: attnlib.bulk_edge(beta, rho), 5)
    slow, expected = timed(lambda: _minimised_edge(beta, rho), 2)
    assert_allclose(edge, expected, rtol=1e-12)
    return [race("`bulk_edge` on 10⁶ pairs", fast, "`find_minimum`", slow)]


def quantiles() -> list[Row]:
    probabilities = (np.arange(1000) + 0.5) / 1000
    first, x = timed(lambda: attnlib.tracy_widom.ppf(probabilities), 1)
    later, _ = timed(lambda: attnlib.tracy_widom.ppf(probabilities))
    assert_allclose(attnlib.tracy_widom.cdf(x), probabilities, rtol=1e-10)
    ours = f"{duration(later)}; the first call {duration(first)}"
    return [Row("`tracy_widom.ppf` at 1,000 points", ours, "none", "", first < 0.1)]


def drawing() -> list[Row]:
    n, p = 4000, 1000

    def theirs() -> Any:
        # The same random numbers as ours, so that the answers can be compared.
        q, k = np.random.default_rng(0).standard_normal((2, n, p), dtype=np.float32)
        return special.softmax(0.5 / p**0.5 * q @ k.T, axis=1)

    fast, matrix = timed(lambda: attnlib.sample_attention(n, p, 0.5, dtype="f4", rng=0))
    slow, expected = timed(theirs)
    assert_allclose(matrix, expected, rtol=1e-4)
    work = "`sample_attention`, ℓ = 4,000, ρ = 4, float32"
    return [race(work, fast, "SciPy's `softmax`", slow)]


def top_values() -> list[Row]:
    matrix = attnlib.sample_attention(4000, 1000, 0.5, dtype=np.float32, rng=0)
    peer = partial(svds, k=6, return_singular_vectors=False, rng=0)
    expected = np.sort(peer(matrix.astype(float)))

    runs = [partial(attnlib.singular_values, matrix, 6), partial(peer, matrix)]
    assert_allclose([np.sort(run()) for run in runs], [expected] * 2, rtol=1e-5)
    ours, theirs = in_turns(runs, 5)
    work = "`singular_values`, the top six of that matrix"
    return [race(work, ours, "`svds`, which can miss a repeated value", theirs)]


def large_matrix() -> list[Row]:
    n = 16_000
    draw = partial(attnlib.sample_attention, n, n // 16, 0.5, dtype=np.float32, rng=0)
    seconds, values = timed(lambda: attnlib.singular_values(draw(), 6), 1)
    peak, size = peak_bytes(), 4 * n * n
    assert_allclose(n * values[1] ** 2, attnlib.bulk_edge(0.5, 16), rtol=0.03)
    return [
        Row(
            "Both steps at ℓ = 16,000, ρ = 16",
            f"{duration(seconds)}, {peak / 1e9:.2f} GB",
            f"the matrix alone: {size / 1e9:.2f} GB",
            f"{peak / size:.2f}× the memory",
            peak <= 1.3 * size,
        )
    ]


def one_dimension() -> list[Row]:
    tokens = np.random.default_rng(0).standard_normal((10**6, 1))
    x = np.linspace(-4, 4, 1000)[:, None]
    fast, output = timed(lambda: attnlib.attend_1d(x, tokens[:, 0], 1), 5)
    # At p = 1 this is faster than torch, and than SciPy's softmax in blocks.
    slow, expected = timed(lambda: attnlib.attend(x, tokens, tokens), 2)
    assert_allclose(output, expected, rtol=0, atol=1e-12)
    work = "`attend_1d`, 10⁶ tokens, 10³ queries"
    return [race(work, fast, "`attend`, which computes every score", slow)]


def many_keys(dtype: str) -> list[Row]:
    import torch

    rng = np.random.default_rng(0)
    q = rng.standard_normal((10**4, 64), dtype=dtype)
    k, v = rng.standard_normal((2, 10**5, 64), dtype=dtype)
    before = peak_bytes()
    output = attnlib.attend(q, k, v)
    extra = peak_bytes() - before
    tensors = [torch.from_numpy(array)[None, None] for array in (q, k, v)]
    fused = partial(torch.nn.functional.scaled_dot_product_attention, *tensors)
    assert_allclose(output, fused()[0, 0], rtol=0, atol=100 * np.finfo(dtype).eps)
    fast, slow = in_turns([partial(attnlib.attend, q, k, v), fused], 2)
    work = f"`attend`, 10⁵ keys, 10⁴ queries, p = 64, {dtype}"
    row = race(work, fast, "torch's fused attention", slow)
    return [row._replace(ours=f"{row.ours}, {extra / 1e6:.0f} MB extra")]


def huge_context() -> list[Row]:
    (short, near), (long, far) = (
        timed(lambda n=n: attnlib.sample_l2_error(n, 0.3, size=1000, rng=0))
        for n in (1e8, 1e100)
    )
    # Below the threshold, the error times the root of n has the same law at both.
    assert_allclose(1e50 * np.median(far), 1e4 * np.median(near), rtol=0.15)
    return [
        Row(
            "1,000 draws of `sample_l2_error`, n = 10¹⁰⁰",
            duration(long),
            f"itself at n = 10⁸: {duration(short)}",
            f"{long / short:.2g}× the time",
            long <= 3 * short,
        )
    ]


def many_heads() -> list[Row]:
    arrays = np.random.default_rng(0).standard_normal((144, 2, 256, 64))
    heads = [attnlib.Head(2.4 * q, k) for q, k in arrays]
    fast, table = timed(lambda: attnlib.survey(heads), 2)
    bare, values = timed(
        lambda: np.linalg.svd([head.weights() for head in heads], compute_uv=False)
    )
    assert_allclose(table[["s1", "s2"]], values[:, :2], rtol=1e-10)
    work = "`survey` of 144 random heads of BERT's size, 256 tokens"
    peer = f"their `svd` alone: {duration(bare)}"
    return [Row(work, duration(fast), peer, f"{fast / bare:.2g}× the time", fast < 10)]


def rotations() -> list[Row]:
    q, k = np.random.default_rng(0).standard_normal((2, 1024, 64))
    test = partial(attnlib.rotation_test, attnlib.Head(q / 2, k), rng=0)

    def by_svds(weights: Any) -> float:
        single, tol = weights.astype(np.float32), np.finfo(np.float32).eps ** 0.25
        return svds(single, 2, tol=tol, return_singular_vectors=False, rng=0).min()

    (fast, ours), (slow, theirs) = timed(test, 1), timed(lambda: test(by_svds), 1)
    assert_allclose(ours.null_distribution, theirs.null_distribution, rtol=1e-4)
    work = "`rotation_test`, 1,024 tokens, 199 draws"
    return [race(work, fast, "itself, with `svds` in float32 as the statistic", slow)]


CASES = [
    density,
    edges,
    quantiles,
    drawing,
    top_values,
    large_matrix,
    one_dimension,
    partial(many_keys, "float64"),
    partial(many_keys, "float32"),
    huge_context,
    many_heads,
    rotations,
]
