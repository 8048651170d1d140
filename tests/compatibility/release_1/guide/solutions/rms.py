"""RMSNorm. Never change an argument in place."""

import numpy as np


def rms_norm(x: np.ndarray) -> np.ndarray:
    """Divide x, (..., d_model), by the root mean square of its last axis, which is never 0."""
    return x / np.sqrt((x**2).mean(axis=-1, keepdims=True))
