"""The instructor's reference. It runs the solutions and the mistakes, which are trusted code."""

import warnings
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from grader.course import Task
from grader.engine.edition import MistakeIds
from grader.errors import GraderError
from grader.execution import codec
from grader.execution.importer import SourceImporter
from grader.execution.invocation import invoke_call
from grader.execution.protocol import Call, Outcome
from grader.private.mistakes import compile_mistakes, get_task_mistakes
from grader.result import Problem
from grader.submission import Sources

# A larger output adds little to a diagnosis, and a handout would store it for every mistake.
MAX_OUTCOME_BYTES = 1200


class LiveReference:
    """Caches by call key, since a class or a watch session repeats the same calls."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.expected_values: dict[str, dict[str, Any]] = defaultdict(dict)  # by exercise and key
        # By task id and mistake ids, then by key.
        self.outcomes: dict[tuple[str, MistakeIds], dict[str, Outcome | None]] = defaultdict(dict)
        self._summaries: dict[tuple[str, str], np.ndarray | None] = {}
        self._importer = SourceImporter(sources)

    def get_expected_value(self, task: Task, key: str | None, call: Call) -> Any:
        if key is None:
            return self._call_solution(call)
        cached_values = self.expected_values[task.exercise]
        if key not in cached_values:
            cached_values[key] = self._call_solution(call)
        return cached_values[key]

    def get_mistake_ids(self, task: Task) -> list[str]:
        mistakes = get_task_mistakes(task)
        mistakes.sort(key=lambda mistake: mistake.find_first_edit(self.sources))
        return [mistake.id for mistake in mistakes]

    def get_outcome(
        self, task: Task, mistake_ids: MistakeIds, key: str, call: Call
    ) -> Outcome | None:
        outcomes = self.outcomes[task.id, mistake_ids]
        if key not in outcomes:
            outcomes[key] = self._call_mistakes(task, mistake_ids, call)
        return outcomes[key]

    def get_summaries(self, task: Task, key: str, call: Call) -> np.ndarray | None:
        if (task.id, key) not in self._summaries:
            self._summaries[task.id, key] = self._tracer.summarize_call(task, call)
        return self._summaries[task.id, key]

    @cached_property
    def _tracer(self) -> Any:
        from grader.private.variant_tracing import VariantTracer  # only a failure needs it

        return VariantTracer(self.sources)

    def _call_solution(self, call: Call) -> Any:
        try:
            with self._importer.activate_modules():
                return invoke_call(call, self._importer)
        except Exception as error:
            raise GraderError(f"The solution raised {error!r} in {call.target}.") from error

    def _call_mistakes(self, task: Task, mistake_ids: MistakeIds, call: Call) -> Outcome | None:
        code = compile_mistakes(self.sources[task.exercise], task.name, mistake_ids)
        if code is None:
            return None
        with self._importer.activate_modules(), warnings.catch_warnings(action="ignore"):
            namespace = vars(self._importer.import_module(task.exercise))
            solution = namespace[task.name]
            try:
                exec(code, namespace)
                data = codec.encode_value(invoke_call(call, self._importer))
            except Exception:
                return Outcome(problem=Problem("exception"))
            finally:
                namespace[task.name] = solution
        return Outcome(codec.decode_value(data)) if len(data) <= MAX_OUTCOME_BYTES else None
