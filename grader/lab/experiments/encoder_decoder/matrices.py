"""Label the matrices of the worked example."""

from typing import Any

import numpy as np

from grader.lab.errors import InvalidResultError
from grader.lab.validation import MAX_MAGNITUDE

MASK_THRESHOLD = -1e8  # a score below this represents -inf
MAX_MATRICES_PER_STAGE = 80  # the solutions produce fewer than half as many

type Matrix = dict[str, Any]


def flatten_weights(node: Any, path: str = "") -> list[Matrix]:
    if isinstance(node, np.ndarray):
        return [build_matrix(path.lstrip("."), node)]
    if not isinstance(node, dict | list):
        return []
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return [matrix for key, child in children for matrix in flatten_weights(child, f"{path}.{key}")]


def label_trace(trace: list[Any], sentences: list[list[str]]) -> list[Matrix]:
    """Label recorded matrices. An axis with a sentence's length gets its words as labels."""
    words_by_length = {len(sentence): sentence for sentence in sentences}
    matrices = []
    for function_name, name, array in trace:
        unmasked_values = array[~(array < MASK_THRESHOLD)] if name == "scores" else array
        if array.size == 0 or not (np.abs(unmasked_values) < MAX_MAGNITUDE).all():
            raise InvalidResultError(function_name)
        rows = words_by_length.get(array.shape[-2])
        columns = words_by_length.get(array.shape[-1]) if name in ("scores", "weights") else None
        heads = array.reshape(-1, *array.shape[-2:])
        for head, values in enumerate(heads):
            matrices.append(
                build_matrix(name, values, rows, columns, head if len(heads) > 1 else None)
            )
    return matrices[:MAX_MATRICES_PER_STAGE]


def build_matrix(
    name: str,
    array: np.ndarray,
    rows: list[str] | None = None,
    columns: list[str] | None = None,
    head: int | None = None,
) -> Matrix:
    rounded_rows = np.atleast_2d(array).round(6).tolist()
    values = [[None if value < MASK_THRESHOLD else value for value in row] for row in rounded_rows]
    return {"name": name, "head": head, "rows": rows, "columns": columns, "values": values}
