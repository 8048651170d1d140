import numpy as np

from .attention import causal_mask, combine_heads, softmax, split_heads
from .attention import scaled_dot_product_attention as sdpa


def compress(x, w_down):
    return np.einsum("...m,mr->...r", x, w_down)


def expand(latent, w_up_k, w_up_v, n_heads):
    return tuple(
        np.einsum("...nr,hrd->...hnd", latent, split_heads(w, n_heads)) for w in (w_up_k, w_up_v)
    )


def latent_attention(q, latent, w_up_k, w_up_v, mask=None):
    return sdpa(q, *expand(latent, w_up_k, w_up_v, q.shape[-3]), mask)[0]


def mla_decode_step(x, cache, w_q, w_down, w_up_k, w_up_v, w_o, n_heads):
    latent = compress(x, w_down)
    latent = latent if cache is None else np.append(cache, latent, -2)
    mask = causal_mask(x.shape[-2], latent.shape[-2])
    heads = absorbed_attention(split_heads(x @ w_q, n_heads), latent, w_up_k, w_up_v, mask)
    return combine_heads(heads) @ w_o, latent


def absorbed_attention(q, latent, w_up_k, w_up_v, mask=None):
    w_up_k_heads, w_v_heads = (split_heads(w, q.shape[-3]) for w in (w_up_k, w_up_v))
    q = np.einsum("...hqd,hrd->...hqr", q, w_up_k_heads) / np.sqrt(q.shape[-1])
    scores = np.einsum("...hqr,...kr->...hqk", q, latent)
    weights = softmax(scores if mask is None else np.where(mask, scores, -np.inf))
    return np.einsum(
        "...hqr,hrd->...hqd", np.einsum("...hqk,...kr->...hqr", weights, latent), w_v_heads
    )


def cache_ratio(rank, d_model):
    return np.divide(rank, 2 * d_model)


def passing_ranks(ranks, losses, mha_loss, d_model):
    rank_array = np.array(ranks, int)
    return sorted(rank_array[(4 * rank_array < d_model) & np.less_equal(losses, mha_loss + 1)])
