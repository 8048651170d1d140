from functools import reduce

import numpy as np

from .attention import causal_mask, softmax
from .attention import multi_head_attention as mha


def positional_encoding(n_positions, d_model):
    angles = np.einsum(
        "p,i->pi", np.arange(n_positions), 1e4 ** (-np.arange(0, d_model, 2) / d_model)
    )
    return np.sin(np.repeat(angles, 2, 1) + np.arange(d_model) % 2 * np.pi / 2)


def embed(ids, table):
    return table.take(ids, 0) + positional_encoding(len(ids), table.shape[1])


def layer_norm(x, gamma, beta, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) * (x.var(-1, keepdims=True) + eps) ** -0.5 * gamma + beta


def feed_forward(x, w_1, b_1, w_2, b_2):
    return np.einsum("...h,hm->...m", (np.einsum("...m,mh->...h", x, w_1) + b_1).clip(0), w_2) + b_2


def add_and_norm(x, update, gamma, beta):
    return layer_norm(x + update, gamma, beta)


def _apply_attention(x, layer, attention_kind, n_heads, **kwargs):
    update, weights = mha(x, **layer[f"{attention_kind}_attention"], n_heads=n_heads, **kwargs)
    return add_and_norm(x, update, **layer[f"{attention_kind}_norm"]), weights


def _apply_feed_forward(x, layer):
    return add_and_norm(x, feed_forward(x, **layer["feed_forward"]), **layer["feed_forward_norm"])


def encoder_layer(x, layer, n_heads):
    return _apply_feed_forward(_apply_attention(x, layer, "self", n_heads)[0], layer)


def decoder_layer(y, memory, layer, n_heads):
    y, _ = _apply_attention(y, layer, "self", n_heads, mask=causal_mask(len(y), len(y)))
    y, weights = _apply_attention(y, layer, "cross", n_heads, context=memory)
    return _apply_feed_forward(y, layer), weights


def encode(source_ids, model):
    x = embed(source_ids, model["source_embedding"])
    return reduce(lambda x, layer: encoder_layer(x, layer, model["n_heads"]), model["encoder"], x)


def decode(target_ids, memory, model):
    state = embed(target_ids, model["target_embedding"]), None
    return reduce(
        lambda state, layer: decoder_layer(state[0], memory, layer, model["n_heads"]),
        model["decoder"],
        state,
    )


def next_word_probabilities(y, w_out, b_out):
    return softmax(np.einsum("m,mw->w", y[-1], w_out) + b_out)


def translate(source_ids, model, max_words=20):
    memory, target_ids = encode(source_ids, model), [model["start"]]
    for _ in range(max_words):
        y, _ = decode(target_ids, memory, model)
        token_id = next_word_probabilities(y, model["w_out"], model["b_out"]).argmax()
        if token_id == model["end"]:
            break
        target_ids.append(token_id)
    return target_ids[1:]
