"""The routine that runs a solution's function for a student's call, in the reference worker."""

import inspect
from functools import cache
from typing import Any, get_args

import numpy as np

get_signature = cache(inspect.signature)


def call_reference(solutions: Any, task_id: str, args: tuple[Any, ...], kwargs: Any) -> Any:
    """Convert lists to arrays first, since the student's own version may accept lists."""
    exercise, function_name = task_id.split(".")
    function = getattr(getattr(solutions, exercise), function_name)
    if not any(isinstance(value, (list, tuple)) for value in (*args, *kwargs.values())):
        return function(*args, **kwargs)  # binding would take longer than most calls
    signature = get_signature(function)
    arguments = signature.bind(*args, **kwargs).arguments
    for name, value in arguments.items():
        annotation = signature.parameters[name].annotation
        if isinstance(value, (list, tuple)) and np.ndarray in (annotation, *get_args(annotation)):
            arguments[name] = np.asarray(value)
    bound_arguments = inspect.BoundArguments(signature, arguments)
    return function(*bound_arguments.args, **bound_arguments.kwargs)
