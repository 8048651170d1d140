import math

import numpy as np
from my_helpers import compute_mean, find_argmax, to_float64


def copy_batch(symbols, separator):
    inputs = []
    targets = []
    for row in symbols.tolist():
        sequence = [*row, separator, *row]
        inputs.append(sequence[:-1])
        targets.append(sequence[1:])
    return np.array(inputs), np.array(targets)


def cross_entropy_bits(logits, targets):
    losses = []
    for index in np.ndindex(targets.shape):
        row = logits[index].tolist()
        max_score = max(row)
        exponential_sum = 0.0
        for score in row:
            exponential_sum += math.exp(score - max_score)
        losses.append(math.log2(exponential_sum) + (max_score - row[targets[index]]) / math.log(2))
    return compute_mean(losses)


def attention_backward(d_output, q, k, v, weights):
    d_output, q, k, v = to_float64(d_output), to_float64(q), to_float64(k), to_float64(v)
    n_queries, d_head = q.shape[-2:]
    n_keys = k.shape[-2]
    d_q = np.zeros(q.shape)
    d_k = np.zeros(k.shape)
    d_v = np.zeros(v.shape)
    for batch_index in np.ndindex(q.shape[:-2]):
        for i in range(n_queries):
            row_weights = to_float64(weights[batch_index][i])
            d_weights = [np.dot(d_output[batch_index][i], v[batch_index][j]) for j in range(n_keys)]
            weighted_mean = np.dot(row_weights, d_weights)
            for j in range(n_keys):
                d_score = row_weights[j] * (d_weights[j] - weighted_mean) / math.sqrt(d_head)
                d_q[batch_index][i] += d_score * k[batch_index][j]
                d_k[batch_index][j] += d_score * q[batch_index][i]
                d_v[batch_index][j] += row_weights[j] * d_output[batch_index][i]
    return d_q, d_k, d_v


def sweep(train, head_counts, seeds):
    curves = []
    for n_heads in head_counts:
        seed_curves = []
        for seed in seeds:
            seed_curves.append(list(train(n_heads, seed)))
        curves.append(seed_curves)
    return to_float64(curves)


def verdict(curves, margin=0.05):
    mean_losses = []
    for seed_curves in curves:
        mean_losses.append([compute_mean(curve) for curve in seed_curves])
    for seed_losses in mean_losses[:-1]:
        if max(seed_losses) + margin < min(mean_losses[-1]):
            return "hurt"
    if max(mean_losses[-1]) + margin < min(mean_losses[-2]):
        return "help"
    return "level off"


def head_offsets(weights):
    batch_size, n_heads, n_queries, n_keys = weights.shape
    offsets = []
    for head in range(n_heads):
        weight_sums = [0.0] * n_keys
        for batch_index in range(batch_size):
            for i in range(n_queries):
                position = n_keys - n_queries + i
                for j in range(position + 1):
                    weight_sums[position - j] += float(weights[batch_index, head, i, j])
        offsets.append(find_argmax(weight_sums))
    return np.array(offsets)
