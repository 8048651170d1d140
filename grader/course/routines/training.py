"""The Adam optimizer, and the training loop of the one-layer model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from .datasets import Dataset
from .model import ForwardPass, Weights, get_weight_shapes, initialize_weights

ADAM_BETAS = (0.9, 0.99)
ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class TrainingConfig:
    n_steps: int
    batch_size: int = 32
    learning_rate: float = 0.01


class Adam:
    """Its `weights` are views of one flat array, so each operation updates all of them."""

    def __init__(self, initial_weights: Weights, learning_rate: float) -> None:
        self.flat_weights = np.concatenate(list(initial_weights.values()), axis=None)
        offsets = np.cumsum([weight.size for weight in initial_weights.values()])
        weight_views = np.split(self.flat_weights, offsets[:-1])
        self.weights = {
            name: weight_view.reshape(weight.shape)
            for (name, weight), weight_view in zip(
                initial_weights.items(), weight_views, strict=True
            )
        }
        self.learning_rate = learning_rate
        self.first_moment = np.zeros_like(self.flat_weights)
        self.second_moment = np.zeros_like(self.flat_weights)
        self.step_count = 0

    def apply_gradients(self, gradients: Weights) -> None:
        gradient = np.concatenate([gradients[name] for name in self.weights], axis=None)
        beta_1, beta_2 = ADAM_BETAS
        self.step_count += 1
        # The moments are decayed sums, updated in place, and the scalars below normalise them.
        self.first_moment *= beta_1
        self.first_moment += gradient
        self.second_moment *= beta_2
        self.second_moment += np.square(gradient, out=gradient)
        first_scale = (1 - beta_1) / (1 - beta_1**self.step_count)
        second_scale = math.sqrt((1 - beta_2) / (1 - beta_2**self.step_count))
        update = np.sqrt(self.second_moment, out=gradient)
        update += ADAM_EPSILON / second_scale
        np.divide(self.first_moment, update, out=update)
        update *= self.learning_rate * first_scale / second_scale
        self.flat_weights -= update


def raise_mmap_threshold() -> None:
    """Allocate and free one large block, which saves a third of the training time on Linux.

    Afterwards glibc reuses each step's freed arrays, instead of unmapping them and faulting
    their pages in again (see M_MMAP_THRESHOLD in `man mallopt`).
    """
    np.empty(2**24, np.uint8)


def train_model(
    student: Any,
    dataset: Dataset,
    config: TrainingConfig,
    n_heads: int,
    seed: int,
    rank: int | None = None,
    has_attention: bool = True,
) -> Iterator[Weights]:
    """Yield the weights before the first step and after each one. They are updated in place."""
    raise_mmap_threshold()
    shapes = get_weight_shapes(dataset, rank, has_attention)
    optimizer = Adam(initialize_weights(shapes, RandomState([seed, 0])), config.learning_rate)
    batch_rng = RandomState([seed, 1])  # a separate stream, so every model sees the same batches
    yield optimizer.weights
    for _ in range(config.n_steps):
        student.step()
        batch = dataset.sample_batch(batch_rng, config.batch_size)
        gradients = ForwardPass(student, optimizer.weights, n_heads, batch).compute_gradients()
        optimizer.apply_gradients(gradients)
        yield optimizer.weights
