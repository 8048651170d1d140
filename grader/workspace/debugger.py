"""pdb, restricted to the frames of the student's code."""

import pdb
import sys
from collections.abc import Callable, Container
from types import CodeType, FrameType, TracebackType
from typing import Any


class StudentDebugger(pdb.Pdb):
    """At its prompt, `$expected` is `expected`. `on_first_stop` is called with the frame."""

    def __init__(
        self, file_names: Container[str], expected: Any, on_first_stop: Callable[[FrameType], None]
    ) -> None:
        super().__init__(colorize=True)
        self.has_stopped = self.has_quit = False
        self._file_names, self._expected, self._on_first_stop = file_names, expected, on_first_stop
        self._is_entry: Callable[[CodeType], bool] = lambda code: False

    def stop_at_entry(
        self, run_call: Callable[[], Any], is_entry: Callable[[CodeType], bool]
    ) -> Any:
        """Call `run_call`, and stop at the first line of the first function that `is_entry`."""
        self._is_entry = is_entry
        return self.runcall(run_call)

    def stop_at_caller(self, *_args: object, **_kwargs: object) -> None:
        """Replaces breakpoint() and pdb.set_trace()."""
        self._is_entry = lambda code: True
        self.set_trace(sys._getframe(1))

    def stop_at_exception(self, error: BaseException) -> None:
        self.reset()
        self.interaction(None, error.__traceback__)

    def is_student_frame(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self._file_names

    def stop_here(self, frame: FrameType) -> bool:
        can_stop = self.has_stopped or self._is_entry(frame.f_code)
        return can_stop and self.is_student_frame(frame) and super().stop_here(frame)

    def user_call(self, frame: FrameType, argument_list: None) -> None:
        if self.has_stopped:  # the first stop is at the first line, not at `def`
            super().user_call(frame, argument_list)

    def get_stack(
        self, f: FrameType | None, t: TracebackType | None
    ) -> tuple[list[tuple[FrameType, int]], int]:
        stack, index = super().get_stack(f, t)
        caller_count = sum(self.is_student_frame(frame) for frame, _ in stack[: index + 1])
        student_stack = [entry for entry in stack if self.is_student_frame(entry[0])]
        return (student_stack, caller_count - 1) if caller_count else (stack, index)

    def setup(self, f: FrameType | None, tb: TracebackType | None) -> None:
        super().setup(f, tb)
        assert self.curframe
        self.set_convenience_variable(self.curframe, "expected", self._expected)
        if not self.has_stopped:
            self.has_stopped = True
            self._on_first_stop(self.curframe)

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()
