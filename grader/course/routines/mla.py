"""The routines of the mla exercise."""

import tracemalloc
from typing import Any

import numpy as np
from numpy.random import RandomState

from . import graded_training
from .datasets import Batch, create_copy_dataset, create_text_dataset
from .head_sweep import VALIDATION_SEED
from .model import ForwardPass, Weights
from .return_values import require_array
from .training import TrainingConfig, train_model

N_HEADS = 4
GRADED_RANKS = (None, 1, 15)  # None is MHA

TEXT_POSITIONS = 32
TEXT_VALIDATION_COUNT = 7
TEXT_VALIDATION_BATCH_COUNT = 16  # each batch counts as a step, so slow code does not time out


def train_each_rank(student: Any) -> list[Weights]:
    """Train a model for each of GRADED_RANKS on the copy dataset."""
    dataset = create_copy_dataset(student, graded_training.COPY_LENGTH)
    config, seed = graded_training.CONFIG, graded_training.SEED
    return [
        list(train_model(student, dataset, config, N_HEADS, seed, rank))[-1]
        for rank in GRADED_RANKS
    ]


def tile_attention_inputs(n_keys: int, d_head: int, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Repeat the keys and the features of absorbed_attention's `inputs`, up to the given sizes.

    The scores stay the same, so the output is the original one with its features repeated.
    """
    q, latent, w_up_k, w_up_v, *masks = inputs
    key_repeats, feature_repeats = n_keys // latent.shape[-2], d_head // q.shape[-1]
    return [
        q.repeat(feature_repeats, axis=-1) / feature_repeats**0.5,
        latent.repeat(key_repeats, axis=-2),
        w_up_k.repeat(feature_repeats, axis=-1),
        w_up_v.repeat(feature_repeats, axis=-1),
        *(mask.repeat(key_repeats, axis=-1) for mask in masks),
    ]


def run_tiled_attention(
    student: Any, n_keys: int, d_head: int, inputs: list[np.ndarray]
) -> np.ndarray:
    """Call absorbed_attention at the given sizes, and return one of each repeated feature."""
    arguments = tile_attention_inputs(n_keys, d_head, inputs)
    value = student.mla.absorbed_attention(*arguments)
    output = require_array(value, arguments[0].shape, "absorbed_attention", float)
    return output[..., :: d_head // inputs[0].shape[-1]]


def is_peak_memory_below(
    student: Any, limit_bytes: int, n_keys: int, d_head: int, inputs: list[np.ndarray]
) -> bool:
    """Return whether absorbed_attention allocates under `limit_bytes` at the given sizes."""
    arguments = tile_attention_inputs(n_keys, d_head, inputs)
    tracemalloc.start()
    try:
        student.mla.absorbed_attention(*arguments)
        return tracemalloc.get_traced_memory()[1] < limit_bytes
    finally:
        tracemalloc.stop()


def train_text_model(
    student: Any, token_ids: np.ndarray, n_steps: int, rank: int | None, has_attention: bool
) -> float:
    """Train on the first 90% of `token_ids`, and return the lowest loss on the remainder.

    The final loss is biased: on a short text, a higher-capacity model overfits earlier.
    """
    split_index, vocabulary_size = len(token_ids) * 9 // 10, int(token_ids.max()) + 1
    training_set, validation_set = (
        create_text_dataset(split_ids, vocabulary_size, TEXT_POSITIONS)
        for split_ids in np.split(token_ids, [split_index])
    )
    config, rng = TrainingConfig(n_steps), RandomState(VALIDATION_SEED)
    validation_batches = [
        validation_set.sample_batch(rng, config.batch_size)
        for _ in range(TEXT_VALIDATION_BATCH_COUNT)
    ]

    def compute_loss(weights: Weights, batch: Batch) -> float:
        student.step()
        return ForwardPass(student, weights, N_HEADS, batch).compute_loss()

    validation_steps = [n_steps // 2**exponent for exponent in range(TEXT_VALIDATION_COUNT)]
    checkpoints = train_model(student, training_set, config, N_HEADS, 0, rank, has_attention)
    losses = [
        np.mean([compute_loss(weights, batch) for batch in validation_batches])
        for step, weights in enumerate(checkpoints)
        if step in validation_steps
    ]
    return float(np.min(losses))
