import math

import numpy as np
from attention import causal_mask, multi_head_attention, softmax
from my_helpers import apply_linear, compute_mean, find_argmax, to_float64


def positional_encoding(n_positions, d_model):
    result = np.zeros((n_positions, d_model))
    for position in range(n_positions):
        for i in range(d_model // 2):
            angle = position / 10000 ** (2 * i / d_model)
            result[position, 2 * i] = math.sin(angle)
            result[position, 2 * i + 1] = math.cos(angle)
    return result


def embed(ids, table):
    result = positional_encoding(len(ids), table.shape[1])
    for position in range(len(ids)):
        for j in range(table.shape[1]):
            result[position, j] += table[ids[position], j]
    return result


def layer_norm(x, gamma, beta, eps=1e-5):
    x = to_float64(x)
    result = np.zeros(x.shape)
    for row_index in np.ndindex(x.shape[:-1]):
        row_mean = compute_mean(x[row_index])
        variance = compute_mean([(value - row_mean) ** 2 for value in x[row_index]])
        for j in range(x.shape[-1]):
            result[row_index][j] = (
                gamma[j] * (x[row_index][j] - row_mean) / math.sqrt(variance + eps) + beta[j]
            )
    return result


def feed_forward(x, w_1, b_1, w_2, b_2):
    hidden = apply_linear(x, w_1)
    for index in np.ndindex(hidden.shape):
        hidden[index] = max(0.0, hidden[index] + b_1[index[-1]])
    result = apply_linear(hidden, w_2)
    for index in np.ndindex(result.shape):
        result[index] += b_2[index[-1]]
    return result


def add_and_norm(x, update, gamma, beta):
    residual_sum = to_float64(x)
    for index in np.ndindex(residual_sum.shape):
        residual_sum[index] += update[index]
    return layer_norm(residual_sum, gamma, beta)


def apply_attention(x, w, n_heads, mask, context):
    return multi_head_attention(x, w["w_q"], w["w_k"], w["w_v"], w["w_o"], n_heads, mask, context)


def apply_add_and_norm(x, update, norm_weights):
    return add_and_norm(x, update, norm_weights["gamma"], norm_weights["beta"])


def apply_feed_forward(x, layer):
    w = layer["feed_forward"]
    update = feed_forward(x, w["w_1"], w["b_1"], w["w_2"], w["b_2"])
    return apply_add_and_norm(x, update, layer["feed_forward_norm"])


def encoder_layer(x, layer, n_heads):
    update = apply_attention(x, layer["self_attention"], n_heads, None, None)[0]
    x = apply_add_and_norm(x, update, layer["self_norm"])
    return apply_feed_forward(x, layer)


def decoder_layer(y, memory, layer, n_heads):
    mask = causal_mask(len(y), len(y))
    update = apply_attention(y, layer["self_attention"], n_heads, mask, None)[0]
    y = apply_add_and_norm(y, update, layer["self_norm"])
    update, weights = apply_attention(y, layer["cross_attention"], n_heads, None, memory)
    y = apply_add_and_norm(y, update, layer["cross_norm"])
    return apply_feed_forward(y, layer), weights


def encode(source_ids, model):
    x = embed(source_ids, model["source_embedding"])
    for layer in model["encoder"]:
        x = encoder_layer(x, layer, model["n_heads"])
    return x


def decode(target_ids, memory, model):
    y = embed(target_ids, model["target_embedding"])
    for layer in model["decoder"]:
        y, weights = decoder_layer(y, memory, layer, model["n_heads"])
    return y, weights


def next_word_probabilities(y, w_out, b_out):
    last_row = to_float64(y[-1])
    scores = []
    for token_id in range(len(b_out)):
        scores.append(np.dot(last_row, w_out[:, token_id]) + b_out[token_id])
    return softmax(np.array(scores))


def translate(source_ids, model, max_words=20):
    memory = encode(source_ids, model)
    token_ids = []
    while len(token_ids) < max_words:
        y = decode([model["start"], *token_ids], memory, model)[0]
        token_id = find_argmax(next_word_probabilities(y, model["w_out"], model["b_out"]))
        if token_id == model["end"]:
            break
        token_ids.append(token_id)
    return token_ids
