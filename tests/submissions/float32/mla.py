import numpy as np

from .attention import (
    causal_mask,
    combine_heads,
    scaled_dot_product_attention,
    softmax,
    split_heads,
)
from .precision import use_float32


@use_float32
def compress(x, w_down):
    return x.dot(w_down)


@use_float32
def expand(latent, w_up_k, w_up_v, n_heads):
    return [split_heads(latent @ w, n_heads) for w in (w_up_k, w_up_v)]


def latent_attention(q, latent, w_up_k, w_up_v, mask=None):
    return scaled_dot_product_attention(q, *expand(latent, w_up_k, w_up_v, q.shape[-3]), mask)[0]


@use_float32
def mla_decode_step(x, cache, w_q, w_down, w_up_k, w_up_v, w_o, n_heads):
    latent = compress(x, w_down)
    latent = latent if cache is None else np.append(cache, latent, -2)
    mask = causal_mask(x.shape[-2], latent.shape[-2])
    heads = absorbed_attention(split_heads(x @ w_q, n_heads), latent, w_up_k, w_up_v, mask)
    return combine_heads(heads) @ w_o, latent


@use_float32
def absorbed_attention(q, latent, w_up_k, w_up_v, mask=None):
    up_k, up_v = split_heads(w_up_k, q.shape[-3]), split_heads(w_up_v, q.shape[-3])
    latent = latent[..., None, :, :]
    scores = q * q.shape[-1] ** -0.5 @ up_k.mT @ latent.mT
    return softmax(scores if mask is None else np.where(mask, scores, -np.inf)) @ latent @ up_v


def cache_ratio(rank, d_model):
    return np.float32(rank) / np.float32(2 * d_model)


def passing_ranks(ranks, losses, mha_loss, d_model):
    ranks = np.array(ranks, int)
    is_passing = (cache_ratio(ranks, d_model) < 0.125) & (np.float32(losses) - mha_loss <= 1)
    return np.sort(ranks[is_passing]).tolist()
