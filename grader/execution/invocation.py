"""Invoke a Call in the current process, in the same way for a student's code and a solution."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np

from grader.execution.importer import PACKAGE_NAME, SourceImporter
from grader.execution.protocol import ROUTINE_PACKAGES, Call, StepCallback
from grader.submission.stub_detection import is_stub_function


class MissingFunctionError(Exception):
    """The argument is the target that does not exist."""


class StubReturnedError(Exception):
    """A stub returned None instead of raising. The argument is the function's name."""


class ModuleNamespace:
    """A routine's view of a submission: `student.attention.softmax`, and `student.step()`."""

    def __init__(self, importer: SourceImporter, on_step: StepCallback) -> None:
        self.importer = importer
        self.step = on_step  # called before each training step, to restart the timeout

    def __getattr__(self, name: str) -> Any:
        module = vars(self)[name] = self.importer.import_module(name)
        return module


def invoke_call(call: Call, importer: SourceImporter, on_step: StepCallback = lambda: None) -> Any:
    """Return the value of `call`. `importer` must be active."""
    module_name, _, name = call.target.rpartition(".")
    # Overflow is detected from the returned values, whatever np.seterr the code has set.
    with np.errstate(all="ignore"):
        if not module_name:
            importer.import_module(name)
            return None
        if call.is_routine:
            prefix, _, module_name = module_name.partition(".")
            routine = getattr(import_module(f"{ROUTINE_PACKAGES[prefix]}.{module_name}"), name)
            return routine(ModuleNamespace(importer, on_step), *call.args, **call.kwargs)
        module = sys.modules.get(f"{PACKAGE_NAME}.{module_name}")  # faster than importing it again
        function = getattr(module or importer.import_module(module_name), name, None)
        if not callable(function):
            raise MissingFunctionError(call.target)
        value = function(*call.args, **call.kwargs)
    if value is None and is_stub(function, importer):
        raise StubReturnedError(function.__name__)
    return value


def is_stub(function: Callable[..., Any], importer: SourceImporter) -> bool:
    definition = isinstance(function, FunctionType) and importer.find_definition(function.__code__)
    return bool(definition and is_stub_function(definition))
