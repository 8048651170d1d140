"""The datasets that the one-layer model is trained on.

A batch is (inputs, targets). The inputs are token ids, (batch_size, n_positions). Only the last
n_scored positions enter the loss, and each has n_outputs class labels, so the targets are
(batch_size, n_scored, n_outputs).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Unlike a Generator, a RandomState produces the same stream in every version of NumPy.
from numpy.random import RandomState

from .return_values import InvalidReturnValueError, require_arrays

N_SYMBOLS = 32  # a uniform prediction has a loss of 5 bits
SEPARATOR_ID = N_SYMBOLS
FETCH_OFFSETS = (1, 2, 3, 4)

type Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Dataset:
    vocabulary_size: int
    n_positions: int
    n_classes: int
    n_outputs: int
    sample_batch: Callable[[RandomState, int], Batch]  # called with (rng, batch_size)


def build_copy_batch(student: Any, symbols: np.ndarray) -> Batch:
    """Call the student's copy_batch. Only the copy is scored: the original is unpredictable."""
    batch_size, copy_length = symbols.shape
    inputs, targets = require_arrays(
        student.head_sweep.copy_batch(symbols, SEPARATOR_ID),
        [(batch_size, 2 * copy_length)] * 2,
        "copy_batch",
        np.intp,
    )
    if min(inputs.min(), targets.min()) < 0 or max(inputs.max(), targets.max()) > SEPARATOR_ID:
        raise InvalidReturnValueError("copy_batch returned an out-of-range token id")
    return inputs, targets[:, -copy_length:, None]


def create_copy_dataset(student: Any, copy_length: int) -> Dataset:
    """Repeat `copy_length` random symbols, which requires attention at a single offset."""

    def sample_batch(rng: RandomState, batch_size: int) -> Batch:
        return build_copy_batch(student, rng.randint(N_SYMBOLS, size=(batch_size, copy_length)))

    return Dataset(N_SYMBOLS + 1, 2 * copy_length, N_SYMBOLS + 1, 1, sample_batch)


def create_fetch_dataset(n_positions: int) -> Dataset:
    """Output the four preceding symbols, which requires attention at four offsets at once."""
    scored_positions = np.arange(max(FETCH_OFFSETS), n_positions)
    target_positions = scored_positions[:, None] - FETCH_OFFSETS  # (n_scored, 4)

    def sample_batch(rng: RandomState, batch_size: int) -> Batch:
        symbols = rng.randint(N_SYMBOLS, size=(batch_size, n_positions))
        return symbols, symbols.take(target_positions, axis=1)

    return Dataset(N_SYMBOLS, n_positions, N_SYMBOLS, len(FETCH_OFFSETS), sample_batch)


def create_text_dataset(token_ids: np.ndarray, vocabulary_size: int, n_positions: int) -> Dataset:
    """Predict the next token of `token_ids`, whose values are below `vocabulary_size`."""

    def sample_batch(rng: RandomState, batch_size: int) -> Batch:
        start_indices = rng.randint(len(token_ids) - n_positions, size=(batch_size, 1))
        indices = start_indices + np.arange(n_positions)
        return token_ids[indices], token_ids[indices + 1, None]

    return Dataset(vocabulary_size, n_positions, vocabulary_size, 1, sample_batch)
