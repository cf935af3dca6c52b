"""The handling of torch: take the heads of a model, and limit their keys.

`_watch` sees each torch function that a model runs, and makes a `Call` of each
attention, be it `_fused` or written `_by_hand`. `capture` records the calls, and
`limit` changes them. Those two import the rest, and with it torch, only when called.
"""

from typing import Any


def require_model(caller: str, model: Any) -> None:
    """Refuse to go on without torch, or without a module that runs in Python."""
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            f"{caller} needs torch. Install that, or the extra attnlib[models]: in a "
            'checkout, pip install ".[models]"'
        ) from error
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module; got {type(model).__name__}")
    if any(isinstance(x, torch.jit.ScriptModule) for x in model.modules()):
        raise TypeError("model hides its calls in TorchScript: pass the original")
