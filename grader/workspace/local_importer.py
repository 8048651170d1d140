"""Import the user's own code into this process, for a debugger or a notebook's kernel.

The grader's loading rule applies, but code objects name the real files, or a notebook's cells.
"""

import ast
import linecache
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy, replace
from pathlib import Path
lazy from bdb import BdbQuit

from grader.course import Course
from grader.execution.in_process_builtins import create_builtins
from grader.execution.statements import InvalidCell, Statement
from grader.execution.submission_importer import ImportSettings, SubmissionImporter
from grader.submission.cells import Cell, split_cells
from grader.submission.loader import load_submission, resolve_upload_path


class SilentChannel:
    """No executor listens: there is no timeout and no reference."""

    def report_step(self) -> None:
        pass

    def send_event(self, event: bytes) -> None:
        pass

    def request_response(self, event: bytes) -> bytes:
        return b""

    def limit_statement(self, has_time_budget: bool) -> AbstractContextManager[None]:
        return nullcontext()


class LocalImporter(SubmissionImporter):
    """`fatal_lines` has the file name and line of each statement that exceeded a worker's limit."""

    def __init__(
        self, course: Course, directory: Path, fatal_lines: Collection[tuple[str, int]] = ()
    ) -> None:
        self._submission = load_submission(course, directory)
        self._directory, self._fatal_lines = directory.absolute(), fatal_lines
        settings = ImportSettings(
            self._submission.sources,
            course.exercises,
            builtins=create_builtins(lambda: self.local_names),
            propagated_errors=(KeyboardInterrupt, BdbQuit),
        )
        super().__init__(settings, (), SilentChannel())

    def _parse_module(self, name: str, text: str) -> list[Statement]:
        path = resolve_upload_path(self._directory, self._submission.paths[name])
        cells = split_cells(text)
        return [
            self._relocate_statement(statement, path, cells or [Cell(0, text)])
            for statement in super()._parse_module(name, text)
            if (statement.file_name, statement.node.lineno) not in self._fatal_lines
        ]

    def _relocate_statement(self, statement: Statement, path: Path, cells: list[Cell]) -> Statement:
        if isinstance(statement, InvalidCell):
            return statement
        cell = next(cell for cell in reversed(cells) if cell.line_offset < statement.node.lineno)
        file_name = f"<{path.name}, cell {cell.number}>" if cell.number else str(path)
        if file_name not in self.source_lines:
            lines = self.source_lines[file_name] = cell.code.split("\n")
            # Without a modification time, the entry is never checked against a file.
            linecache.cache[file_name] = 0, None, [f"{line}\n" for line in lines], file_name
        node = ast.increment_lineno(deepcopy(statement.node), -cell.line_offset)
        return replace(statement, node=node, file_name=file_name)
