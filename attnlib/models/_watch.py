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
from torch.utils.weak import WeakTensorKeyDictionary

from attnlib.models._by_hand import completed_call
from attnlib.models._call import Call
from attnlib.models._checkpoints import checkpointing
from attnlib.models._fused import FusedCall, MultiheadCall, fused_arguments
from attnlib.models._operation import PRODUCTS, Operation
from attnlib.models._run import Frame, Run, tensors_in
from attnlib.models._traces import follow

_KERNEL = re.compile("attention|attn")  # a function such as flex_attention
_in_use: set[Any] = set()
_lock = threading.Lock()


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    """Sees the torch functions of one run. It is off while its own handler runs."""

    def __init__(self, run: Run, handler: Callable[[Call], Any]) -> None:
        super().__init__()
        self.run, self.handler = run, handler

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        run, operation = self.run, Operation(function, args, kwargs)
        name, operands = operation.name, operation.operands
        run.read.update(map(id, operands))
        if name == "scaled_dot_product_attention":
            given = fused_arguments(*args, **operation.kwargs)
            if hasattr(given.get("attn_mask"), "variant"):
                return NotImplemented  # a CausalBias calls again, with its mask
            call: Call | None = FusedCall(run, given)
            operands = [given["query"], given["value"]]
        elif name == "multi_head_attention_forward":
            call, operands = MultiheadCall(run, operation), operands[:3]
        elif _KERNEL.search(name):
            advice = "Let it call F.scaled_dot_product_attention"
            call = Call(run, operation, f"hides its scores in {name}. {advice}")
        else:
            call = completed_call(run, operation)
        if call:
            result = self.handler(call)
            run.note_attention(call.module, call.number, result, operands)
            return result
        result = operation()
        if name == "softmax":
            result = follow(run, operation, result)
        else:
            for y in operands[:1] if name == "setitem" else tensors_in(result):
                follow(run, operation, y)
        run.derive(operands[0] if name == "setitem" else result, operands, name)
        return result


class Sentry(TorchFunctionMode):  # type: ignore[misc]
    """Refuses attention that a model pays outside any forward, as in model.encode(x).

    It is the model's if its inputs come from the model's parts, and from no other's.
    """

    def __init__(self, model: Any, thread: threading.local) -> None:
        super().__init__()
        self.marks, self.thread = WeakTensorKeyDictionary(), thread
        self.mark(list(model.parameters()), {"ours"})

    def mark(self, output: Any, marks: set[str]) -> None:
        self.marks.update((x, marks) for x in tensors_in(output))

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(self.thread, "run", None):
            return function(*args, **kwargs or {})
        operation, marks = Operation(function, args, kwargs), set[str]()
        for x in operation.operands:
            foreign = isinstance(x, torch.nn.Parameter)
            marks.update(self.marks.get(x, ["foreign"] * foreign))
        product = operation.name in PRODUCTS
        attends = _KERNEL.search(operation.name) or (product and "weights" in marks)
        if attends and "ours" in marks and "foreign" not in marks:
            raise ValueError(
                "attention outside any forward method escapes the limit: call the "
                "model, or the module that attends, as model(x)"
            )
        if product or (operation.name == "softmax" and "scores" in marks):
            marks.add("scores" if product else "weights")
        self.mark(result := operation(), marks)
        return result


@contextmanager
def watching(model: Any, handler: Callable[[Call], Any]) -> Iterator[None]:
    """Let `handler` give the result of each call of attention in model, in any thread.

    Each forward method is wrapped, since hooks would miss model.forward(x).
    """
    names = {m: name or type(m).__name__ for name, m in model.named_modules()}
    forwards, thread = {m: m.forward for m in names}, threading.local()
    sentry, attended = Sentry(model, thread), set[bool]()

    def forward(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not forwards:  # a copy of the model outlives the block
            return type(module).forward(module, *args, **kwargs)
        if module not in names:
            raise ValueError("a copy of model escapes the limit: copy it beforehand")
        outer = getattr(thread, "run", None)
        thread.run = run = outer or Run((args, kwargs))
        run.stack.append(Frame(module, names[module], args, kwargs, checkpointing()))
        try:
            with ExitStack() if outer else _Mode(run, handler):
                output = forwards[module](*args, **kwargs)
        finally:
            run.stack.pop()
            thread.run = outer
        if not outer:
            attended.add(bool(run.attended))
            sentry.mark(output, set() if module is model else {"ours"})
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
        with sentry:
            yield
    if attended == {False}:
        raise ValueError(
            f"nothing was recorded: {names[model]} has no attention layer, or ran "
            "none. Attention is a softmax of queries times keys, applied to values"
        )
