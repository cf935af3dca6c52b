"""The one place that decides which keys a mask hides."""

import numpy as np

from attnlib._validation import Array

# A float entry hides its key when it lies this far below the largest of its row.
# Models write -1e4, -1e9 or the lowest float where they mean -inf.
MASKED_BELOW = -1e3
_BLIND_BELOW = -5e3  # a row with no entry above this is a query of padding


def allowed_by(mask: Array) -> Array:
    """Return which keys each row of a boolean or additive mask allows."""
    if mask.dtype == bool:
        return mask
    top = mask.max(axis=-1, keepdims=True)
    with np.errstate(over="ignore"):  # a huge entry absorbs the margin
        floor = np.minimum(top + MASKED_BELOW, np.nextafter(top, -np.inf))
    return np.asarray(mask > floor)


def mask_rows(mask: Array | None, causal: bool, rows: Array, n: int) -> Array:
    """Return these rows of the mask on n tokens, with causality written into them."""
    seen = np.arange(n) <= (rows if causal else np.full_like(rows, n))[:, None]
    if mask is None:
        return seen
    mask = np.broadcast_to(mask, (n, n))[rows]
    return seen & mask if mask.dtype == bool else np.where(seen, mask, -np.inf)


def require_keys(mask: Array, causal: bool, n: int) -> None:
    """Refuse a mask that leaves a query without any key."""
    hidden = False if mask.dtype == bool else -np.inf
    full = np.broadcast_to(mask, (n, n))
    if len(mask) == 1:  # no query sees fewer keys than the first
        full = full[:1]
    for row in np.flatnonzero(full.diagonal() == hidden):
        if (full[row, : row + 1 if causal else n] == hidden).all():
            raise ValueError(f"mask leaves no key for query row {row}: all are masked")


def sighted(mask: Array) -> Array:
    """Return which queries of a model's additive mask see a key, as (..., n, 1)."""
    return np.asarray(mask.max(axis=-1, keepdims=True) > _BLIND_BELOW)


def seen_keys(mask: Array) -> Array:
    """Return which keys of a model's additive mask some query sees."""
    return np.asarray(
        (allowed_by(mask) & sighted(mask)).any(tuple(range(mask.ndim - 1)))
    )


def real_tokens(mask: Array, padding: Array | None, n: int) -> Array:
    """Return which of n keys are not padding, by masks shaped (heads, queries, n).

    Sparse attention also leaves keys unseen, so a known mask of `padding` decides.
    Without one it betrays itself by a token that others see, and that does not see
    itself. Then padding must also see nothing.
    """
    real = np.broadcast_to(seen_keys(mask if padding is None else padding), n)
    if padding is None and mask.shape[1:] == (n, n) and not real.all():
        itself = allowed_by(mask).diagonal(0, 1, 2).max(axis=0)
        return real if itself[real].all() else real | sighted(mask).any(axis=(0, 2))
    return real


def sequence_starts(mask: Array, real: Array) -> Array:
    """Return the real tokens at which a mask (heads, n, n) falls apart into blocks."""
    places = np.flatnonzero(real)
    linked = allowed_by(mask).max(axis=0)[places][:, places]
    first = (linked | linked.T).argmax(axis=1)  # the first token that each one meets
    reach = np.minimum.accumulate(first[::-1])[::-1]
    return np.asarray(places[reach >= np.arange(len(places))][1:])


def read_mask(
    n: int, mask: Array | None, padding: Array | None
) -> tuple[Array, bool, list[Array | None]]:
    """Take apart a model's additive mask, shaped (heads, n, n).

    Return which tokens are real, whether they attend causally, and what else the
    heads need on those tokens: one mask for all, or one each.
    """
    mask = np.zeros((1, 1, 1), np.float32) if mask is None else mask
    tokens = real_tokens(mask, padding, n)
    if not tokens.any():
        raise ValueError("the mask marks every token as padding")
    if not mask.any():
        return tokens, False, [None]
    mask = np.broadcast_to(mask, (len(mask), n, n))
    mask = mask if tokens.all() else mask[:, tokens][:, :, tokens]
    allowed, earlier = allowed_by(mask), np.tri(mask.shape[-1], dtype=bool)
    causal = len(earlier) > 1 and not (allowed > earlier).any()
    if mask.any(where=allowed):  # it holds a bias too
        return tokens, causal, list(np.where(allowed, mask, -np.inf))
    plain = (allowed == (earlier if causal else True)).all()
    return tokens, causal, [None] if plain else list(allowed)
