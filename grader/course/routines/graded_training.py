"""The settings and the scoring of the short training runs in the checks.

The margins are so wide that rounding cannot change a grade: with any seed, every model ends near
0 bits, except rank 1, which stays near the 5 bits of a uniform prediction.
"""

from typing import Any

import numpy as np

from .datasets import build_copy_batch, create_copy_dataset
from .model import ForwardPass, get_weight_shapes
from .training import TrainingConfig

COPY_LENGTH = 4
CONFIG = TrainingConfig(n_steps=60, batch_size=8, learning_rate=0.007)
SEED = 0


def compute_validation_loss(student: Any, weights: Any, n_heads: int, symbols: np.ndarray) -> float:
    """Return the loss in bits of `weights` on copying `symbols`, (batch_size, COPY_LENGTH).

    Raises ValueError where validate_weights does.
    """
    validate_weights(weights)
    float64_weights = {name: weight.astype(np.float64) for name, weight in weights.items()}
    batch = build_copy_batch(student, np.asarray(symbols))
    return ForwardPass(student, float64_weights, n_heads, batch).compute_loss()


def validate_weights(weights: Any) -> None:
    """Raise ValueError unless `weights` has a graded model's keys and shapes, and is finite."""
    if not isinstance(weights, dict) or not all(
        isinstance(weight, np.ndarray) and weight.ndim == 2 and weight.dtype.kind == "f"
        for weight in weights.values()
    ):
        raise ValueError("weights is not a dict of matrices")
    expected_shapes = get_weight_shapes(create_copy_dataset(None, COPY_LENGTH), get_rank(weights))
    if {name: weight.shape for name, weight in weights.items()} != expected_shapes:
        raise ValueError("the keys or shapes of weights differ from get_weight_shapes")
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise ValueError("weights contains NaN or infinity")


def get_rank(weights: dict[str, np.ndarray]) -> int | None:
    """Return the rank of an MLA model, or None for MHA."""
    return weights["w_down"].shape[1] if "w_down" in weights else None
