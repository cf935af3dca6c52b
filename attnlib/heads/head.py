"""One self-attention head on one sequence."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import (
    Array,
    as_array,
    count,
    real_array,
    require_memory,
    scalar,
)
from attnlib.attention import prepare, softmax_in_place
from attnlib.heads.masks import allowed_by, mask_rows, require_keys


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Head:
    r"""The queries, keys and values of one self-attention head on one sequence.

    The arguments become read-only attributes of the same names. Arrays are copied
    unless they are read-only already. Float32 data and half-precision tensors are
    held as float32, and the rest as float64. See :doc:`/book/17-your-model`.

    Parameters
    ----------
    q, k : array_like or torch.Tensor, shape (n, p)
        Queries and keys, a row for each token, after any rotary embedding.
    v : array_like or torch.Tensor, shape (n, r), optional
        Values. Only a budget needs them.
    scale : float, optional
        Factor on the scores. The default is :math:`1/\sqrt{p}`.
    mask : array_like or torch.Tensor, shape (n,) or (n, n), optional
        As in :func:`attention_matrix`: true where attention is allowed, or floats
        to add to the scores, such as a position bias. A mask of shape (n,) is
        stored as (1, n). Statistics count a float entry as masked when it lies
        1000 or more below the largest of its row.
    causal : bool, optional
        Let each token see only itself and earlier tokens.
    softcap : float, optional
        Replace each score s by ``softcap * tanh(s / softcap)``, before the mask.
    layer, index : int, optional
        Where the head sits in its model, counted from 0.
    name : str, optional
        The path of its module in the model, such as ``"layers.3.self_attn"``.

    See Also
    --------
    capture_heads : The heads of a PyTorch model.

    Examples
    --------
    >>> head = Head([[0], [0]], [[1], [2]], causal=True, layer=3, index=0)
    >>> head
    <Head: layer 3, index 0, 2 tokens, dimension 1, causal>
    >>> head.weights()
    array([[1. , 0. ],
           [0.5, 0.5]])
    """

    q: Array
    k: Array
    v: Array | None
    scale: float
    mask: Array | None
    causal: bool
    softcap: float | None
    layer: int | None
    index: int | None
    name: str | None
    _model_size = None  # as text, if the head was captured; its budget records it

    def __init__(
        self,
        q: ArrayLike,
        k: ArrayLike,
        v: ArrayLike | None = None,
        *,
        scale: float | None = None,
        mask: ArrayLike | None = None,
        causal: bool = False,
        softcap: float | None = None,
        layer: int | None = None,
        index: int | None = None,
        name: str | None = None,
    ) -> None:
        q, k = _tokens("q", q), _tokens("k", k)
        v = None if v is None else _tokens("v", v)
        for label, rows in (("k", k), ("v", v)):
            if rows is not None and len(rows) != len(q):
                raise ValueError(
                    f"a Head holds self-attention, so {label} needs a row for each "
                    f"row of q; got shapes {rows.shape} and {q.shape}"
                )
        q, k, scale, mask, _ = prepare(q, k, as_numpy(scale), as_numpy(mask), causal)
        if mask is not None:
            if mask.dtype.kind == "f":
                mask = real_array("mask", mask, keep_float32=True, allow_inf=True)
            else:
                mask = mask.astype(bool, copy=False)
            require_keys(mask, causal, len(q))
        if softcap is not None:
            softcap = scalar("softcap", as_numpy(softcap), 1e-6)
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a string; got {type(name).__name__}")
        vars(self).update(
            q=_frozen(q),
            k=_frozen(k),
            v=_frozen(v),
            scale=scale,
            mask=_frozen(mask),
            causal=bool(causal),
            softcap=softcap,
            layer=None if layer is None else count("layer", layer, 0, 2**31),
            index=None if index is None else count("index", index, 0, 2**31),
            name=name,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False  # pickle and deepcopy forget this

    def weights(self) -> Array:
        """Return the attention matrix, of shape (n, n), computed in float64."""
        return weights_with(self, self.q, self.k)

    def __repr__(self) -> str:
        def given(*labels: str) -> list[str]:
            return [f"{x} {vars(self)[x]}" for x in labels if vars(self)[x] is not None]

        parts = [self.name] if self.name else []
        parts += given("layer", "index")
        parts.append("{} tokens, dimension {}".format(*self.q.shape))
        if self.causal:
            parts.append("causal")
        if self.mask is not None:
            parts.append("masked")
        return f"<Head: {', '.join(parts + given('softcap'))}>"


def weights_with(head: Head, q: Array, k: Array) -> Array:
    """Return the weights that `head` would give to these queries and keys."""
    return softmax_in_place(unmasked_scores(head, q, k), head.mask, head.causal)


def allowed_scores(
    head: Head, rows: Array | None = None, matmul: Any = np.matmul
) -> tuple[Array, Array]:
    """Return the scores, bias included and 0 where masked, and which are allowed.

    Both have a row for each query in `rows`, an array of integers, or for all.
    """
    n = len(head.q)
    rows = np.arange(n) if rows is None else np.arange(n)[rows]
    scores = unmasked_scores(head, head.q[rows], head.k, matmul)
    mask = mask_rows(head.mask, head.causal, rows, n)
    allowed = allowed_by(mask)
    if mask.dtype != bool:
        top = mask.max(axis=1, keepdims=True).astype(np.float64)
        scores += np.where(allowed, mask, top) - top
    np.copyto(scores, 0, where=~allowed)
    return scores, allowed


def held_once(array: Array, pool: dict[Any, Any]) -> Any:
    """Return a read-only array equal to `array`, the same one for all that are."""
    digest = hashlib.sha256(np.ascontiguousarray(array).data).digest()
    key = (array.shape, array.dtype, digest)
    return pool.setdefault(key, _frozen(array))


def one_head(head: Any, name: str = "head") -> Head:
    """Return `head`, which must be a Head."""
    if not isinstance(head, Head):
        raise TypeError(f"{name} must be a Head; got {type(head).__name__}")
    return head


def head_list(heads: Head | Iterable[Head]) -> list[Head]:
    """Return the argument `heads` as a list."""
    if isinstance(heads, Head):
        return [heads]
    if not isinstance(heads, Iterable) or isinstance(heads, str):
        raise TypeError(
            f"heads must be a Head or a list of them; got {type(heads).__name__}"
        )
    return [one_head(head, f"heads[{i}]") for i, head in enumerate(heads)]


def unmasked_scores(head: Head, q: Array, k: Array, matmul: Any = np.matmul) -> Array:
    """Return the scaled and capped products of these queries and keys, in float64."""
    require_memory("the attention matrix of head", (len(q), len(k)))
    with np.errstate(over="ignore", invalid="ignore"):  # reported by the softmax
        scores: Array = matmul(np.asarray(q, np.float64), np.asarray(k, np.float64).T)
        scores *= head.scale
        if head.softcap is not None:
            scores /= head.softcap
            np.tanh(scores, out=scores)
            scores *= head.softcap
    return scores


def as_numpy(value: Any) -> Any:
    """Return a tensor as an array, and anything else as it is."""
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    value = value.detach().cpu()
    if value.is_floating_point() and value.dtype != torch.float64:
        value = value.float()  # NumPy has no bfloat16
    return value.numpy()


def _tokens(name: str, value: ArrayLike) -> Array:
    array = as_array(name, as_numpy(value))
    if array.ndim != 2 or array.size == 0:
        advice = ""
        if array.ndim > 2:
            advice = (
                ". A Head is one head on one sequence: index the batch and head axes, "
                f"as in {name}[{', '.join('0' * (array.ndim - 2))}], and make a Head "
                "of each"
            )
        raise ValueError(
            f"{name} must have shape (tokens, features), with at least one of each; "
            f"got {array.shape}{advice}"
        )
    return real_array(name, array, keep_float32=True)


def _frozen(array: Array | None) -> Array | None:
    # An array that is frozen already is shared, as a mask is by a layer's heads.
    if array is not None and (array.flags.writeable or not array.flags.owndata):
        array = array.copy()
        array.flags.writeable = False
    return array
