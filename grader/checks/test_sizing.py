from grader.checks import Option

# The stub's SHAPES, as (n_layers, d_model, d_head).
SHAPES = [(12, 768, 64), (24, 1024, 64), (24, 2048, 128), (32, 4096, 128), (80, 8192, 128)]
# Keys of real configs that the contract does not name.
IRRELEVANT_KEYS = {
    **{"sliding_window": 16, "max_position_embeddings": 512, "torch_dtype": "float32"},
    **{"num_layers": 5, "n_head_kv": 3, "d_model": 96, "v_head_dim": 24, "qk_nope_head_dim": 40},
    **{"q_lora_rank": 48, "use_cache": False, "vision_config": {"num_hidden_layers": 2}},
    **{"num_kv_shared_layers": 2, "full_attention_interval": 4, "num_nextn_predict_layers": 1},
    **{"layer_types": ["sliding_attention", "full_attention"], "attention_chunk_size": 8},
}


def _draw_config(draw, **overrides):
    n_heads = 8 * draw.number(4, 2, 9)
    config = {"num_hidden_layers": draw.number(30, 3, 99), "num_attention_heads": n_heads}
    config["hidden_size"] = n_heads * 128
    # The overrides come first, where a report does not truncate them.
    return overrides | config | overrides


def _check_configs(expect, draw, fixed_keys, **dimensions):
    """Check each pair of the keys in `dimensions`, which may include bytes_per_value."""
    for variant in draw.variants(**dimensions):
        options = {name: variant.pop(name) for name in variant.keys() & {"bytes_per_value"}}
        expect.cache_bytes_per_token(_draw_config(draw, **fixed_keys, **variant), **options)


def test_cache_bytes_per_token_counts_kv_heads(expect, draw):
    _check_configs(
        expect,
        draw,
        {},
        num_key_value_heads=Option(None, 8, 1),
        head_dim=Option(None, 96, 259),
        bytes_per_value=Option(1),
    )
    expect.cache_bytes_per_token(_draw_config(draw, kv_lora_rank=None, text_config=None))
    expect.cache_bytes_per_token(_draw_config(draw) | IRRELEVANT_KEYS, 4)
    # With head_dim, d_model is not needed.
    config = _draw_config(draw, head_dim=80, hidden_size=None)
    expect.cache_bytes_per_token(config)
    expect.cache_bytes_per_token({key: value for key, value in config.items() if value})


def test_cache_bytes_per_token_supports_alternative_keys(expect, draw):
    gpt2_config = {"n_layer": draw.number(12, 3, 99), "n_head": 4, "n_embd": 768}
    expect.cache_bytes_per_token(gpt2_config)
    expect.cache_bytes_per_token(gpt2_config | {"head_dim": 80} | dict.fromkeys(_draw_config(draw)))
    expect.cache_bytes_per_token(dict.fromkeys(gpt2_config) | _draw_config(draw))
    # Each figure falls back on its own. Every d_model is a multiple of every head count.
    for keys in draw.variants(
        num_hidden_layers=Option(None, 101),
        num_attention_heads=Option(None, 16),
        hidden_size=Option(None, 1280),
        num_key_value_heads=Option(2),
    ):
        expect.cache_bytes_per_token(gpt2_config | keys)
    text_config = _draw_config(draw, num_key_value_heads=8)
    expect.cache_bytes_per_token({"hidden_size": 1152, "head_dim": 72, "text_config": text_config})
    expect.cache_bytes_per_token({"text_config": text_config}, bytes_per_value=4)
    # No outer key applies, even where text_config lacks it.
    for outer_keys in (
        {"num_key_value_heads": 2},
        {"multi_query": True},
        {"kv_lora_rank": 64},
    ):
        expect.cache_bytes_per_token(_draw_config(draw, text_config=gpt2_config, **outer_keys))
    null_keys = dict.fromkeys(["head_dim", "num_key_value_heads", "kv_lora_rank", "hidden_size"])
    expect.cache_bytes_per_token({"text_config": null_keys | gpt2_config})


def test_cache_bytes_per_token_supports_falcon_keys(expect, draw):
    counts = {"num_kv_heads": Option(None, 4), "num_key_value_heads": Option(None, 2)}
    false_flag = Option(None, False)
    # One group of configs for each rule, since the first rule that applies hides the others.
    new_decoder_flags = {"new_decoder_architecture": True}
    _check_configs(expect, draw, new_decoder_flags, multi_query=Option(None, False, True), **counts)
    _check_configs(
        expect, draw, {"multi_query": True}, new_decoder_architecture=false_flag, **counts
    )
    _check_configs(
        expect, draw, {}, new_decoder_architecture=false_flag, multi_query=false_flag, **counts
    )
    for falcon_flags in (
        new_decoder_flags | {"num_kv_heads": 2},
        new_decoder_flags,
        {"multi_query": True},
    ):
        config = falcon_flags | {"head_dim": 80, "n_layer": 3, "n_head": 6, "n_embd": 96}
        expect.cache_bytes_per_token({"text_config": config}, bytes_per_value=1)


def test_cache_bytes_per_token_supports_mla_keys(expect, draw):
    rank = {"kv_lora_rank": 64 * draw.number(8, 2, 20)}
    _check_configs(
        expect,
        draw,
        rank,
        qk_rope_head_dim=Option(None, 0, 48),
        num_key_value_heads=Option(8),
        head_dim=Option(96),
        multi_query=Option(True),
        new_decoder_architecture=Option(True),
        bytes_per_value=Option(1),
    )
    expect.cache_bytes_per_token({"qk_rope_head_dim": 8, "text_config": _draw_config(draw, **rank)})
    expect.cache_bytes_per_token({"kv_lora_rank": 1, "n_layer": 3, "n_head": 2} | IRRELEVANT_KEYS)
    # Without kv_lora_rank, qk_rope_head_dim does not matter.
    _check_configs(expect, draw, {"qk_rope_head_dim": 64}, kv_lora_rank=Option(None))


def _count_parameters(n_layers, d_model, d_head):
    return 12 * n_layers * d_model**2


def test_configure_selects_largest_shape(expect, draw):
    for shape in draw.shuffled(SHAPES):
        for parameter_budget in (_count_parameters(*shape), _count_parameters(*shape) - 1):
            expect.configure(parameter_budget, draw.number(1024, 500, 4000), 1, 10**12)
    # A smaller shape would fit, but the rule does not backtrack.
    expect.configure(7 * 10**9, draw.number(1024, 500, 4000), 1, 8 * 10**9)
    for parameter_budget, device_bytes in ((0, 10**12), (10**15, 10**15), (10**9, 0)):
        expect.configure(parameter_budget, 1, 1, device_bytes)


def test_configure_selects_largest_cache_within_budget(expect, draw):
    workloads = [(draw.number(2048, 1000, 9000), draw.number(3, 2, 9)), (1, 1), (131_101, 259)]
    # Capacities are in units of one KV head's cache. MLA needs 2.25 of them.
    cases = [
        (shape, capacity)
        for shape in SHAPES
        for capacity in (2.25, *range(1, 65))
        if capacity == 2.25 or shape[1] // shape[2] % capacity == 0
    ]
    for index, ((n_layers, d_model, d_head), capacity) in enumerate(cases):
        n_tokens, batch_size = workloads[index % len(workloads)]
        parameter_count = _count_parameters(n_layers, d_model, d_head)
        cache_bytes = int(capacity * 4 * d_head) * n_layers * n_tokens * batch_size
        for missing_bytes in (0, 1):
            device_bytes = 2 * parameter_count + cache_bytes - missing_bytes
            expect.configure(parameter_count + 1000, n_tokens, batch_size, device_bytes)
