
import math

import numpy as np


def softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    e = np.exp(x)
    return e / e.sum(axis=axis, keepdims=True)


def causal_mask(n_queries: int, n_keys: int) -> np.ndarray:
    raise NotImplementedError("causal_mask is still to do")


def scaled_dot_product_attention(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    raise NotImplementedError("scaled_dot_product_attention is still to do")


def split_heads(x: np.ndarray, n_heads: int) -> np.ndarray:
    raise NotImplementedError("split_heads is still to do")


def combine_heads(x: np.ndarray) -> np.ndarray:
    raise NotImplementedError("combine_heads is still to do")


def multi_head_attention(
    x: np.ndarray,
    w_q: np.ndarray,
    w_k: np.ndarray,
    w_v: np.ndarray,
    w_o: np.ndarray,
    n_heads: int,
    mask: np.ndarray | None = None,
    context: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    raise NotImplementedError("multi_head_attention is still to do")
