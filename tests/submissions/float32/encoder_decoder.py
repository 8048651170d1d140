import math

import numpy as np

from .attention import causal_mask, multi_head_attention, softmax
from .precision import use_float32


def positional_encoding(n_positions, d_model):
    frequencies = np.exp(np.arange(0, d_model, 2, np.float32) * (-math.log(10000) / d_model))
    angles = np.outer(np.arange(n_positions, dtype=np.float32), frequencies)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(n_positions, d_model)


@use_float32
def embed(ids, table):
    return table[ids] + positional_encoding(len(ids), table.shape[1])


@use_float32
def layer_norm(x, gamma, beta, eps=1e-5):
    x -= x.mean(-1, keepdims=True)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * gamma + beta


@use_float32
def add_and_norm(x, update, gamma, beta):
    return layer_norm(x + update, gamma, beta)


@use_float32
def feed_forward(x, w_1, b_1, w_2, b_2):
    hidden = x @ w_1 + b_1
    return hidden * (hidden > 0) @ w_2 + b_2


def apply_attention(x, layer, kind, n_heads, **options):
    update, weights = multi_head_attention(
        x, n_heads=n_heads, **layer[f"{kind}_attention"], **options
    )
    return add_and_norm(x, update, **layer[f"{kind}_norm"]), weights


def apply_feed_forward(x, layer):
    return add_and_norm(x, feed_forward(x, **layer["feed_forward"]), **layer["feed_forward_norm"])


def encoder_layer(x, layer, n_heads):
    return apply_feed_forward(apply_attention(x, layer, "self", n_heads)[0], layer)


def encode(source_ids, model):
    x = embed(source_ids, model["source_embedding"])
    for layer in model["encoder"]:
        x = encoder_layer(x, layer, model["n_heads"])
    return x


def decoder_layer(y, memory, layer, n_heads):
    y, _ = apply_attention(y, layer, "self", n_heads, mask=causal_mask(len(y), len(y)))
    y, weights = apply_attention(y, layer, "cross", n_heads, context=memory)
    return apply_feed_forward(y, layer), weights


def decode(target_ids, memory, model):
    y = embed(target_ids, model["target_embedding"])
    for layer in model["decoder"]:
        y, weights = decoder_layer(y, memory, layer, model["n_heads"])
    return y, weights


@use_float32
def next_word_probabilities(y, w_out, b_out):
    return softmax(y @ w_out + b_out)[-1]


def translate(source_ids, model, max_words=20):
    memory, ids = encode(source_ids, model), [model["start"]]
    while len(ids) <= max_words:
        y, _ = decode(ids, memory, model)
        word_id = next_word_probabilities(y, model["w_out"], model["b_out"]).argmax()
        if word_id == model["end"]:
            break
        ids.append(word_id)
    return ids[1:]
