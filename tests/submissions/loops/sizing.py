from mqa import kv_cache_bytes

SHAPES = [(12, 768, 64), (24, 1024, 64), (24, 2048, 128), (32, 4096, 128), (80, 8192, 128)]


def get_field(config, field_names, default=None):
    for name in field_names:
        if config.get(name) is not None:
            return config[name]
    return default


def cache_bytes_per_token(config, bytes_per_value=2):
    config = get_field(config, ["text_config"], config)
    n_layers = get_field(config, ["num_hidden_layers", "n_layer"])
    rank = get_field(config, ["kv_lora_rank"])
    if rank is not None:
        return n_layers * (rank + get_field(config, ["qk_rope_head_dim"], 0)) * bytes_per_value
    n_heads = get_field(config, ["num_attention_heads", "n_head"])
    d_head = get_field(config, ["head_dim"])
    if d_head is None:
        d_head = get_field(config, ["hidden_size", "n_embd"]) // n_heads
    if config.get("new_decoder_architecture"):
        n_kv_heads = get_field(config, ["num_kv_heads"], n_heads)
    elif config.get("multi_query"):
        n_kv_heads = 1
    else:
        n_kv_heads = get_field(config, ["num_key_value_heads"], n_heads)
    return kv_cache_bytes(1, n_layers, n_kv_heads, d_head, bytes_per_value)


def configure(parameter_budget, n_tokens, batch, device_bytes):
    selected_shape = None
    for shape in SHAPES:
        if 12 * shape[0] * shape[1] ** 2 <= parameter_budget:
            selected_shape = shape
    if selected_shape is None:
        return None
    n_layers, d_model, d_head = selected_shape
    n_heads = d_model // d_head
    weight_bytes = 2 * 12 * n_layers * d_model**2

    candidates = [["MLA", n_heads, 4.5 * d_head * n_tokens * n_layers * batch * 2]]
    for n_kv_heads in range(1, n_heads + 1):
        if n_heads % n_kv_heads != 0:
            continue
        if n_kv_heads == n_heads:
            kind = "MHA"
        elif n_kv_heads == 1:
            kind = "MQA"
        else:
            kind = "GQA"
        cache_bytes = kv_cache_bytes(n_tokens, n_layers, n_kv_heads, d_head, 2, batch)
        candidates.append([kind, n_kv_heads, cache_bytes])

    best_candidate = None
    max_cache_bytes = -1
    for kind, n_kv_heads, cache_bytes in candidates:
        if weight_bytes + cache_bytes <= device_bytes and cache_bytes > max_cache_bytes:
            best_candidate = (kind, n_heads, n_kv_heads)
            max_cache_bytes = cache_bytes
    return best_candidate
