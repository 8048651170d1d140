"""Compare an actual value with the expected one, requiring only what the contract states."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grader.course import Task

# Large enough for float32, and small enough to detect 1e-5 added to a softmax's denominator.
BASE_TOLERANCE = 8e-6
# These kinds are more informative than "different", so a scalar's mismatch keeps them.
SPECIFIC_MISMATCH_KINDS = ("not_finite", "not_integers")


@dataclass(frozen=True)
class Mismatch:
    kind: str  # a key of problems.toml
    expected: Any
    actual: Any
    index: tuple[int, ...] = ()  # of the first element that differs
    tuple_path: tuple[int, ...] = ()  # the indices of that array in a returned tuple


def get_tolerance(task: Task) -> float:
    """A task inherits the rounding error of each prerequisite."""
    return BASE_TOLERANCE * (1 + len(task.prerequisites))


def find_mismatch(expected: Any, actual: Any, tolerance: float = BASE_TOLERANCE) -> Mismatch | None:
    if _is_identical_array(expected, actual):
        return None
    if actual is None:
        return None if expected is None else Mismatch("none", expected, actual)
    if expected is None or isinstance(expected, str):
        is_equal = isinstance(actual, str) and actual == expected
        return None if is_equal else Mismatch("different", expected, actual)
    if isinstance(expected, tuple):
        return _compare_tuples(expected, actual, tolerance)
    mismatch = _compare_arrays(np.asarray(expected), actual, tolerance)
    # A scalar or a short list is clearest when shown in full.
    is_shown_in_full = not isinstance(expected, np.ndarray)
    if mismatch and is_shown_in_full and mismatch.kind not in SPECIFIC_MISMATCH_KINDS:
        return Mismatch("different", expected, actual)
    return mismatch


def _is_identical_array(expected: Any, actual: Any) -> bool:
    """Correct code often has the same rounding as the solution, and this test is much faster."""
    return (
        type(expected) is type(actual) is np.ndarray
        and (expected.shape, expected.dtype) == (actual.shape, actual.dtype)
        and expected.dtype.kind in "biuf"
        and expected.tobytes() == actual.tobytes()
    )


def _compare_tuples(expected: tuple[Any, ...], actual: Any, tolerance: float) -> Mismatch | None:
    structure_mismatch = Mismatch("parts", expected, actual)
    is_stacked = isinstance(actual, np.ndarray) and actual.ndim > 0
    if not (is_stacked or isinstance(actual, (tuple, list))) or len(actual) != len(expected):
        return structure_mismatch
    for index, (expected_item, actual_item) in enumerate(zip(expected, actual, strict=True)):
        if mismatch := find_mismatch(expected_item, actual_item, tolerance):
            if is_stacked and mismatch.kind == "shape":
                return structure_mismatch
            if mismatch.kind == "different":
                return Mismatch("different", expected, actual, tuple_path=(index,))
            return replace(mismatch, tuple_path=(index, *mismatch.tuple_path))
    return None


def _compare_arrays(expected: np.ndarray, returned_value: Any, tolerance: float) -> Mismatch | None:
    actual = _convert_to_numeric_array(returned_value)
    if actual is None or (isinstance(returned_value, tuple) and actual.shape != expected.shape):
        return Mismatch("not_array", expected, returned_value)
    if actual.shape != expected.shape:
        return Mismatch("shape", expected, actual)
    if expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            absolute_errors = np.abs(actual - expected, dtype=np.float64)
        if absolute_errors.max(initial=0) <= tolerance:  # the fast path
            return None
        max_magnitude = np.abs(expected).max(initial=1, where=np.isfinite(expected))
        # A catalogued mistake may return NaN or an infinity, and must match itself.
        is_equal = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        is_different = ~(is_equal | (absolute_errors <= tolerance * max_magnitude))
    elif actual.dtype.kind == "f":  # a count computed by division may have a rounding error
        is_different = ~np.isclose(actual, expected.astype(np.float64), rtol=1e-14, atol=0)
    else:
        is_different = actual != expected
    if is_different.any():
        index = tuple(map(int, np.argwhere(is_different)[0]))
        kind = "values" if np.isfinite(actual[index]) else "not_finite"
        return Mismatch(kind, expected, actual, index)
    # Another dtype would break the code that uses the result as a mask or as indices.
    if expected.dtype.kind == "b" and actual.dtype.kind != "b":
        return Mismatch("not_bool", expected, actual)
    if expected.dtype.kind == "i" and expected.ndim and actual.dtype.kind not in "iu":
        return Mismatch("not_integers", expected, actual)
    return None


def _convert_to_numeric_array(value: Any) -> np.ndarray | None:
    if _contains_string(value):  # NumPy would pad every item to the length of the longest string
        return None
    try:
        array = np.asarray(value)
    except ValueError, MemoryError:
        return None
    return array if array.dtype.kind in "biuf" else None


def _contains_string(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_contains_string, value))
    return isinstance(value, str)
