"""Small models with random weights."""

import copy

import torch
from transformers import AutoConfig, AutoModel

IDS = torch.arange(3, 15)[None]
LONG = torch.arange(300)[None] ** 2 % 29 + 3  # too long to check every weight
SIZES = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,  # far from uniform attention, so that errors show
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = {**SIZES, "image_size": 16, "patch_size": 4}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
SETTINGS = {
    "albert": {"embedding_size": 8},
    "bert": {},
    "distilbert": {"hidden_dim": 32},
    "gemma2": {**GROUPED, "attn_logit_softcapping": 0.5, "sliding_window": 4},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True},
    "llama": GROUPED,
    "mistral": {**GROUPED, "sliding_window": 4},
    "t5": {"d_kv": 8, "d_ff": 32},
}


def tiny(kind, implementation=None, **settings):
    """A model as from_config returns it: in training mode, with dropout."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SIZES | SETTINGS.get(kind, {}) | settings)
    model = AutoModel.from_config(config, attn_implementation=implementation)
    return model.get_encoder() if kind == "t5" else model


def eager_weights(model, **inputs):
    model = copy.deepcopy(model).eval()
    model.set_attn_implementation("eager")
    with torch.no_grad():
        layers = model(**inputs, output_attentions=True).attentions
    return torch.cat(layers, dim=1)[0].float().numpy()


def state(model):
    return [
        (
            module.training,
            sorted(vars(module)),
            copy.deepcopy(vars(module.config)) if hasattr(module, "config") else None,
        )
        for module in model.modules()
    ], {name: (x.dtype, x.tolist()) for name, x in model.state_dict().items()}
