"""A tiny random model of each architecture of transformers that will shrink."""

import contextlib

import torch
from transformers import AutoConfig, AutoModel
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

KINDS = sorted(MODEL_MAPPING_NAMES)
_NAMES = {  # each size, and what the configurations call it
    2: """num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers
        num_decoder_layers num_encoder_layers num_key_value_heads num_experts_per_tok
        moe_topk index_n_heads linear_num_key_heads linear_num_value_heads""",
    4: """num_attention_heads n_head n_heads num_heads encoder_attention_heads
        decoder_attention_heads num_experts num_local_experts n_routed_experts
        moe_num_experts patch_size rotary_dim qk_rope_head_dim qk_nope_head_dim""",
    6: "sliding_window window_size attention_chunk_size index_topk",
    8: """head_dim d_kv d_head v_head_dim kv_lora_rank q_lora_rank index_head_dim
        global_head_dim hidden_size_per_layer_input kv_channels""",
    16: "image_size",
    32: """hidden_size d_model n_embd dim emb_dim embedding_size intermediate_size d_ff
        ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim moe_intermediate_size d_inner
        shared_expert_intermediate_size word_embed_proj_dim ffn_hidden_size dff
        pooler_hidden_size expert_ffn_hidden_size intermediate_size_mlp""",
    64: "vocab_size vocab_size_per_layer_input entity_vocab_size",
    1: "n_group topk_group first_k_dense_replace bos_token_id",
    0: "pad_token_id num_kv_shared_layers",
}
SIZES = {name: size for size, names in _NAMES.items() for name in names.split()}
_STAGES = {"embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2], "patch_size": 2}
_STAGES |= {"window_size": 4}
_HYBRID = {"layer_types": ["linear_attention", "full_attention"]}
_AUDIO = {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
_MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4}
_MAMBA |= {"mamba_chunk_size": 8}
_GROUPED = {"head_dim": 8, "num_key_value_heads": 2}
SPECIAL = {
    "bamba": {**_MAMBA, "attn_layer_indices": [1]},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "esm": {"vocab_size": 64, "pad_token_id": 0},
    "falcon_h1": {**_MAMBA, "mamba_d_ssm": 64},
    "gemma3n_text": {"intermediate_size": [32, 32]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "lru_width": 32},
    "xmod": {"default_language": "en_XX"},
    **dict.fromkeys(["swin", "swinv2", "donut-swin"], _STAGES),
    **dict.fromkeys(["qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"], _HYBRID),
    **dict.fromkeys(["hubert", "wav2vec2", "wav2vec2-conformer", "wavlm"], _AUDIO),
    **dict.fromkeys(["ministral", "nemotron", "hunyuan_v1_dense"], _GROUPED),
}


def shrunk(config):
    given = config.to_dict()
    sizes = {x: n for x, n in SIZES.items() if isinstance(given.get(x), int)}
    if "kv_lora_rank" in sizes:
        sizes |= {"num_key_value_heads": 4}
        sizes.pop("head_dim", None)
    for name in config.sub_configs:
        if part := getattr(config, name, None):
            sizes[name] = shrunk(part) | {"model_type": part.model_type}
    return sizes


def build(kind):
    """Return a model and its inputs, or None if it stays large or does not run."""
    with contextlib.suppress(Exception):
        sizes = shrunk(AutoConfig.for_model(kind)) | SPECIAL.get(kind, {})
        config = AutoConfig.for_model(kind, **sizes)
        with torch.device("meta"):
            if AutoModel.from_config(config).num_parameters() > 3e6:
                return None
        torch.manual_seed(0)
        model = AutoModel.from_config(config).float().eval()
        for weights in model.parameters():
            if weights.ndim > 1:  # far from uniform attention, so that errors show
                weights.data.normal_(0, 0.2)
        ids = torch.nn.functional.pad(torch.arange(3, 14)[None], (0, 2))
        inputs = {"input_ids": ids, "attention_mask": (ids > 0).long()}
        if model.main_input_name == "pixel_values":
            inputs = {"pixel_values": torch.randn(1, 3, 16, 16)}
        elif model.main_input_name == "input_values":
            inputs = {"input_values": torch.randn(1, 4000)}
        elif kind.endswith(("clip", "siglip")):
            inputs["pixel_values"] = torch.randn(1, 3, 16, 16)
        elif config.is_encoder_decoder:
            inputs["decoder_input_ids"] = ids.flip(1) + 3
        with torch.no_grad():
            if model(**inputs)[0].isfinite().all():
                return model, inputs
    return None
