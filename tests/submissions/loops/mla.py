import math

import numpy as np
from attention import (
    causal_mask,
    combine_heads,
    scaled_dot_product_attention,
    softmax,
    split_heads,
)
from my_helpers import append_rows, apply_linear, expand_mask, to_float64


def compress(x, w_down):
    return apply_linear(x, w_down)


def expand(latent, w_up_k, w_up_v, n_heads):
    keys = split_heads(apply_linear(latent, w_up_k), n_heads)
    values = split_heads(apply_linear(latent, w_up_v), n_heads)
    return keys, values


def latent_attention(q, latent, w_up_k, w_up_v, mask=None):
    keys, values = expand(latent, w_up_k, w_up_v, q.shape[-3])
    return scaled_dot_product_attention(q, keys, values, mask)[0]


def mla_decode_step(x, cache, w_q, w_down, w_up_k, w_up_v, w_o, n_heads):
    latent = compress(x, w_down)
    if cache is not None:
        latent = append_rows(cache, latent)
    q = split_heads(apply_linear(x, w_q), n_heads)
    mask = causal_mask(x.shape[-2], latent.shape[-2])
    heads = latent_attention(q, latent, w_up_k, w_up_v, mask)
    return apply_linear(combine_heads(heads), w_o), latent


def absorbed_attention(q, latent, w_up_k, w_up_v, mask=None):
    q, latent = to_float64(q), to_float64(latent)
    n_heads, n_queries, d_head = q.shape[-3:]
    n_keys = latent.shape[-2]
    broadcast_mask = expand_mask(mask, (*q.shape[:-1], n_keys))
    output = np.zeros(q.shape)
    for index in np.ndindex(q.shape[:-3]):
        for head in range(n_heads):
            head_w_up_k = w_up_k[:, head * d_head : (head + 1) * d_head]
            head_w_up_v = w_up_v[:, head * d_head : (head + 1) * d_head]
            for i in range(n_queries):
                q_absorbed = np.dot(head_w_up_k, q[index][head, i])
                scores = []
                for j in range(n_keys):
                    if broadcast_mask[index][head, i, j]:
                        scores.append(np.dot(q_absorbed, latent[index][j]) / math.sqrt(d_head))
                    else:
                        scores.append(-1e9)
                weighted_latent = np.dot(softmax(np.array(scores)), latent[index])
                output[index][head, i] = np.dot(weighted_latent, head_w_up_v)
    return output


def cache_ratio(rank, d_model):
    return rank / (d_model + d_model)


def passing_ranks(ranks, losses, mha_loss, d_model):
    selected_ranks = []
    for i in range(len(ranks)):
        if cache_ratio(ranks[i], d_model) < 1 / 8 and losses[i] - mha_loss <= 1:
            selected_ranks.append(ranks[i])
    selected_ranks.sort()
    return selected_ranks
