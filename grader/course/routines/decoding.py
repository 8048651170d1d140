"""A routine that passes a returned KV cache back to a decode step, as a real caller does."""

from typing import Any

import numpy as np


def decode_two_branches(
    student: Any, task_id: str, is_pair: bool, x: np.ndarray, *arguments: Any
) -> Any:
    """Prefill all but the last two tokens of `x`, then continue that cache with each of the two.

    `is_pair` says whether a cache is (keys, values). Returns both caches, since one continuation
    must not overwrite the other.
    """
    exercise, function_name = task_id.split(".")
    decode_step = getattr(getattr(student, exercise), function_name)

    def extend_cache(tokens: np.ndarray, cache: Any) -> Any:
        _, cache = decode_step(tokens, cache, *arguments)
        return tuple(map(np.asarray, cache)) if is_pair else np.asarray(cache)

    prefix_cache = extend_cache(x[:-2], None)
    return extend_cache(x[-2:-1], prefix_cache), extend_cache(x[-1:], prefix_cache)
