"""Each architecture of transformers that will shrink is right, or refused by name."""

import ast
import re

import pytest
import torch
from numpy.testing import assert_allclose

from attnlib import capture_heads, limit_keys
from tests.models.architectures import KINDS, build

_SINKS = """deepseek_v4 flint gpt_oss granite_swa granitemoe_swa hy_v4 inkling2_text
    inkling2_loop_text mimo_v2_flash openai_privacy_filter"""
_WITHOUT = "falcon_mamba fnet lfm3 lfm3_vl mamba mobilenet_v2 mra rwkv yoso"
REFUSED = {  # by both functions
    **dict.fromkeys(_SINKS.split(), "self_attn attends in a way that attnlib cannot"),
    **dict.fromkeys(["led", "longformer"], "its scores pass through pad"),
    "pegasus_x": "pass through cat|cross-attention",
    **dict.fromkeys(_WITHOUT.split(), "has no attention layer"),
}
NO_HEADS = {  # these can be limited
    **dict.fromkeys(["donut-swin", "swin", "swinv2", "vitdet"], "as into windows"),
    **dict.fromkeys(["longt5", "prophetnet"], "a key for each query"),
}


class Spy(torch.overrides.TorchFunctionMode):
    """Notes the result of each product and fused call, and counts those that attend."""

    def __init__(self):
        super().__init__()
        self.results, self.shapes = [], []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result, name = function(*args, **kwargs or {}), function.__name__
        if name == "multi_head_attention_forward":  # undo its projection of the heads
            heads = torch.linalg.solve(
                args[11].double(), (result[0] - args[12]).double().mT
            )
            self.results.append(heads.mT.unflatten(-1, (args[4], -1)))
        if re.search("matmul|bmm|einsum|dot_product", name):
            self.results.append(result.clone())
        if name == "softmax":
            self.shapes.append(result.shape[-2:])
        elif "dot_product" in name:
            q, k = [*args, *(kwargs or {}).values()][:2]
            self.shapes.append((q.shape[-2], k.shape[-2]))
        return result

    def has(self, rows):
        """Say whether some result holds all these vectors."""
        rows = torch.tensor(rows)
        for result in (x for x in self.results if x.shape[-1] == rows.shape[-1]):
            distances = torch.cdist(rows, result.double().reshape(-1, rows.shape[-1]))
            if distances.amin(1).max() < 1e-3 * rows.abs().max():
                return True
        return False


def output(model, inputs):
    torch.manual_seed(0)  # some models mask at random
    result = model(**inputs)[0]
    padded = "input_ids" in inputs and result.shape[:2] == (1, 13)
    return result[:, :11] if padded else result


def captured(model, inputs):
    """Return all the heads, or those of the layers that a refusal advises."""
    options = {"layers": range(4)} if model.config.is_encoder_decoder else {}
    try:
        torch.manual_seed(0)
        return capture_heads(model, **options, **inputs), True
    except ValueError as error:
        if not (fit := re.search(r"hold cross-attention.*layers=(.*\])", str(error))):
            raise
    torch.manual_seed(0)
    return capture_heads(model, layers=ast.literal_eval(fit[1]), **inputs), False


def check_capture(model, inputs):
    heads, complete = captured(model, inputs)
    with Spy() as spy:
        output(model, inputs)
    for head in heads:
        assert spy.has(head.weights() @ head.v), head
    assert not any(re.search("cross|encoder_attn|EncDec", head.name) for head in heads)
    if "input_ids" in inputs and complete:
        assert 13 not in {len(head.q) for head in heads}  # the padding is gone
        assert len({h.layer for h in heads if len(h.q) == 11}) == spy.shapes.count(
            (13, 13)
        )


def check_limit(model, inputs):
    expected = output(model, inputs)
    with limit_keys(model, 10**6):
        assert output(model, inputs).equal(expected)
    with Spy() as spy:
        output(model, inputs)
    if set(inputs) == {"input_ids", "attention_mask"} and max(spy.shapes) == (13, 13):
        with limit_keys(model, 11, rng=0):  # it drops no key, but makes weights anew
            size = expected.abs().max().item()
            assert_allclose(output(model, inputs), expected, atol=1e-3 * size)
    with limit_keys(model, 1, method="top"):
        assert not output(model, inputs).equal(expected)


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_an_architecture_is_right_or_refused(kind):
    if (built := build(kind)) is None:
        pytest.skip("does not run at a tiny size")
    model, inputs = built
    if cause := (REFUSED | NO_HEADS).get(kind):
        layers = range(4) if model.config.is_encoder_decoder else None
        with pytest.raises(ValueError, match=cause):
            capture_heads(model, layers=layers, **inputs)
    else:
        check_capture(model, inputs)
    if kind in REFUSED:
        with pytest.raises(ValueError, match=cause):
            check_limit(model, inputs)
    else:
        check_limit(model, inputs)


def test_the_sweep_reaches_those_that_matter_most():
    kinds = "bert bloom deberta-v2 falcon gemma2 gpt2 gpt_neo llama mixtral mpnet mpt"
    assert all(map(build, [*kinds.split(), "qwen3", "swin", "t5", "vit"]))
