"""Validate the values that a student's code returns to an experiment."""

from typing import Any

import numpy as np

from grader.course.routines.return_values import (
    InvalidReturnValueError,
    Shape,
    require_array,
    require_arrays,
)
from grader.lab.errors import InvalidResultError

MAX_MAGNITUDE = 1e15  # far above any correct result, and far below overflow in a plot


def validate_array(value: Any, shape: Shape, target: str | None) -> np.ndarray:
    """Convert `value` to a finite array of `shape`, or raise InvalidResultError(target)."""
    try:
        array = require_array(value, shape, "", float)
    except InvalidReturnValueError:
        raise InvalidResultError(target) from None
    if not (np.abs(array) < MAX_MAGNITUDE).all():
        raise InvalidResultError(target)
    return array


def validate_arrays(values: Any, shapes: list[Shape], target: str) -> list[np.ndarray]:
    """Apply validate_array to a result that has one array for each of `shapes`."""
    try:
        arrays = require_arrays(values, shapes, "", float)
    except InvalidReturnValueError:
        raise InvalidResultError(target) from None
    return [validate_array(array, array.shape, target) for array in arrays]


def validate_integer_list(value: Any, allowed: set[int], target: str) -> list[int]:
    """Convert a sequence to a list of members of `allowed`, or raise InvalidResultError(target)."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, list | tuple):
        raise InvalidResultError(target)
    numbers = validate_array(value, (len(value),), target).tolist()
    if not set(numbers) <= allowed:
        raise InvalidResultError(target)
    return [int(number) for number in numbers]
