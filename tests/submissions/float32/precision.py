"""This submission converts every argument to float32, and computes in float32 throughout."""

from functools import wraps

import numpy as np


def convert_value(value):
    if isinstance(value, tuple):
        return tuple(map(convert_value, value))
    is_numeric_array = isinstance(value, np.ndarray) and value.dtype != bool
    return value.astype(np.float32) if is_numeric_array else value


def use_float32(function):
    @wraps(function)
    def call_function(*args, **kwargs):
        kwargs = {name: convert_value(value) for name, value in kwargs.items()}
        return function(*convert_value(args), **kwargs)

    return call_function
