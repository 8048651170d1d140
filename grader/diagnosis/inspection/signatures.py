"""Compare a function's signature with the stub's, and report a difference that affects a call."""

import inspect
from annotationlib import Format
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any

from grader.diagnosis.inspection import Finding, Subject
from grader.engine.comparison import find_mismatch
from grader.execution.protocol import Call


def compare_signatures(
    subject: Subject, calls: Sequence[Call], names: list[str], defaults: dict[str, Any]
) -> Finding | None:
    """`calls` are failing calls of one function, and `names` its parameters in the stub."""
    exercise, function_name = calls[0].target.split(".")
    function = inspect.unwrap(getattr(subject.importer.import_module(exercise), function_name))
    if not inspect.isfunction(function):
        return None
    line = function.__code__.co_filename, function.__code__.co_firstlineno
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = signature.parameters
    stub_parameters = (f"{name}={defaults[name]!r}" if name in defaults else name for name in names)
    details = {"signature": f"{function_name}({', '.join(stub_parameters)})"}
    for call in calls:
        try:
            signature.bind(*call.args, **call.kwargs)
        except TypeError:
            return "signature_parameters", details, *line
        positional_names = zip(names[: len(call.args)], parameters, strict=False)
        if any(name != actual and actual in names for name, actual in positional_names):
            return "signature_order", details, *line
    for name, default in defaults.items():
        actual = parameters.get(name, Parameter(name, Parameter.KEYWORD_ONLY)).default
        if actual is Signature.empty or repr(actual) == repr(default):
            continue
        for call in calls:
            if name in (*names[: len(call.args)], *call.kwargs):
                continue
            explicit_call = replace(call, kwargs=call.kwargs | {name: default})
            if _has_other_outcome(subject, call, explicit_call):
                values = {"name": name, "actual": repr(actual), "expected": repr(default)}
                return "signature_default", values, *line
    return None


def _has_other_outcome(subject: Subject, call: Call, explicit_call: Call) -> bool:
    with suppress(Exception):
        explicit_value = subject.run_call(explicit_call)
        with suppress(Exception):
            return find_mismatch(explicit_value, subject.run_call(call), tolerance=0) is not None
        return True
    return False
