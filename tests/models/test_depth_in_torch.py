"""predict_cosines against real blocks."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoConfig, AutoModel

from attnlib import predict_cosines
from tools.data.depth import mean_cosine

WIDTH, DEPTH, RUNS = 256, 4, 8
# One network scatters by up to 0.03 at this width, so their mean by 0.01.
TOLERANCE = 0.04


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize(
    ("norm", "causal", "activation", "size"),
    [("pre", True, "gelu", 0.3), ("post", False, "relu", 1), ("post", True, "gelu", 2)],
)
def test_torch_blocks(norm, causal, activation, size):
    options = {"norm_first": norm == "pre", "bias": False, "batch_first": True}
    block = torch.nn.TransformerEncoderLayer(WIDTH, 8, 512, 0, activation, **options)
    mask = torch.nn.Transformer.generate_square_subsequent_mask(32) if causal else None
    embeddings, cosines = size * torch.randn(1, 32, WIDTH), np.zeros((RUNS, DEPTH))
    for run in cosines:
        x = embeddings
        for t in range(DEPTH):
            for name, weights in block.named_parameters():
                if weights.ndim == 2:
                    writes = "out_proj" in name or "linear2" in name
                    weights.normal_(std=0.08 if writes else 0.05)
            x = block(x, mask)
            run[t] = mean_cosine(x)
    design = {"norm": norm, "causal": causal, "activation": activation}
    sizes = {"sigma": 0.05, "sigma_out": 0.08, "head_dim": 32, "mlp_width": 512}
    predicted = predict_cosines(embeddings[0], DEPTH, rng=0, **design, **sizes)
    assert predicted[-1] > 5 * TOLERANCE
    assert_allclose(cosines.mean(axis=0), predicted, atol=TOLERANCE)


GATED = {"gated": True, "centred": False, "causal": True}
QWEN = GATED | {"activation": "silu", "n_heads": 16, "head_dim": 32, "qk_norm": True}
GEMMA = GATED | {"n_heads": 4, "head_dim": 96, "qk_norm": True, "norm": "both"}


@pytest.mark.parametrize(
    ("kind", "sigma", "design"),
    [
        ("gpt2", 0.035, {"sigma_out": 0.035 / (2 * DEPTH) ** 0.5, "causal": True}),
        ("bert", 0.05, {"norm": "post"}),
        ("llama", 0.05, GATED | {"activation": "silu"}),
        ("qwen3", 0.04, QWEN),
        ("gemma3_text", 0.03, GEMMA),
        ("gemma3_text", 0.003, GEMMA),  # outputs as small as the norms' epsilon
    ],
)
def test_fresh_models_at_every_block(kind, sigma, design):
    n_heads, head_dim = design.get("n_heads", 4), design.get("head_dim", 64)
    config = AutoConfig.for_model(
        kind,
        vocab_size=64,
        hidden_size=WIDTH,
        intermediate_size=4 * WIDTH,
        num_hidden_layers=DEPTH,
        num_attention_heads=n_heads,
        num_key_value_heads=n_heads // 2,
        head_dim=head_dim,
        query_pre_attn_scalar=head_dim,
        initializer_range=sigma,
    )
    differences = []
    for run in range(RUNS):
        model = AutoModel.from_config(config).eval()
        ids = torch.arange(8, 40)[None]
        first, *later = model(ids, output_hidden_states=True).hidden_states
        predicted = predict_cosines(first[0], DEPTH, sigma=sigma, rng=run, **design)
        differences.append(predicted - [mean_cosine(x) for x in later])
    assert predicted[-1] > 5 * TOLERANCE
    assert_allclose(np.mean(differences, axis=0), 0, atol=TOLERANCE)
