"""The built-in names for student code that runs outside a worker."""

import builtins
import sys
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from grader.execution.call_handler import reject_input
from grader.execution.importer import LIBRARY_NAMES, PACKAGE_NAME


def create_builtins(get_local_names: Callable[[], Collection[str]]) -> dict[str, Any]:
    """`get_local_names` returns the names of the submission's modules."""

    def import_allowed_module(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Hide installed packages, which a worker cannot import either."""
        package = name.partition(".")[0]
        if level or package in LIBRARY_NAMES or package in (PACKAGE_NAME, *get_local_names()):
            return builtins.__import__(name, globals, locals, fromlist, level)
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)

    return vars(builtins) | {
        "__import__": import_allowed_module,
        "input": reject_input,
        "exit": sys.exit,  # the built-in one would close this process's standard input
        "quit": sys.exit,
    }
