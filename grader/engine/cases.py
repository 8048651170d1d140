"""A case of a check, and the calls that it makes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from grader.course import Task
from grader.execution.protocol import Call


@dataclass(frozen=True)
class CheckCase:
    """One pytest item: a check function, with one parameter set, either public or hidden."""

    task: Task
    check: str
    is_hidden: bool
    parameter_id: str = ""

    @property
    def name(self) -> str:
        """Seeds the inputs, so renaming a check changes them."""
        return f"{self.check}[{self.parameter_id}]" if self.parameter_id else self.check


@dataclass(frozen=True)
class Expectation:
    """The arguments of one call to `expect`."""

    call: Call
    key: str
    expected: Any
    call_text: str
    problem_kind: str

    def apply_substitutions(self, substitutions: tuple[str, ...]) -> Expectation:
        if substitutions == self.call.substitutions:
            return self  # its request is already encoded
        return replace(self, call=replace(self.call, substitutions=substitutions))


class FunctionProxy:
    """`proxy.softmax(x)` calls a function of this exercise; `proxy(target, x)` calls any target."""

    def __init__(self, exercise: str, handler: Callable[..., Any]) -> None:
        self._exercise, self._handler = exercise, handler

    def __call__(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        qualified_target = target if "." in target else f"{self._exercise}.{target}"
        return self._handler(qualified_target, *args, **kwargs)

    def __getattr__(self, function_name: str) -> Callable[..., Any]:
        if function_name.startswith("_"):  # such as an attribute that pytest or inspect looks up
            raise AttributeError(function_name)
        return partial(self, function_name)
