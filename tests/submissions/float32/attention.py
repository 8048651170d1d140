import numpy as np

from .precision import use_float32


@use_float32
def softmax(x, axis=-1):
    x -= x.max(axis, keepdims=True)
    np.exp(x, out=x)
    return x * (1 / x.sum(axis, keepdims=True))


def causal_mask(n_queries, n_keys):
    return np.tril(np.ones((n_keys, n_keys), bool))[-n_queries:]


@use_float32
def scaled_dot_product_attention(q, k, v, mask=None):
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    if mask is not None:
        scores += ~mask * np.float32(-1e9)
    weights = softmax(scores)
    return weights @ v, weights


@use_float32
def split_heads(x, n_heads):
    return np.stack(np.split(x, n_heads, -1), -3)


@use_float32
def combine_heads(x):
    return np.concatenate(np.unstack(x, axis=-3), -1)


@use_float32
def multi_head_attention(x, w_q, w_k, w_v, w_o, n_heads, mask=None, context=None):
    context = x if context is None else context
    q, k, v = (split_heads(array, n_heads) for array in (x @ w_q, context @ w_k, context @ w_v))
    heads, weights = scaled_dot_product_attention(q, k, v, mask)
    return combine_heads(heads) @ w_o, weights
