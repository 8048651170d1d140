"""Convert the return value of a student's function to arrays of a known shape."""

from typing import Any

import numpy as np

type Shape = tuple[int, ...]


class InvalidReturnValueError(ValueError):
    """A student's function violated its contract. The message starts with the function's name."""


def require_array(value: Any, shape: Shape, function_name: str, dtype: Any) -> np.ndarray:
    """Convert `value` to an array of `shape`, or raise an error that names `function_name`."""
    try:
        # C order, because the student's next function may rely on reshape returning a view.
        array = np.asarray(value, dtype=dtype, order="C")
    except TypeError, ValueError, OverflowError:
        message = f"{function_name} did not return numbers of shape {shape}"
        raise InvalidReturnValueError(message) from None
    if value is None or array.shape != shape:
        actual_text = "None" if value is None else f"shape {array.shape}"
        raise InvalidReturnValueError(f"{function_name} returned {actual_text}, not shape {shape}")
    return array


def require_arrays(
    values: Any, shapes: list[Shape], function_name: str, dtype: Any
) -> list[np.ndarray]:
    """Apply require_array to a function that returns one array for each of `shapes`."""
    if not isinstance(values, tuple | list | np.ndarray) or len(values) != len(shapes):
        raise InvalidReturnValueError(f"{function_name} did not return {len(shapes)} arrays")
    return [
        require_array(value, shape, function_name, dtype)
        for value, shape in zip(values, shapes, strict=True)
    ]
