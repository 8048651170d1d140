"""The lab's head sweep, in NumPy with the solutions or in PyTorch, on one CPU thread.

    python benchmarks/torch_sweep.py torch|numpy [--seeds N]

Both backends train the same models from the same weights on the same batches, for the steps that
the lab takes. It prints one line of JSON: the mean time of a training step, and each model's
final validation loss.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# The thread count must be set before NumPy or PyTorch is imported.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from numpy.random import RandomState
lazy import torch
lazy from torch.nn import functional

from grader.course.routines import head_sweep as sweep_routines
from grader.course.routines import model, training
from grader.course.routines.datasets import Batch, Dataset
from grader.course.routines.training import TrainingConfig
from solutions import attention, head_sweep

SOLUTION_MODULES = SimpleNamespace(attention=attention, head_sweep=head_sweep, step=lambda: None)
type TrainingResult = tuple[float, Callable[[Batch], float]]  # (seconds, loss function)


def train_with_numpy(
    dataset: Dataset, config: TrainingConfig, n_heads: int, seed: int
) -> TrainingResult:
    checkpoints = training.train_model(SOLUTION_MODULES, dataset, config, n_heads, seed)
    next(checkpoints)
    start_time = time.perf_counter()
    *_, weights = checkpoints
    elapsed_seconds = time.perf_counter() - start_time
    return elapsed_seconds, lambda batch: model.ForwardPass(
        SOLUTION_MODULES, weights, n_heads, batch
    ).compute_loss()


def train_with_torch(
    dataset: Dataset, config: TrainingConfig, n_heads: int, seed: int
) -> TrainingResult:
    training.raise_mmap_threshold()
    initial_weights = model.initialize_weights(
        model.get_weight_shapes(dataset), RandomState([seed, 0])
    )
    weights = {
        name: torch.tensor(value, requires_grad=True) for name, value in initial_weights.items()
    }
    optimizer = torch.optim.Adam(
        weights.values(),
        config.learning_rate,
        training.ADAM_BETAS,
        training.ADAM_EPSILON,
        fused=True,
    )

    def compute_loss(batch: Batch) -> Any:
        inputs, targets = map(torch.from_numpy, batch)
        n_positions, n_target_positions = inputs.shape[1], targets.shape[1]

        def gather_rows(table: Any, n: int) -> Any:
            return functional.embedding(inputs[:, -n:], table) + table[-n:]

        def project_heads(name: str, n: int) -> Any:
            return (
                gather_rows(weights["embedding"] @ weights[name], n)
                .unflatten(-1, (n_heads, -1))
                .transpose(1, 2)
            )

        mask = torch.ones(n_target_positions, n_positions, dtype=torch.bool).tril(
            n_positions - n_target_positions
        )
        heads = functional.scaled_dot_product_attention(
            project_heads("w_q", n_target_positions),
            project_heads("w_k", n_positions),
            project_heads("w_v", n_positions),
            mask,
        )
        hidden_states = (
            gather_rows(weights["embedding"], n_target_positions)
            + heads.transpose(1, 2).flatten(2) @ weights["w_o"]
        )
        logits = (hidden_states @ weights["w_out"]).view(-1, dataset.n_classes)
        return functional.cross_entropy(logits, targets.flatten()) / math.log(2)

    batch_rng = RandomState([seed, 1])
    start_time = time.perf_counter()
    for _ in range(config.n_steps):
        optimizer.zero_grad()
        compute_loss(dataset.sample_batch(batch_rng, config.batch_size)).backward()
        optimizer.step()
    return time.perf_counter() - start_time, lambda batch: compute_loss(batch).item()


def main() -> None:
    trainers_by_backend = {"numpy": train_with_numpy, "torch": train_with_torch}
    parser = argparse.ArgumentParser(description="Time the head sweep with one backend.")
    parser.add_argument("backend", choices=trainers_by_backend)
    parser.add_argument(
        "--seeds", type=int, default=1, help="models for each dataset and head count"
    )
    arguments = parser.parse_args()

    total_seconds, total_steps, final_losses = 0.0, 0, []
    for dataset_name, n_steps in sweep_routines.LAB_STEP_COUNTS.items():
        dataset = sweep_routines.create_lab_dataset(SOLUTION_MODULES, dataset_name)
        validation_batch = dataset.sample_batch(
            RandomState(sweep_routines.VALIDATION_SEED), sweep_routines.VALIDATION_BATCH_SIZE
        )
        config = TrainingConfig(n_steps)
        for n_heads in sweep_routines.LAB_HEAD_COUNTS:
            for seed in range(arguments.seeds):
                elapsed_seconds, compute_loss = trainers_by_backend[arguments.backend](
                    dataset, config, n_heads, seed
                )
                total_seconds += elapsed_seconds
                total_steps += n_steps
                final_losses.append(round(compute_loss(validation_batch), 4))
    print(json.dumps({"step_seconds": total_seconds / total_steps, "final_losses": final_losses}))


if __name__ == "__main__":
    main()
