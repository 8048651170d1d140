import math

import numpy as np
from my_helpers import apply_linear, expand_mask, to_float64


def softmax(x, axis=-1):
    x = np.swapaxes(to_float64(x), axis, -1)
    result = np.zeros(x.shape)
    for row_index in np.ndindex(x.shape[:-1]):
        max_score = max(x[row_index])
        exponential_sum = 0.0
        for j in range(x.shape[-1]):
            result[row_index][j] = math.exp(x[row_index][j] - max_score)
            exponential_sum += result[row_index][j]
        for j in range(x.shape[-1]):
            result[row_index][j] /= exponential_sum
    return np.swapaxes(result, axis, -1)


def causal_mask(n_queries, n_keys):
    rows = []
    for i in range(n_queries):
        position = n_keys - n_queries + i
        rows.append([j <= position for j in range(n_keys)])
    return np.array(rows)


def scaled_dot_product_attention(q, k, v, mask=None):
    q, k, v = to_float64(q), to_float64(k), to_float64(v)
    n_queries, d_head = q.shape[-2:]
    n_keys = k.shape[-2]
    weights = np.zeros((*q.shape[:-1], n_keys))
    output = np.zeros((*q.shape[:-1], v.shape[-1]))
    broadcast_mask = expand_mask(mask, weights.shape)
    for batch_index in np.ndindex(q.shape[:-2]):
        for i in range(n_queries):
            scores = []
            for j in range(n_keys):
                if broadcast_mask[batch_index][i, j]:
                    scores.append(np.dot(q[batch_index][i], k[batch_index][j]) / math.sqrt(d_head))
                else:
                    scores.append(-1e9)
            weights[batch_index][i] = softmax(np.array(scores))
            output[batch_index][i] = np.dot(weights[batch_index][i], v[batch_index])
    return output, weights


def split_heads(x, n_heads):
    n, d_model = x.shape[-2:]
    if d_model % n_heads != 0:
        raise ValueError("d_model is not divisible by n_heads")
    d_head = d_model // n_heads
    result = np.zeros((*x.shape[:-2], n_heads, n, d_head))
    for batch_index in np.ndindex(x.shape[:-2]):
        for head in range(n_heads):
            for i in range(n):
                for j in range(d_head):
                    result[batch_index][head, i, j] = x[batch_index][i, head * d_head + j]
    return result


def combine_heads(x):
    n_heads, n, d_head = x.shape[-3:]
    result = np.zeros((*x.shape[:-3], n, n_heads * d_head))
    for batch_index in np.ndindex(x.shape[:-3]):
        for i in range(n):
            row = []
            for head in range(n_heads):
                row.extend(x[batch_index][head, i])
            result[batch_index][i] = row
    return result


def multi_head_attention(x, w_q, w_k, w_v, w_o, n_heads, mask=None, context=None):
    if context is None:
        context = x
    q = split_heads(apply_linear(x, w_q), n_heads)
    k = split_heads(apply_linear(context, w_k), n_heads)
    v = split_heads(apply_linear(context, w_v), n_heads)
    heads, weights = scaled_dot_product_attention(q, k, v, mask)
    return apply_linear(combine_heads(heads), w_o), weights
