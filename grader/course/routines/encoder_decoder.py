"""The routines of the encoder_decoder exercise: trace the matrices of a student's forward pass."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .return_values import InvalidReturnValueError

# For each function: the labels of its leading arguments, and those of its results.
TRACED_FUNCTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "add_and_norm": ((), ("normalised",)),
    "combine_heads": ((), ("combined_heads",)),
    "embed": ((), ("embedded",)),
    "feed_forward": ((), ("feed_forward",)),
    "layer_norm": (("residual",), ()),
    "multi_head_attention": ((), ("output_projection",)),
    "positional_encoding": ((), ("positional_encoding",)),
    "scaled_dot_product_attention": (("queries", "keys", "values"), ("heads", "weights")),
    "softmax": (("scores",), ()),
}

type Trace = list[tuple[str, str, np.ndarray]]  # (function name, label, matrix)


def trace_call(student: Any, task_id: str, *arguments: Any) -> tuple[Any, Trace]:
    """Call a function of attention.py or encoder_decoder.py. Return its result and its trace."""
    exercise, function_name = task_id.split(".")
    with _patch_modules([student.attention, student.encoder_decoder]) as trace:
        return getattr(getattr(student, exercise), function_name)(*arguments), trace


@contextmanager
def _patch_modules(modules: list[Any]) -> Iterator[Trace]:
    original_functions = [
        (module, name, vars(module)[name])
        for module in modules
        for name in TRACED_FUNCTIONS
        if callable(vars(module).get(name))
    ]
    trace: Trace = []
    call_stack: list[str] = []
    for module, name, function in original_functions:
        setattr(module, name, _wrap_function(name, function, trace, call_stack))
    try:
        yield trace
    finally:
        for module, name, function in original_functions:
            setattr(module, name, function)


def _wrap_function(
    name: str, function: Callable[..., Any], trace: Trace, call_stack: list[str]
) -> Callable[..., Any]:
    def record_matrix(label: str, value: Any) -> None:
        try:
            matrix = np.array(value, dtype=float)
        except TypeError, ValueError:
            message = f"{name} has a non-numeric argument or return value"
            raise InvalidReturnValueError(message) from None
        if matrix.ndim >= 2:  # code that loops over rows would add a trace entry per vector
            trace.append((name, label, matrix))

    def call_with_tracing(*args: Any, **kwargs: Any) -> Any:
        if name in call_stack:
            return function(*args, **kwargs)
        argument_labels, result_labels = TRACED_FUNCTIONS[name]
        arguments = inspect.signature(function).bind(*args, **kwargs).args
        for label, value in zip(argument_labels, arguments, strict=False):
            record_matrix(label, value)
        call_stack.append(name)
        try:
            result = function(*args, **kwargs)
        finally:
            call_stack.pop()
        if name == "feed_forward":
            record_matrix("hidden", _extract_hidden_layer(function, *arguments[:3]))
        results = result if name.endswith("attention") and result is not None else [result]
        for label, value in reversed(list(zip(result_labels, results, strict=False))):
            record_matrix(label, value)
        return result

    return call_with_tracing


def _extract_hidden_layer(
    feed_forward: Callable[..., Any], x: Any, w_1: Any, b_1: Any
) -> np.ndarray:
    """Pass selection matrices as w_2, each of which exposes d_model hidden columns."""
    d_model, d_hidden = np.shape(w_1)
    selection_matrices = np.hsplit(np.eye(d_hidden), d_hidden // d_model)
    return np.hstack(
        [feed_forward(x, w_1, b_1, w_2, np.zeros(d_model)) for w_2 in selection_matrices]
    )
