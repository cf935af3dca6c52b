"""How many keys a head needs."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Seed, count, flag, generator, scalar
from attnlib.heads._display import InWords
from attnlib.heads._output_error import ENOUGH_KEYS, SLACK, Queries, Rule, rule_for
from attnlib.heads._progress import progress
from attnlib.heads.head import Head, head_list, one_head
from attnlib.heads.selection import METHODS, one_method, token_positions

if TYPE_CHECKING:
    import pandas as pd

_MOST_OF_THE_CONTEXT = 0.9
_UNITS = {"values": "the spread of the values", "output": "the size of the output"}
_PLANS = {
    "uniform": "Sampling {} of {} keys",
    "weighted": "Sampling by weight, on average, {} of {} keys",
    "top": "Reading the heaviest {} of {} keys",
    "window": "Reading the nearest {} of {} keys",
}


@dataclass(frozen=True, eq=False, repr=False)
class TokenBudget(InWords):
    r"""What :func:`token_budget` returns. It prints, and displays, in words.

    Attributes
    ----------
    n_keys : int
        The budget for each query. It does not count the kept keys.
    predicted_error, simulated_error : float
        The error at ``n_keys`` by the formula, and by a simulation that took no
        part in finding it.
    effective_keys : float
        :math:`n/(N\sum_j A_j^2)` for ``"uniform"`` and
        :math:`1/\sum_j A_j(\theta-A_j)_+` for ``"weighted"``, summed over the keys
        that are not kept: the harmonic mean over the queries that are not exact.
        It is inf if all are exact, and for the other methods.
    valid : bool
        Whether ``effective_keys`` exceeds 30. Otherwise the formula can be far off,
        most of all for uniform samples of a head that picks out single keys.
    confirmed : bool
        Whether the simulated error is at most 1.1 times the target. Few queries or
        draws may fail this by chance, as a sharp head errs rarely and much.
    whole_context : bool
        Whether the budget and the kept keys use 90% of the allowed pairs of query
        and key.
    method : str
        As given.
    n_kept : int
        How many keys `keep` names, which are read besides ``n_keys``.
    expected : bool
        Whether ``n_keys`` is only the mean number read, as for ``"weighted"``.
    formula_keys : int
        The budget by the formula alone. Where it is less than ``n_keys``, it missed
        the target in simulation.
    """

    n_keys: int
    predicted_error: float
    simulated_error: float
    effective_keys: float
    valid: bool
    confirmed: bool
    whole_context: bool
    method: str
    n_kept: int
    expected: bool
    formula_keys: int
    _rule: Rule
    _target: float

    def predict(self, n_keys: int) -> float:
        """Return the error with `n_keys` keys, by the formula."""
        return self._rule.predict(count("n_keys", n_keys, 1, 1e18))

    def simulate(self, n_keys: int, *, draws: int = 50, rng: Seed = None) -> float:
        """Return the error with `n_keys` keys, by simulation."""
        n_keys = count("n_keys", n_keys, 1, 1e18)
        return self._rule.simulate(n_keys, count("draws", draws), generator(rng))

    def __str__(self) -> str:
        n_tokens = len(self._rule.queries.values)
        plan = _PLANS[self.method].format(self.n_keys, n_tokens)
        plan += " with replacement" if self._rule.replace else ""
        plan += f" and keeping {self.n_kept} more" if self.n_kept else ""
        plan = "Keeping every key" if self.n_kept == n_tokens else plan
        # Anything below 1e-7 is rounding, which differs between processors.
        plan += f" gives an error of {round(self.predicted_error, 7):.2g}"
        if self.method in ("uniform", "weighted"):
            simulated = round(self.simulated_error, 7)
            plan += f" by the delta method and {simulated:.2g} in simulation"
        unit = _UNITS[self._rule.queries.relative_to]
        sentences = [f"The target is an error of {self._target:g}, relative to {unit}."]
        sentences.append(f"{plan}.")
        if not self.valid:
            sentences.append("Too few keys carry weight to trust the delta method.")
        if self.formula_keys < self.n_keys:
            sentences.append(
                f"The formula's budget of {self.formula_keys} missed the target, so "
                "this one was found by simulation."
            )
        if not self.confirmed:
            sentences.append("The simulation misses the target: try more draws.")
        if self.whole_context:
            sentences.append(
                f'With method="{self.method}", that is about the whole context; '
                "compare_budgets shows whether another rule needs fewer keys."
            )
        return " ".join(sentences)


def token_budget(
    head: Head,
    rel_error: float = 0.1,
    *,
    method: str = "weighted",
    queries: ArrayLike | slice | None = None,
    relative_to: str = "values",
    keep: ArrayLike | slice = (),
    replace: bool = False,
    draws: int = 50,
    rng: Seed = None,
) -> TokenBudget:
    r"""Find how many keys each query must read to reproduce the output of a head.

    A query has weights :math:`A_j`, which sum to one, on the :math:`N` keys that
    its mask allows, and the output :math:`T=\sum_j A_jv_j`. It reads :math:`n` of
    them, and normalises their weights. See :doc:`/book/18-choosing-keys`.

    ``"uniform"``
        A blind sample. By the delta method the mean squared error is
        :math:`\frac{N}{n}\sum_j A_j^2\,|v_j-T|^2`, times :math:`(N-n)/(N-1)`
        without replacement.
    ``"weighted"``
        Each key with chance :math:`\min(1,A_j/\theta)` and weight
        :math:`\max(A_j,\theta)`, where the chances sum to :math:`n`; the heaviest
        key if that leaves none. The delta method gives
        :math:`\sum_j A_j(\theta-A_j)_+|v_j-T|^2`.
    ``"top"``
        The heaviest keys. The error is computed exactly.
    ``"window"``
        The keys nearest the query, which under a causal mask are the latest. The
        error is computed exactly.

    Parameters
    ----------
    head : Head
        It must hold values, and they must not all be equal.
    rel_error : float, optional
        The target, at least 1e-6: the root mean square over queries of the error,
        in the unit that `relative_to` names.
    method : {"weighted", "uniform", "top", "window"}, optional
        How the keys are chosen. A budget holds only for its own rule, so
        :func:`limit_keys` has the same default.
    queries : slice or array_like of int, optional
        Positions of the queries to measure. The default is all, as is
        ``slice(None)``, but under a causal mask it is the last 64: early queries
        are exact, and would dilute the mean. For a fixed number, time and memory are
        linear in the number of tokens.
    relative_to : {"values", "output"}, optional
        Divide by the root mean square distance from their mean of the values that
        some of these queries see, or by the root mean square norm of the outputs.
    keep : slice or array_like of int, optional
        Positions of keys that are always read, such as ``[0]`` for a sink on the
        first token; negative ones count from the end. The method chooses among the
        others, and a sample is weighted to stand for all of them.
    replace : bool, optional
        Sample with replacement, which needs ``method="uniform"``. Without, a query
        that sees at most :math:`n` keys is exact.
    draws : int, optional
        How many samples each query draws for ``simulated_error``.
    rng : int or numpy.random.Generator, optional
        A seed, or the generator to draw from.

    Returns
    -------
    TokenBudget
        Its ``n_keys`` meets the target, to within a factor 1.1 on the error.

    See Also
    --------
    compare_budgets : The budgets of many heads.
    limit_keys : What a budget does to the loss of a model.

    Notes
    -----
    Bisection finds the :math:`n` at which the formula meets the target and one key
    fewer does not. A simulation then tests it. If it fails, a search by simulation
    raises it until the error is at most the target, and within 7% of it where a
    whole number of keys allows. Only then does the budget depend on `rng`.

    The budget holds for this context, and not for a longer one. ``"weighted"`` and
    ``"top"`` need all the scores: they bound a saving, and are no speed-up.

    References
    ----------
    The weights of ``"weighted"`` are those of Horvitz and Thompson
    :cite:`horvitz1952`. MagicPIG :cite:`chen2024` and vAttention :cite:`desai2025`
    sample by estimated scores. Xiao et al. :cite:`xiao2024` keep sinks and a window.

    Examples
    --------
    >>> q, k, v = np.random.default_rng(0).standard_normal((3, 256, 16))
    >>> budget = token_budget(Head(q / 2, k, v), rel_error=0.1, rng=1)
    >>> budget.n_keys, budget.valid, budget.confirmed, budget.whole_context
    (67, True, True, False)
    >>> top = token_budget(Head(3 * q, k, v), method="top")
    >>> print(top)  # doctest: +NORMALIZE_WHITESPACE
    The target is an error of 0.1, relative to the spread of the values. Reading the
    heaviest 13 of 256 keys gives an error of 0.098.
    """
    head, rel_error = one_head(head), scalar("rel_error", rel_error, 1e-6)
    method, replace = one_method(method), flag("replace", replace)
    if replace and method != "uniform":
        raise ValueError(f'replace needs method="uniform"; got {method!r}')
    draws, random = count("draws", draws), generator(rng)
    rule = rule_for(Queries(head, queries, keep, relative_to), method, replace)
    by_formula, n = rule.budgets(rel_error, random)
    simulated, effective = rule.simulate(n, draws, random), rule.effective_keys(n)
    unread = np.maximum(rule.sizes - n, 0).sum() / rule.queries.allowed.sum()
    return TokenBudget(
        n_keys=n,
        predicted_error=rule.predict(n),
        simulated_error=simulated,
        effective_keys=effective,
        valid=effective > ENOUGH_KEYS,
        confirmed=simulated <= SLACK * rel_error,
        whole_context=bool(1 - unread >= _MOST_OF_THE_CONTEXT),
        method=method,
        n_kept=int(token_positions("keep", keep, len(head.q)).sum()),
        expected=method == "weighted",
        formula_keys=by_formula,
        _rule=rule,
        _target=rel_error,
    )


def compare_budgets(
    heads: Head | Iterable[Head],
    rel_error: float = 0.1,
    *,
    methods: str | Iterable[str] = METHODS,
    queries: ArrayLike | slice | None = None,
    relative_to: str = "values",
    keep: ArrayLike | slice = (),
    rng: Seed = None,
) -> pd.DataFrame:
    """Find the budget of each head under several methods.

    Parameters
    ----------
    heads : Head or iterable of Head
        With values.
    rel_error, queries, relative_to, keep : optional
        As in :func:`token_budget`.
    methods : str or iterable of str, optional
        Some of the methods of :func:`token_budget`; all four by default.
    rng : int or numpy.random.Generator, optional
        With an integer, each entry is what :func:`token_budget` gives for that seed.

    Returns
    -------
    pandas.DataFrame
        A row for each head: ``layer``, ``index``, and ``n_keys`` in a column named
        after each method. Then how they were found: ``n_tokens``, ``rel_error``,
        ``relative_to``, and ``keep`` as text in JSON, such as ``"[0, -1]"``, which
        :func:`limit_keys` reads. A slice is written as the positions that it names
        here, counted from the end if it starts there. Heads straight from
        :func:`capture_heads` add the size of their ``model``. If any head has a
        ``name``, that is the last column. The table survives ``to_csv`` and
        ``read_csv``.

    See Also
    --------
    token_budget : One budget, with its errors.
    limit_keys : Runs a model on the budgets of this table.
    attnlib.plots.head_map : Draws a column of the table.

    Examples
    --------
    >>> q, k, v = np.random.default_rng(0).standard_normal((3, 256, 16))
    >>> heads = [Head(q * (i + 1) / 2, k, v, layer=0, index=i) for i in range(2)]
    >>> table = compare_budgets(heads, rng=1)
    >>> table[["index", "uniform", "weighted", "top", "window", "keep"]]
       index  uniform  weighted  top  window keep
    0      0       86        67   54      99   []
    1      1      129        53   42     138   []
    """
    from attnlib.heads._tables import labelled

    heads, rel_error = head_list(heads), scalar("rel_error", rel_error, 1e-6)
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = [methods]
    budgets: dict[str, list[int]] = {one_method(m, "methods"): [] for m in methods}
    if not budgets:
        raise ValueError(f"methods must name at least one of {METHODS}")
    for i, head in enumerate(progress(heads, "budgets")):
        try:
            rows = Queries(head, queries, keep, relative_to)
        except ValueError as error:
            raise ValueError(f"heads[{i}]: {error}") from None
        for method, column in budgets.items():
            column.append(rule_for(rows, method).budgets(rel_error, generator(rng))[1])
    origin = {
        "n_tokens": [len(head.q) for head in heads],
        "rel_error": rel_error,
        "relative_to": relative_to,
        "keep": [_as_json(keep, len(head.q)) for head in heads],
    }
    if any(sizes := [head._model_size for head in heads]):
        origin["model"] = sizes
    whole_numbers = dict.fromkeys([*budgets, "n_tokens"], "int64")
    return labelled(heads, budgets | origin).astype(whole_numbers)


def _as_json(keep: ArrayLike | slice, n_tokens: int) -> str:
    if isinstance(keep, slice):
        from_the_end = keep.start is not None and keep.start < 0
        keep = np.arange(n_tokens)[keep] - n_tokens * from_the_end
    return json.dumps(np.ravel(keep).tolist())
