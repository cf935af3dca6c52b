"""Watch a model as its user runs it, and hand over each call of attention."""

import functools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import MethodType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from attnlib.models._by_hand import applied_weights, hand_call
from attnlib.models._call import Call
from attnlib.models._checkpoints import checkpointing
from attnlib.models._fused import FusedCall, MultiheadCall
from attnlib.models._operation import Operation
from attnlib.models._run import Frame, Run, tensors_in
from attnlib.models._traces import follow

_KERNEL = re.compile("attention|attn")  # a function such as flex_attention
_in_use: set[Any] = set()
_lock = threading.Lock()


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    """Sees the torch functions of one run. It is off while its own handler runs."""

    def __init__(self, run: Run, thread: Any, handler: Callable[[Call], Any]) -> None:
        super().__init__()
        self.run, self.thread, self.handler = run, thread, handler

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (run := self.run) is not getattr(self.thread, "run", None):
            return function(*args, **kwargs or {})
        operation = Operation(function, args, kwargs)
        name, operands = operation.name, operation.operands
        run.read.update(map(id, operands))
        weights = applied_weights(run, operation)
        if weights is not None or _KERNEL.search(name):
            if run.stack:
                return self._attend(operation, weights)
            if run.are_own(operands):
                raise ValueError(
                    "attention outside any forward method escapes the limit: call the "
                    "model, or the module that attends, as model(x)"
                )
        result = operation()
        if name == "softmax":
            result = follow(run, operation, result)
        else:
            for y in operands[:1] if name == "setitem" else tensors_in(result):
                follow(run, operation, y)
        run.derive(operands[0] if name == "setitem" else result, operands, name)
        return result

    def _attend(self, operation: Operation, weights: Any) -> Any:
        run, name, operands = self.run, operation.name, operation.operands
        if weights is not None:
            call = hand_call(run, operation, weights)
        elif name == "scaled_dot_product_attention":
            if any(hasattr(x, "variant") for x in operands):
                return NotImplemented  # a CausalBias calls again, with its mask
            call = FusedCall(run, operation, *operation.args, **operation.kwargs)
        elif name == "multi_head_attention_forward":
            call = MultiheadCall(run, operation)
        else:
            advice = "Let it call F.scaled_dot_product_attention"
            call = Call(run, operation, f"hides its scores in {name}. {advice}")
        result = self.handler(call)
        run.attended[call.place] = call.number
        run.note_attention(result, operands)
        return result


@contextmanager
def watching(model: Any, handler: Callable[[Call], Any]) -> Iterator[None]:
    """Let `handler` give the result of each call of attention in model, in any thread.

    Each forward method is wrapped, since hooks would miss model.forward(x).
    """
    names = {m: name or type(m).__name__ for name, m in model.named_modules()}
    forwards, thread = {m: m.forward for m in names}, threading.local()
    # Between runs the mode only refuses attention, as in model.encode(x).
    thread.run = between = Run((), model.parameters())
    attended = set[bool]()

    def forward(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not forwards:  # a copy of the model outlives the block
            return type(module).forward(module, *args, **kwargs)
        if module not in names:
            raise ValueError("a copy of model escapes the limit: copy it beforehand")
        before = getattr(thread, "run", between)
        outermost = before is between
        thread.run = run = Run((args, kwargs)) if outermost else before
        run.stack.append(Frame(module, names[module], args, kwargs, checkpointing()))
        try:
            with _Mode(run, thread, handler) if outermost else ExitStack():
                output = forwards[module](*args, **kwargs)
        finally:
            run.stack.pop()
            thread.run = before
        if outermost:
            attended.add(bool(run.attended))
            if module is not model:
                between.note_own(output)
            for action in run.on_return:
                action(output)
        return output

    with ExitStack() as undo:
        with _lock:
            if not _in_use.isdisjoint(names):
                raise ValueError("model is in use by limit_keys or capture_heads")
            _in_use.update(names)
        undo.callback(_in_use.difference_update, names)
        undo.callback(forwards.clear)
        if torch.__version__ >= "2.6":  # compiled code would hide its calls
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for m in names:
            if "forward" in vars(m):
                undo.callback(setattr, m, "forward", m.forward)
            undo.callback(vars(m).pop, "forward")
            # It keeps its signature, which generate() reads.
            wrapper = functools.wraps(type(m).forward)(lambda *x, **y: forward(*x, **y))
            m.forward = MethodType(wrapper, m)
        with _Mode(between, thread, handler):
            yield
    if attended == {False}:
        raise ValueError(
            f"nothing was recorded: {names[model]} has no attention layer, or ran "
            "none. Attention is a softmax of queries times keys, applied to values"
        )
