"""Simplify one thing in a call. If that makes a failing call pass, that thing is the trigger."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from grader.course.stubs import Parameters
from grader.engine.records import CallRecord
from grader.execution.protocol import Call

MAX_SMALL_VALUE = 100
MAX_SHORT_LENGTH = 64
SHORT_LENGTH = 3

type Arguments = dict[str, Any]  # by parameter name, with the defaults filled in


@dataclass(frozen=True)
class Complication:
    """Something that a call has, and that a probe removes. Both conditions are Python code."""

    condition: str
    simple_condition: str
    remove: Callable[[], Arguments]


def bind_with_defaults(parameters: Parameters, call: Call) -> Arguments:
    arguments = call.bind_arguments(parameters.names)
    return arguments | {
        name: item for name, item in parameters.defaults.items() if name not in arguments
    }


def create_probe(record: CallRecord, complication: Complication) -> tuple[str, Call]:
    """Return the key of the probe, and its call."""
    call = Call(record.call.target, tuple(complication.remove().values()))
    return f"{record.key} {complication.simple_condition}", call


def find_complications(parameters: Parameters, call: Call) -> Iterator[Complication]:
    arguments = bind_with_defaults(parameters, call)
    arguments = {name: arguments[name] for name in parameters.names}

    def replace_argument(name: str, compute_value: Callable[[], Any]) -> Callable[[], Arguments]:
        return lambda: arguments | {name: compute_value()}

    for name, value in arguments.items():
        default = parameters.defaults.get(name)
        if name in parameters.nullable_names and value is not None:
            yield Complication(
                f"{name} is not None", f"{name} is None", replace_argument(name, lambda: None)
            )
        elif default is not None and value != default:
            remove = replace_argument(name, partial(parameters.defaults.get, name))
            yield Complication(f"{name} != {default!r}", f"{name} == {default!r}", remove)
        if type(value) is int and value == 0:
            yield Complication(f"{name} == 0", f"{name} != 0", replace_argument(name, lambda: 1))
        if isinstance(value, dict):
            for key in value:
                if value[key] is not None:
                    remove = replace_argument(name, partial(_remove_key, value, key))
                    lookup = f"{name}.get({key!r})"
                    yield Complication(f"{lookup} is not None", f"{lookup} is None", remove)
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            magnitude = np.abs(value).max(initial=0, where=np.isfinite(value))
            if magnitude > MAX_SMALL_VALUE:
                remove = replace_argument(name, partial(np.divide, value, magnitude))
                yield _compare_with_limit(f"abs({name}).max()", MAX_SMALL_VALUE, remove)
        shape = value.shape if isinstance(value, np.ndarray) else ()
        sizes = {f"{name}.shape[{axis}]": shape[axis] for axis in range(-len(shape), 0)}
        if isinstance(value, list):
            sizes[f"len({name})"] = len(value)
        for expression, size in sizes.items():
            if size > MAX_SHORT_LENGTH:
                remove = partial(_shorten_axes, arguments, size)
                yield _compare_with_limit(expression, MAX_SHORT_LENGTH, remove)


def _compare_with_limit(expression: str, limit: int, remove: Callable[[], Any]) -> Complication:
    return Complication(f"{expression} > {limit}", f"{expression} <= {limit}", remove)


def _remove_key(table: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name != key}


def _shorten_axes(value: Any, length: int) -> Any:
    """Truncate every axis and list of `length` in `value`."""
    if isinstance(value, np.ndarray):
        return value[
            *(slice(SHORT_LENGTH if size == length else None) for size in value.shape)
        ].copy()
    if isinstance(value, dict):
        return {key: _shorten_axes(item, length) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = value[:SHORT_LENGTH] if len(value) == length else value
        return type(value)(_shorten_axes(item, length) for item in items)
    return value
