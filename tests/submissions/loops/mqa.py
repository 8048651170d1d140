import numpy as np
from attention import causal_mask, combine_heads, scaled_dot_product_attention, split_heads
from my_helpers import append_rows, apply_linear, compute_mean, expand_mask


def parameter_count(d_model, n_heads, n_kv_heads, d_head=None):
    if d_head is None:
        d_head = d_model // n_heads
    total_count = 0
    for head_count in [n_heads, n_kv_heads, n_kv_heads, n_heads]:
        total_count += d_model * head_count * d_head
    return total_count


def kv_cache_bytes(n_tokens, n_layers, n_kv_heads, d_head, bytes_per_value=2, batch=1):
    key_count = batch * n_tokens * n_layers * n_kv_heads * d_head
    value_count = key_count
    return (key_count + value_count) * bytes_per_value


def mqa_saving(d_model, n_heads, n_tokens=2048):
    d_head = d_model // n_heads
    saved_parameters = parameter_count(d_model, n_heads, n_heads) - parameter_count(
        d_model, n_heads, 1
    )
    saved_bytes = kv_cache_bytes(n_tokens, 1, n_heads, d_head) - kv_cache_bytes(
        n_tokens, 1, 1, d_head
    )
    return saved_parameters, saved_bytes


def grouped_query_attention(q, k, v, mask=None):
    n_heads = q.shape[-3]
    n_kv_heads = k.shape[-3]
    if n_heads % n_kv_heads != 0:
        raise ValueError("n_heads is not divisible by n_kv_heads")
    group_size = n_heads // n_kv_heads
    output = np.zeros(q.shape)
    weights = np.zeros((*q.shape[:-1], k.shape[-2]))
    broadcast_mask = expand_mask(mask, weights.shape)
    for index in np.ndindex(q.shape[:-3]):
        for head in range(n_heads):
            kv_head = head // group_size
            output[index][head], weights[index][head] = scaled_dot_product_attention(
                q[index][head], k[index][kv_head], v[index][kv_head], broadcast_mask[index][head]
            )
    return output, weights


def decode_step(x, cache, w_q, w_k, w_v, w_o, n_heads, n_kv_heads):
    q = split_heads(apply_linear(x, w_q), n_heads)
    keys = split_heads(apply_linear(x, w_k), n_kv_heads)
    values = split_heads(apply_linear(x, w_v), n_kv_heads)
    if cache is not None:
        keys = append_rows(cache[0], keys)
        values = append_rows(cache[1], values)
    mask = causal_mask(x.shape[-2], keys.shape[-2])
    heads = grouped_query_attention(q, keys, values, mask)[0]
    return apply_linear(combine_heads(heads), w_o), (keys, values)


def average_heads(w, n_heads, n_kv_heads):
    d_head = w.shape[1] // n_heads
    group_size = n_heads // n_kv_heads
    result = np.zeros((len(w), n_kv_heads * d_head))
    for i in range(len(w)):
        for group in range(n_kv_heads):
            head_indices = range(group * group_size, (group + 1) * group_size)
            for j in range(d_head):
                result[i, group * d_head + j] = compute_mean(
                    [w[i, h * d_head + j] for h in head_indices]
                )
    return result
