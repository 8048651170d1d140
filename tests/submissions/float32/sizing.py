import numpy as np

from .mqa import kv_cache_bytes

SHAPES = [(12, 768, 64), (24, 1024, 64), (24, 2048, 128), (32, 4096, 128), (80, 8192, 128)]


def cache_bytes_per_token(config, bytes_per_value=2):
    get = (config.get("text_config") or config).get
    n, h = get("num_hidden_layers") or get("n_layer"), get("num_attention_heads") or get("n_head")
    if r := get("kv_lora_rank"):
        return np.prod([n, r + (get("qk_rope_head_dim") or 0), bytes_per_value])
    old = 1 if get("multi_query") else get("num_key_value_heads")
    kv = (get("num_kv_heads") if get("new_decoder_architecture") else old) or h
    d = get("head_dim") or (get("hidden_size") or get("n_embd")) // h
    return kv_cache_bytes(1, n, kv, d, bytes_per_value)


def configure(parameter_budget, n_tokens, batch, device_bytes):
    shapes = np.array(SHAPES)
    p = 12 * np.einsum("s,s,s->s", shapes[:, 0], shapes[:, 1], shapes[:, 1])
    if (i := p.searchsorted(parameter_budget, "right") - 1) < 0:
        return None
    n, m, d = shapes[i]
    h = m // d
    # Sizes count halves of d_head for each token and layer, so they stay whole.
    options = {9: ("MLA", h, h)} | {
        4 * g: ({1: "MQA", h: "MHA"}.get(g, "GQA"), h, g) for g in np.arange(1, h + 1) if h % g == 0
    }
    fits = [c for c in options if 2 * p[i] + c * d * n * n_tokens * batch <= device_bytes]
    return options.get(max(fits, default=None))
