"""Make every head of a PyTorch model read only some of its keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from attnlib._validation import Seed, generator
from attnlib.models import require_model

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def limit_keys(
    model: Any,
    n_keys: int | pd.DataFrame | Mapping[tuple[int, int], int],
    *,
    method: str | None = None,
    keep: ArrayLike | slice | None = None,
    rng: Seed = None,
) -> Iterator[None]:
    """Within a ``with`` block, let each query of each head read only so many keys.

    Call the model as usual, on batches and padding too, to see what a budget does
    to its loss. This is a measuring tool: it computes every score, and is slower
    than the plain model. The model is restored when the block ends, also by an
    exception. Needs torch.

    Parameters
    ----------
    model : torch.nn.Module
        As in :func:`capture_heads`.
    n_keys : int, pandas.DataFrame or mapping
        Keys for each query, besides those in `keep`; for ``"weighted"``, their
        expected number. Give one number for all heads, the table from
        :func:`compare_budgets`, or a mapping from ``(layer, index)``. A head that is
        not listed reads all its keys.
    method : {"weighted", "uniform", "top", "window"}, optional
        The rule that chooses them, as in :func:`token_budget`, and the column of a
        table. By default the table's only rule, or else ``"weighted"``.
    keep : array_like of int or slice, optional
        Tokens that are always read, by their position among those of their
        sequence that are not padding. By default those with which the table was
        found, or else none. A short sequence keeps those that it has. Packed
        sequences are told apart by ``position_ids`` and the mask.
    rng : int or numpy.random.Generator, optional
        Every call of the model draws its keys afresh from it.

    Raises
    ------
    ValueError
        If `n_keys` is for another model; if a layer attends in a way that cannot be
        limited, or outside any ``forward`` method; for ``"window"`` in cross-attention;
        for `keep` in a cache that forgets; if checkpointing would recompute with other
        keys; or if a copy of the model is made and run inside the block.

    See Also
    --------
    compare_budgets : How many keys each head needs.

    Examples
    --------
    >>> table = compare_budgets(capture_heads(model, ids), rng=0)  # doctest: +SKIP
    >>> with limit_keys(model, table, rng=0):  # doctest: +SKIP
    ...     loss = model(ids, labels=ids).loss
    """
    require_model("limit_keys", model)
    from attnlib.models._budgets import Budgets
    from attnlib.models._limiter import Limiter
    from attnlib.models._watch import watching

    budgets = Budgets(model, n_keys, method, keep)
    limiter = Limiter(budgets, generator(rng))
    try:
        with watching(model, limiter.attend):
            yield
    finally:
        limiter.active = False
    budgets.require_all_matched()
