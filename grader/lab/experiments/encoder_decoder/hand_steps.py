"""Repeat the lesson's hand calculation with those of the student's functions that are written."""

import math
from functools import partial
from typing import Any

import numpy as np

from grader.course.routines.return_values import Shape
from grader.course.weights import hand_calculation as hand
from grader.lab.runner import ExperimentRunner

from .matrices import Matrix, build_matrix

ATTENTION_TARGET = "attention.scaled_dot_product_attention"


def compute_hand_calculation(runner: ExperimentRunner, words: list[str]) -> list[Matrix]:
    def compute_step(shape: Shape, task_id: str, *args: Any) -> np.ndarray | None:
        compute_array = partial(runner.compute_array, shape, task_id, *args)
        return runner.compute_if_implemented(task_id, compute_array)

    def compute_attention(q: np.ndarray, k: np.ndarray, *mask: np.ndarray) -> Any:
        shapes: list[Shape] = [(len(q), 3)] * 2
        compute_arrays = partial(
            runner.compute_arrays, shapes, ATTENTION_TARGET, q, k, hand.V, *mask
        )
        return runner.compute_if_implemented(ATTENTION_TARGET, compute_arrays) or (None, None)

    x = compute_step((3, 4), "encoder_decoder.embed", [0, 1, 2], hand.EMBEDDINGS)
    output, weights = compute_attention(hand.Q, hand.K)
    combined_heads = normalized_output = masked_weights = None
    if output is not None:
        heads = np.array([output[2:], hand.SECOND_HEAD_OUTPUT[None]])
        combined_heads = compute_step((1, 6), "attention.combine_heads", heads)
    if output is not None and x is not None:
        terms, gamma_and_beta = (x[2:, :3], output[2:]), (np.ones(3), np.zeros(3))
        normalized_output = compute_step(
            (1, 3), "encoder_decoder.add_and_norm", *terms, *gamma_and_beta
        )
        if normalized_output is None:
            normalized_output = compute_step(
                (1, 3), "encoder_decoder.layer_norm", sum(terms), *gamma_and_beta
            )
    # With two identity layers, feed_forward reduces to its ReLU.
    relu_output = compute_step(
        (1, 4), "encoder_decoder.feed_forward", hand.RELU_INPUT[None], *[np.eye(4), np.zeros(4)] * 2
    )
    if (mask := compute_step((3, 3), "attention.causal_mask", 3, 3)) is not None:
        # These queries and keys have exactly the given scores.
        queries = hand.MASKED_SCORES * math.sqrt(3)
        _, masked_weights = compute_attention(queries, np.eye(3), mask.astype(bool))
    _, cross_weights = compute_attention(hand.CROSS_QUERY[None], hand.EMBEDDINGS[:, :3])

    # Each step has the arguments of build_matrix for its given inputs, and then for its results.
    steps: list[list[tuple[Any, ...]]] = [
        [("embeddings", hand.EMBEDDINGS, words), ("embedded", x, words)],
        [
            *(("queries", hand.Q, words), ("keys", hand.K, words), ("values", hand.V, words)),
            *(("weights", weights, words, words), ("heads", output, words)),
        ],
        [("combined_heads", combined_heads, words[2:])],
        [("normalised", normalized_output, words[2:])],
        [("pre_activation", hand.RELU_INPUT), ("hidden", relu_output)],
        [("scores", hand.MASKED_SCORES), ("masked_weights", masked_weights)],
        [("cross_weights", cross_weights, None, words)],
    ]
    return [build_matrix(*entry) for step in steps if step[-1][1] is not None for entry in step]
