import numpy as np

from .attention import causal_mask, combine_heads, scaled_dot_product_attention, split_heads
from .precision import use_float32


def parameter_count(d_model, n_heads, n_kv_heads, d_head=None):
    return 2 * d_model * (n_heads + n_kv_heads) * (d_head or d_model / n_heads)


def kv_cache_bytes(n_tokens, n_layers, n_kv_heads, d_head, bytes_per_value=2, batch=1):
    return n_tokens * n_layers * n_kv_heads * d_head * bytes_per_value * batch * 2


def mqa_saving(d_model, n_heads, n_tokens=2048):
    saved_width = d_model - d_model / n_heads
    return 2 * d_model * saved_width, 4 * n_tokens * saved_width


@use_float32
def grouped_query_attention(q, k, v, mask=None):
    group_size, remainder = divmod(q.shape[-3], k.shape[-3])
    if remainder:
        raise ValueError("n_kv_heads must divide n_heads")
    return scaled_dot_product_attention(q, k.repeat(group_size, -3), v.repeat(group_size, -3), mask)


@use_float32
def decode_step(x, cache, w_q, w_k, w_v, w_o, n_heads, n_kv_heads):
    k, v = split_heads(x @ w_k, n_kv_heads), split_heads(x @ w_v, n_kv_heads)
    if cache is not None:
        k, v = np.append(cache[0], k, -2), np.append(cache[1], v, -2)
    mask = causal_mask(x.shape[-2], k.shape[-2])
    heads, _ = grouped_query_attention(split_heads(x @ w_q, n_heads), k, v, mask)
    return combine_heads(heads) @ w_o, (k, v)


@use_float32
def average_heads(w, n_heads, n_kv_heads):
    groups = np.split(split_heads(w, n_heads), n_kv_heads)
    return np.hstack([sum(group) / len(group) for group in groups])
