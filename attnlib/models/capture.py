"""Record the heads of a PyTorch model."""

from __future__ import annotations

import inspect
import threading
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from attnlib._validation import count
from attnlib.heads.head import Head
from attnlib.models import require_model

_one_at_a_time = threading.RLock()  # torch's random state is global


def capture_heads(
    model: Any, *args: Any, layers: int | Iterable[int] | None = None, **inputs: Any
) -> list[Head]:
    """Run a PyTorch model once on one sequence, and return its attention heads.

    Needs torch. Every head is checked against what its layer computed, and the model
    is left as it was found. See :doc:`/book/17-your-model`.

    Parameters
    ----------
    model : torch.nn.Module
        It may attend through ``F.scaled_dot_product_attention``, through
        ``nn.MultiheadAttention``, or by hand, as in ``softmax(q @ k.mT / 8) @ v``.
        It runs in evaluation mode and without gradients.
    *args, **inputs
        The arguments of the model, as from ``tokenizer(text, return_tensors="pt")``.
        For a Hugging Face decoder on a long text, ``use_cache=False`` saves memory.
    layers : int or iterable of int, optional
        Hold only the heads whose ``layer`` is among these, to save memory or to
        leave out cross-attention.

    Returns
    -------
    list of Head
        By layer, then by index, and without padding. Queries and keys include rotary
        embeddings, the heads of a group share their keys and values, and the mask has
        all that is added to the scores, such as a position bias. ``name`` is the path
        of the module. ``layer`` counts the calls of attention in order, unless a
        Hugging Face model gives each its own number.

    Raises
    ------
    ValueError
        For a batch, a key-value cache, cross-attention, ``flex_attention``, or a layer
        that does more than a scale, a cap, a mask and a softmax; or if the heads
        would not fit in memory.

    Warns
    -----
    UserWarning
        If the model never reads a tensor that it takes through ``**kwargs``.

    See Also
    --------
    save_heads : Stores the heads, for use without torch.
    survey, compare_budgets : Measure them.

    Notes
    -----
    Padding is what ``attention_mask`` or ``key_padding_mask`` hides. Without those, it
    is the tokens that no query may see, provided that each other token sees itself.

    A half-precision model gives the queries and keys that it really computed. Their
    weights are then evaluated exactly, so they differ from those which the model
    rounds, in bfloat16 by several hundredths. Pass ``model.float()`` for heads that
    are free of such rounding.
    """
    require_model("capture_heads", model)
    import torch

    from attnlib.models._recording import Recording
    from attnlib.models._watch import watching

    chosen = None
    if layers is not None:
        listed = layers if isinstance(layers, Iterable) else [layers]
        chosen = {count("layers", layer, 0) for layer in listed}
        if not chosen:
            raise ValueError("layers is empty; leave it out to capture all")
    names = inspect.signature(model.forward).parameters
    if "input_ids" in names and hasattr(model, "config"):
        _require_text(
            model, args, dict(zip(names, args, strict=False)) | inputs, chosen
        )
    # A misspelt name vanishes in **kwargs. An alias shows whether it is ever read.
    unnamed = {
        x: y.detach()
        for x, y in inputs.items()
        if x not in names and torch.is_tensor(y)
    }
    recording, owner, runs = Recording(model, chosen), threading.get_ident(), set()

    def handle(call: Any) -> Any:
        if threading.get_ident() != owner:
            return call.original()
        runs.add(call.run)
        return recording.record(call)

    with _one_at_a_time, watching(model, handle), ExitStack() as undo:
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
            module.training = False  # eval() may do more, such as merge weights
        # Some models draw random numbers even in evaluation mode.
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            model(*args, **inputs | unnamed)
    read = {x for run in runs for x in run.read}
    if ignored := sorted(x for x, y in unnamed.items() if id(y) not in read):
        message = f"{type(model).__name__} ignores these inputs: {ignored}"
        warnings.warn(message, stacklevel=2)
    return recording.heads()


def _require_text(model: Any, args: Any, inputs: dict[str, Any], layers: Any) -> None:
    """Name the usual slips with a model of Hugging Face, whose own errors do not."""
    if not inputs or any(isinstance(x, Mapping) for x in args[:1]):
        raise (TypeError if args else ValueError)(
            "there are no inputs by keyword: write capture_heads(model, **inputs), "
            'with both stars, for inputs = tokenizer(text, return_tensors="pt")'
        )
    for name in ("input_ids", "attention_mask"):
        if isinstance(inputs.get(name), str | list | tuple | np.ndarray):
            raise TypeError(
                f'{name} must be a tensor: tokenize with return_tensors="pt"'
            )
    ids = inputs.get("input_ids")
    if ids is not None and not ids.numel():
        raise ValueError("input_ids has no tokens")
    if ids is not None and (ids.ndim < 2 or len(ids) > 1):
        raise (TypeError if ids.ndim < 2 else ValueError)(
            "input_ids must be one sequence, of shape (1, tokens), such as "
            f"input_ids[i : i + 1] of a batch; got {tuple(ids.shape)}"
        )
    for name in ("past_key_values", "cache"):
        if inputs.get(name) is not None:
            raise ValueError(f"a Head cannot hold the further keys in {name}: omit it")
    paired = getattr(model.config, "is_encoder_decoder", False)
    if paired and not layers and hasattr(getattr(model, "base_model", 0), "decoder"):
        raise ValueError(
            f"a Head cannot hold cross-attention, which {type(model).__name__} has. "
            "Capture a stack without it, such as model.get_encoder()"
        )
