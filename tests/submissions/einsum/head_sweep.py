import numpy as np


def copy_batch(symbols, separator):
    sequences = np.c_[symbols, np.repeat(separator, len(symbols)), symbols]
    return sequences[:, :-1], sequences[:, 1:]


def cross_entropy_bits(logits, targets):
    shifted_logits = logits - logits.max(-1, keepdims=True)
    target_logits = np.take_along_axis(shifted_logits, targets[..., None], -1)[..., 0]
    return (np.logaddexp.reduce(shifted_logits, -1) - target_logits).mean() / np.log(2)


def attention_backward(d_output, q, k, v, weights):
    jacobian = weights[..., None] * (np.eye(k.shape[-2]) - weights[..., None, :])
    d_weights = np.einsum("...qd,...kd->...qk", d_output, v)
    d_scores = np.einsum("...qi,...qij->...qj", d_weights, jacobian) / np.sqrt(q.shape[-1])
    return (
        np.einsum("...qk,...kd->...qd", d_scores, k),
        np.einsum("...qk,...qd->...kd", d_scores, q),
        np.einsum("...qk,...qd->...kd", weights, d_output),
    )


def sweep(train, head_counts, seeds):
    return np.stack([[train(n_heads, seed) for n_heads in head_counts] for seed in seeds], 1)


def verdict(curves, margin=0.05):
    mean_losses = curves.mean(-1)
    is_lower = np.less.outer(mean_losses.max(1) + margin, mean_losses.min(1))
    return np.select([is_lower[:-1, -1].any(), is_lower[-1, -2]], ["hurt", "help"], "level off")[()]


def head_offsets(weights):
    n_queries, n_keys = weights.shape[-2:]
    offsets = np.subtract.outer(np.arange(n_keys - n_queries, n_keys), np.arange(n_keys))
    return np.einsum("hqk,qko->ho", weights.sum(0), offsets[..., None] == np.arange(n_keys)).argmax(
        1
    )
