import numpy as np

from .mqa import kv_cache_bytes

SHAPES = [(12, 768, 64), (24, 1024, 64), (24, 2048, 128), (32, 4096, 128), (80, 8192, 128)]


def cache_bytes_per_token(config, bytes_per_value=2):
    get_field = (config.get("text_config") or config).get
    n_layers, n_heads = (
        get_field("num_hidden_layers") or get_field("n_layer"),
        get_field("num_attention_heads") or get_field("n_head"),
    )
    if rank := get_field("kv_lora_rank"):
        return np.prod([n_layers, rank + (get_field("qk_rope_head_dim") or 0), bytes_per_value])
    legacy_kv_heads = 1 if get_field("multi_query") else get_field("num_key_value_heads")
    n_kv_heads = (
        get_field("num_kv_heads") if get_field("new_decoder_architecture") else legacy_kv_heads
    ) or n_heads
    d_head = get_field("head_dim") or (get_field("hidden_size") or get_field("n_embd")) // n_heads
    return kv_cache_bytes(1, n_layers, n_kv_heads, d_head, bytes_per_value)


def configure(parameter_budget, n_tokens, batch, device_bytes):
    shapes = np.array(SHAPES)
    parameter_counts = 12 * np.einsum("s,s,s->s", shapes[:, 0], shapes[:, 1], shapes[:, 1])
    if (i := parameter_counts.searchsorted(parameter_budget, "right") - 1) < 0:
        return None
    n_layers, d_model, d_head = shapes[i]
    n_heads = d_model // d_head
    # Sizes count halves of d_head for each token and layer, so they are integers.
    options_by_size = {9: ("MLA", n_heads, n_heads)} | {
        4 * n_kv_heads: ({1: "MQA", n_heads: "MHA"}.get(n_kv_heads, "GQA"), n_heads, n_kv_heads)
        for n_kv_heads in np.arange(1, n_heads + 1)
        if n_heads % n_kv_heads == 0
    }
    feasible_sizes = [
        cache_size
        for cache_size in options_by_size
        if 2 * parameter_counts[i] + cache_size * d_head * n_layers * n_tokens * batch
        <= device_bytes
    ]
    return options_by_size.get(max(feasible_sizes, default=None))
