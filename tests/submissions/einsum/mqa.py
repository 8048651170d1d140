import numpy as np

from . import attention as at


def parameter_count(d_model, n_heads, n_kv_heads, d_head=None):
    return np.int64(2) * d_model * (d_head or d_model // n_heads) * (n_heads + n_kv_heads)


def kv_cache_bytes(n_tokens, n_layers, n_kv_heads, d_head, bytes_per_value=2, batch=1):
    return np.prod([2, n_tokens, n_layers, n_kv_heads, d_head, bytes_per_value, batch])


def mqa_saving(d_model, n_heads, n_tokens=2048):
    return tuple(2 * (d_model - d_model // n_heads) * np.array([d_model, 2 * n_tokens]))


def grouped_query_attention(q, k, v, mask=None):
    group_size, remainder = divmod(q.shape[-3], k.shape[-3])
    if remainder:
        raise ValueError(q.shape, k.shape)
    return at.scaled_dot_product_attention(
        q, np.repeat(k, group_size, -3), np.repeat(v, group_size, -3), mask
    )


def decode_step(x, cache, w_q, w_k, w_v, w_o, n_heads, n_kv_heads):
    new_kv = np.einsum("...nm,thmd->t...hnd", x, at.split_heads(np.stack([w_k, w_v]), n_kv_heads))
    k, v = new_kv if cache is None else np.concatenate([cache, new_kv], -2)
    mask = at.causal_mask(x.shape[-2], k.shape[-2])
    heads, _ = grouped_query_attention(at.split_heads(x @ w_q, n_heads), k, v, mask)
    return at.combine_heads(heads) @ w_o, (k, v)


def average_heads(w, n_heads, n_kv_heads):
    group_size = n_heads // n_kv_heads
    return (
        np.einsum("mhgd->mhd", w.reshape(len(w), n_kv_heads, group_size, -1)).reshape(len(w), -1)
        / group_size
    )
