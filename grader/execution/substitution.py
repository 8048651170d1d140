"""The student's side of reference substitution: a proxy that contains no solution code."""

import builtins
from collections.abc import Callable
from typing import Any

from grader.execution import codec, messages
from grader.execution.protocol import ExecutorChannel


class ReferenceUnavailableError(BaseException):
    """The reference cannot return a value. The argument is the task's id."""


def create_reference_proxy(task_id: str, channel: ExecutorChannel) -> Callable[..., Any]:
    function_name = task_id.partition(".")[2]

    def call_reference(*args: Any, **kwargs: Any) -> Any:
        try:
            event = messages.encode_reference_event(task_id, args, kwargs)
        except codec.UnsupportedTypeError as error:
            raise TypeError(f"the reference {function_name} cannot take a {error}") from None
        match codec.decode_value(channel.request_response(event)):
            case ["value", value]:
                return value
            case ["error", type_name]:  # without the original message, which could quote code
                error_type = getattr(builtins, type_name, RuntimeError)
                raise error_type(f"the reference {function_name} rejected its arguments")
        raise ReferenceUnavailableError(task_id)

    call_reference.__name__ = call_reference.__qualname__ = function_name
    return call_reference
