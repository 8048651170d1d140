"""The reference of a handout: outputs of the solutions and mistakes, recorded in files."""

from pathlib import Path
from typing import Any

import numpy as np

from grader.course import Task
from grader.engine.edition import MistakeIds
from grader.errors import GraderError
from grader.execution import codec
from grader.execution.protocol import Call, Outcome
from grader.result import Problem


class RecordedReference:
    """Reads the files that grader.private.recording writes."""

    sources = None

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._cache: dict[str, Any] = {}

    def get_expected_value(self, task: Task, key: str | None, call: Call) -> Any:
        try:
            return self._read_file(f"{task.exercise}.answers")[key]
        except KeyError:
            raise GraderError(f"No value is recorded for {key}. Restore grader/.") from None

    def get_mistake_ids(self, task: Task) -> list[str]:
        return list(self._read_table(task, "mistakes"))

    def get_outcome(
        self, task: Task, mistake_ids: MistakeIds, key: str, call: Call
    ) -> Outcome | None:
        match self._read_table(task, get_outcome_table_name(mistake_ids)).get(key):
            case (value, has_raised):
                return Outcome(value, Problem("exception") if has_raised else None)
        return None

    def get_summaries(self, task: Task, key: str, call: Call) -> np.ndarray | None:
        return self._read_table(task, "summaries").get(key)

    def _read_table(self, task: Task, table_name: str) -> dict[str, Any]:
        """Each table is encoded separately, since a diagnosis reads few of them."""
        file_name = f"{task.exercise}.diagnoses"
        tables = self._read_file(file_name)[task.name]
        if isinstance(table := tables.get(table_name, {}), np.ndarray):
            table = tables[table_name] = self._decode_data(file_name, table.tobytes())
        return table

    def _read_file(self, name: str) -> Any:
        if name not in self._cache:
            self._cache[name] = self._decode_data(name, (self._directory / name).read_bytes())
        return self._cache[name]

    def _decode_data(self, file_name: str, data: bytes) -> Any:
        try:
            return codec.decode_value(data)
        except codec.MalformedFrameError:
            raise GraderError(f"{self._directory / file_name} is damaged. Restore it.") from None


def get_outcome_table_name(mistake_ids: MistakeIds) -> str:
    return " ".join(["outcomes", *mistake_ids])
