import numpy as np


def softmax(x, axis=-1):
    shifted_logits = x - x.max(axis, keepdims=True)
    return np.exp(shifted_logits - np.logaddexp.reduce(shifted_logits, axis, keepdims=True))


def causal_mask(n_queries, n_keys):
    return np.tri(n_queries, n_keys, n_keys - n_queries, dtype=bool)


def scaled_dot_product_attention(q, k, v, mask=None):
    scores = np.einsum("...qd,...kd->...qk", q, k) / np.sqrt(q.shape[-1])
    weights = softmax(scores if mask is None else np.where(mask, scores, -np.inf))
    return np.einsum("...qk,...kd->...qd", weights, v), weights


def split_heads(x, n_heads):
    # np.split raises the ValueError for an unequal division.
    return np.stack(np.split(x, n_heads, -1), -3)


def combine_heads(x):
    return np.concatenate(np.einsum("...hnd->h...nd", x), -1)


def multi_head_attention(x, w_q, w_k, w_v, w_o, n_heads, mask=None, context=None):
    kv_source = x if context is None else context
    q, k, v = (
        np.einsum("...nm,hmd->...hnd", source, split_heads(w, n_heads))
        for source, w in ((x, w_q), (kv_source, w_k), (kv_source, w_v))
    )
    heads, weights = scaled_dot_product_attention(q, k, v, mask)
    return np.einsum("...hnd,hdm->...nm", heads, w_o.reshape(n_heads, -1, len(w_o))), weights
