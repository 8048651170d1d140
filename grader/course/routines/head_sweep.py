"""The routines of the head_sweep exercise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import RandomState

from . import graded_training
from .datasets import Dataset, create_copy_dataset, create_fetch_dataset
from .model import ForwardPass, Weights
from .return_values import InvalidReturnValueError
from .training import TrainingConfig, train_model

GRADED_HEAD_COUNTS = (2, 4)
GRADED_VALIDATION_INTERVAL = 30

LAB_HEAD_COUNTS = (1, 2, 4, 8, 16)
LAB_STEP_COUNTS = {"copy": 100, "fetch": 400}
LAB_COPY_LENGTH = 12
LAB_FETCH_POSITIONS = 16
VALIDATION_BATCH_SIZE = 128
VALIDATION_SEED = 12345

UNEXPECTED_CALL_MESSAGE = "sweep called train({}, {}), outside head_counts and seeds"


def call_sweep(student: Any, callback: Callable[[int, int], np.ndarray], *lists: list[int]) -> Any:
    callback.__qualname__ = "train"  # so the TypeError of a wrong call uses the contract's name
    return student.head_sweep.sweep(callback, *lists)


def run_short_sweep(student: Any) -> list[Weights]:
    """Train a model for each of GRADED_HEAD_COUNTS through the student's sweep."""
    dataset = create_copy_dataset(student, graded_training.COPY_LENGTH)
    config, expected_seed = graded_training.CONFIG, graded_training.SEED
    models: dict[int, Weights] = {}
    curves: dict[int, list[float]] = {}

    def compute_curve(n_heads: int, seed: int) -> np.ndarray:
        if n_heads not in GRADED_HEAD_COUNTS or seed != expected_seed:
            raise InvalidReturnValueError(UNEXPECTED_CALL_MESSAGE.format(n_heads, seed))
        n_heads = int(n_heads)
        if n_heads not in models:  # a sweep may repeat a call, for example to get a curve's length
            batch = dataset.sample_batch(RandomState(expected_seed), config.batch_size)
            curves[n_heads] = []
            checkpoints = train_model(student, dataset, config, n_heads, expected_seed)
            for step, weights in enumerate(checkpoints):
                if step % GRADED_VALIDATION_INTERVAL == 0:
                    loss = ForwardPass(student, weights, n_heads, batch).compute_loss()
                    curves[n_heads].append(loss)
            models[n_heads] = weights
        return np.array(curves[n_heads])

    call_sweep(student, compute_curve, list(GRADED_HEAD_COUNTS), [expected_seed])
    for n_heads in GRADED_HEAD_COUNTS:
        if n_heads not in models:
            raise InvalidReturnValueError(f"sweep never called train({n_heads}, {expected_seed})")
    return [models[n_heads] for n_heads in GRADED_HEAD_COUNTS]


def replay_sweep(student: Any, curves: np.ndarray, head_counts: list[int], seeds: list[int]) -> Any:
    """Call the student's sweep with a `train` that indexes the precomputed `curves`."""

    def get_curve(n_heads: int, seed: int) -> np.ndarray:
        if n_heads not in head_counts or seed not in seeds:
            raise ValueError(UNEXPECTED_CALL_MESSAGE.format(n_heads, seed))
        curve: np.ndarray = curves[head_counts.index(n_heads), seeds.index(seed)].copy()
        return curve

    arguments = list(head_counts), list(seeds)
    result = call_sweep(student, get_curve, *arguments)
    if arguments != (head_counts, seeds):
        raise ValueError("sweep changed head_counts or seeds in place")
    return result


def create_lab_dataset(student: Any, dataset_name: str) -> Dataset:
    if dataset_name == "copy":
        return create_copy_dataset(student, LAB_COPY_LENGTH)
    return create_fetch_dataset(LAB_FETCH_POSITIONS)


def train_lab_model(
    student: Any,
    dataset_name: str,
    n_heads: int,
    seed: int,
    validation_steps: list[int],
    rank: int | None = None,
) -> dict[str, np.ndarray]:
    """Train on the dataset "copy" or "fetch", up to the last of `validation_steps`.

    Returns "curve", the validation loss at each of those steps, and "attention", the final
    attention weights averaged over the validation batch: (n_heads, n_scored, n_positions).
    """
    dataset = create_lab_dataset(student, dataset_name)
    batch = dataset.sample_batch(RandomState(VALIDATION_SEED), VALIDATION_BATCH_SIZE)
    config = TrainingConfig(validation_steps[-1])
    curve = []
    for step, weights in enumerate(train_model(student, dataset, config, n_heads, seed, rank)):
        if step in validation_steps:
            forward_pass = ForwardPass(student, weights, n_heads, batch)
            curve.append(forward_pass.compute_loss())
    return {"curve": np.array(curve), "attention": forward_pass.attention_weights.mean(axis=1)}
