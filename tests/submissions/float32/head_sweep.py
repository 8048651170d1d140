import math

import numpy as np

from .precision import use_float32


def copy_batch(symbols, separator):
    sequences = np.insert(np.tile(symbols, 2).astype(np.int32), symbols.shape[1], separator, 1)
    return sequences[:, :-1], sequences[:, 1:]


@use_float32
def cross_entropy_bits(logits, targets):
    rows = logits.reshape(targets.size, -1)
    maxima = rows.max(1)
    log_totals = maxima + np.log(np.exp(rows - maxima[:, None]).sum(1))
    target_logits = rows[np.arange(len(rows)), targets.ravel().astype(int)]
    return (log_totals - target_logits).mean() / math.log(2)


@use_float32
def attention_backward(d_output, q, k, v, weights):
    row_sums = (d_output * (weights @ v)).sum(-1, keepdims=True)
    d_scores = weights * (d_output @ v.mT - row_sums) * q.shape[-1] ** -0.5
    return d_scores @ k, d_scores.mT @ q, weights.mT @ d_output


def sweep(train, head_counts, seeds):
    return np.float32([[train(n_heads, seed) for seed in seeds] for n_heads in head_counts])


@use_float32
def verdict(curves, margin=0.05):
    costs = curves.mean(2)
    is_better = costs.min(1) - costs.max(1)[:, None] > margin
    return "hurt" if is_better[:-1, -1].any() else "help" if is_better[-1, -2] else "level off"


@use_float32
def head_offsets(weights):
    _, n_heads, n_queries, n_keys = weights.shape
    totals = np.zeros((n_heads, n_keys), np.float32)
    for i, position in enumerate(range(n_keys - n_queries, n_keys)):
        totals[:, : position + 1] += weights[:, :, i, position::-1].sum(0)
    return totals.argmax(1)
