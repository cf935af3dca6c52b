"""Gradient checkpointing runs a layer again in the backward pass, perhaps unlimited."""

from collections.abc import Callable
from typing import Any

import torch

from attnlib.models._call import Call
from attnlib.models._run import tensors_in


def checkpointing() -> bool:
    """Say whether what runs now may be run again to find its gradient."""
    if not torch.is_grad_enabled():  # the reentrant kind runs in an autograd.Function
        return not (
            torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
        )
    try:  # the other kind has hooks on the tensors that autograd saves
        with torch.autograd.graph.disable_saved_tensors_hooks("none is expected"):
            return False
    except RuntimeError:
        return True


def guard_gradients(call: Call, repeats: Callable[[], bool]) -> None:
    """Under checkpointing, let gradients flow only while the call `repeats` itself."""
    name, watched = call.name, call.run.stack[-1].checkpointed

    def check(*_: Any) -> None:  # it must not hold the tensors of the call
        if not (watched and repeats()):
            raise ValueError(
                f"gradient checkpointing would recompute {name} with other keys. Turn "
                'it off, or checkpoint whole modules, use method="top" or "window" and '
                "use_reentrant=False, and call backward inside the with block"
            )

    def watch(output: Any) -> None:
        for tensor in tensors_in(output):
            if tensor.requires_grad:
                tensor.register_hook(check)

    if checkpointing():
        if call.run.stack[0].checkpointed and not torch.is_grad_enabled():
            watched = False  # the output has no gradient yet, so no hook can guard it
            check()
        call.run.on_return.append(watch)
