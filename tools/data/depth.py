"""Chapter 16's measurements: fresh models, and a deep character model in training."""

import itertools
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from attnlib import predict_cosines
from tools.data.sources import Rows, encode, pretrained, read

FRESH = [("bert", 0.02), ("gpt2", 0.02), ("smollm2", 1 / 24), ("smollm2", 0.02)]
QWEN3 = {"hidden_size": 1024, "intermediate_size": 3072, "head_dim": 128}
QWEN3 |= {"num_attention_heads": 16, "num_key_value_heads": 8}
GEMMA3 = {"hidden_size": 640, "intermediate_size": 2048, "head_dim": 256}
GEMMA3 |= {"num_attention_heads": 4, "num_key_value_heads": 1}
DEPTH, WIDTH, HEAD_DIM, MLP_WIDTH, CONTEXT = 16, 64, 16, 128, 32
STEPS, BATCH = 200, 8
SIGMAS = [0.04, 0.075, 0.1, 0.14]
RECIPES = [
    ("post", 1e-3),
    ("pre", 1e-3),
    ("post", 3e-4),
    ("post", 3e-3),
    ("post", 1e-2),
]


def mean_cosine(tokens: Tensor) -> float:
    unit, n = nn.functional.normalize(tokens, dim=-1), tokens.shape[-2]
    return (unit.sum(-2).square().sum(-1).mean().item() - n) / (n * (n - 1))


@torch.no_grad()
def fresh_model(model: str, sigma: float, seed: int) -> Rows:
    torch.manual_seed(seed)
    config = pretrained(AutoConfig, model, initializer_range=sigma)
    network = AutoModel.from_config(config, dtype=torch.float32).eval()
    output = network(**encode(model, "opticks", 128), output_hidden_states=True)
    for block, tokens in enumerate(output.hidden_states):
        labels = {"model": model, "sigma": sigma, "seed": seed, "block": block}
        yield labels | {"cosine": mean_cosine(tokens)}


def cosines() -> Rows:
    for (model, sigma), seed in itertools.product(FRESH, range(8)):
        yield from fresh_model(model, sigma, seed)


def fresh_decoder(kind: str, sigma: float, sizes: dict[str, int]) -> list[Tensor]:
    options = {"num_hidden_layers": 12, "vocab_size": 72, "initializer_range": sigma}
    network = AutoModel.from_config(AutoConfig.for_model(kind, **sizes, **options))
    ids = torch.arange(8, 72)[None]  # the first few are special tokens
    return network.eval()(ids, output_hidden_states=True).hidden_states[1:]


def fresh_encoder(copied: bool) -> list[Tensor]:
    """nn.TransformerEncoder starts its layers as copies of one."""
    new = partial(nn.TransformerEncoderLayer, 512, 8, batch_first=True)
    layers = [new()] * 12 if copied else [new() for _ in range(12)]
    streams = [torch.randn(1, 64, 512)]
    for layer in layers:
        streams.append(layer.eval()(streams[-1]))
    return streams[1:]


@torch.no_grad()
def blocks() -> Rows:
    stacks = {
        "Qwen3": partial(fresh_decoder, "qwen3", 0.02, QWEN3),
        "Gemma 3": partial(fresh_decoder, "gemma3_text", 0.02, GEMMA3),
        "copied layers": partial(fresh_encoder, copied=True),
        "independent layers": partial(fresh_encoder, copied=False),
    }
    for model, seed in itertools.product(stacks, range(8)):
        torch.manual_seed(seed)
        for block, tokens in enumerate(stacks[model](), start=1):
            labels = {"model": model, "seed": seed, "block": block}
            yield labels | {"cosine": mean_cosine(tokens)}


class CharacterModel(nn.Module):
    def __init__(self, letters: int, sigma: float, norm: str) -> None:
        super().__init__()
        self.letter = nn.Embedding(letters, WIDTH)
        self.position = nn.Parameter(torch.randn(CONTEXT, WIDTH))
        options = {"batch_first": True, "norm_first": norm == "pre", "bias": False}
        sizes = WIDTH, WIDTH // HEAD_DIM, MLP_WIDTH
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(*sizes, 0, "gelu", **options)
            for _ in range(DEPTH)
        )
        for weights in self.blocks.parameters():
            if weights.ndim == 2:
                nn.init.normal_(weights, std=sigma)
        self.predict = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, letters))

    def embed(self, text: Tensor) -> Tensor:
        return (self.letter(text) + self.position) / 2**0.5

    def stream(self, text: Tensor) -> Tensor:
        x = self.embed(text)
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        for block in self.blocks:
            x = block(x, mask, is_causal=True)
        return x

    def loss(self, pieces: Tensor) -> Tensor:
        logits = self.predict(self.stream(pieces[:, :-1]))
        return nn.functional.cross_entropy(logits.mT, pieces[:, 1:])


def train(norm: str, rate: float, sigma: float, seed: int) -> dict[str, float]:
    """Train with Adam on both texts; every tenth piece is held out for the test."""
    text = list(read("ruth") + read("opticks"))
    letters, codes = np.unique(text, return_inverse=True)
    pieces = torch.tensor(codes).unfold(0, CONTEXT + 1, CONTEXT + 1)
    held_out = torch.arange(len(pieces)) % 10 == 0
    lessons, exam = pieces[~held_out], pieces[held_out]
    torch.manual_seed(seed)
    model = CharacterModel(len(letters), sigma, norm)
    sizes = {"head_dim": HEAD_DIM, "mlp_width": MLP_WIDTH}
    design = {"sigma": sigma, "norm": norm, "centred": False, "causal": True}
    with torch.no_grad():
        first = model.embed(exam[0, :-1])
        curve = predict_cosines(first, DEPTH, rng=seed, **design, **sizes)
        cosine = mean_cosine(model.stream(exam[:1, :-1]))
    adam = torch.optim.Adam(model.parameters(), lr=rate, fused=True)
    for batch in torch.randint(len(lessons), (STEPS, BATCH)):
        adam.zero_grad()
        model.loss(lessons[batch]).backward()
        adam.step()
    counts = lessons.flatten().bincount(minlength=len(letters)) + 1
    guess = -(counts / counts.sum()).log()[exam[:, 1:]].mean().item()
    with torch.no_grad():
        loss = model.loss(exam).item()
    return {"predicted": curve[-1], "cosine": cosine, "loss": loss, "guess": guess}


def training() -> Rows:
    for (norm, rate), sigma, seed in itertools.product(RECIPES, SIGMAS, range(3)):
        labels = {"norm": norm, "rate": rate, "sigma": sigma, "seed": seed}
        yield labels | train(norm, rate, sigma, seed)
