"""An edition supplies the expected values and the inputs of the checks."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from grader.course import Task
from grader.engine.inputs import InputGenerator
from grader.execution.protocol import Call, Outcome
from grader.submission import Sources

type MistakeIds = tuple[str, ...]  # in the order of get_mistake_ids


class ReferenceProvider(Protocol):
    """A call key identifies one call of one case, as in "test_softmax_is_numerically_stable/1".

    The key of a hidden call starts with the seed. A call whose arguments came from student code
    has no key.
    """

    @property
    def sources(self) -> Sources | None:
        """The solutions, or None in a handout."""

    def get_expected_value(self, task: Task, key: str | None, call: Call) -> Any:
        """Return what the solution returns for `call`."""

    def get_mistake_ids(self, task: Task) -> list[str]:
        """Return the task's catalogued mistakes, in the order of the steps that they affect."""

    def get_outcome(
        self, task: Task, mistake_ids: MistakeIds, key: str, call: Call
    ) -> Outcome | None:
        """Return the outcome of a public call or a probe, on the solution with these mistakes.

        Return None for a large output, for mistakes that conflict, or for an unrecorded call.
        """

    def get_summaries(self, task: Task, key: str, call: Call) -> np.ndarray | None:
        """Summarize the values that correct code computes in a public call, unless it is long."""


@dataclass(frozen=True)
class Edition:
    reference: ReferenceProvider
    hidden_generator_type: type[InputGenerator] | None = None  # a handout has none
