"""Translate the file names and line numbers of running code into those that the student sees.

A notebook runs as one module, NAME.py, whose lines are those of grader.submission.cells.
"""

import re
from dataclasses import replace
from functools import lru_cache
from importlib.util import decode_source

from grader.i18n import escape_nonprintable
from grader.result import Location, Problem, Result, SkippedStatement, TaskResult
from grader.submission import Sources
from grader.submission.cells import get_notebook_name, split_cells


def locate_line(sources: Sources, file_name: str, line_number: int) -> Location:
    """Locate a line that a code object reports. The text is empty if there is no such line."""
    source = _get_source(sources, file_name)
    text, cell_number = _decode_source(source), None
    for cell in reversed(split_cells(text)):
        if line_number > cell.line_offset:
            text, cell_number, line_number = cell.code, cell.number, line_number - cell.line_offset
            break
    lines = text.split("\n")
    line = lines[line_number - 1] if 0 < line_number <= len(lines) else ""
    return Location(get_notebook_name(source) or file_name, cell_number, line_number, line.strip())


def locate_result(sources: Sources, result: Result) -> Result:
    """Return `result` with every notebook's own name, cells and lines. Diagnoses have them."""
    if not any(map(get_notebook_name, sources.values())):
        return result
    return replace(
        result,
        tasks=[_locate_task(sources, task) for task in result.tasks],
        roots=[_locate_task(sources, task) for task in result.roots],
        warnings=[locate_warning(sources, warning) for warning in result.warnings],
    )


def locate_warning(sources: Sources, warning: SkippedStatement) -> SkippedStatement:
    location = locate_line(sources, warning.file, warning.line)
    problem = locate_problem(sources, warning.problem)
    return SkippedStatement(location.file, location.line, problem, location.cell)


def locate_problem(sources: Sources, problem: Problem) -> Problem:
    def locate_quoted_line(match: re.Match[str]) -> str:
        location = locate_line(sources, match[1], int(match[2]))
        if location.cell is None:
            return match[0]
        text = escape_nonprintable(location.text[:200].expandtabs(4))
        return f"{location.file}, cell {location.cell}, line {location.line}  {text}"

    details = dict(problem.details)
    if "file" in details:
        has_line = re.fullmatch(r"[0-9]{1,9}", details.get("line", ""))
        location = locate_line(sources, details["file"], int(details["line"]) if has_line else 0)
        details["file"] = location.file
        if location.cell is not None:
            details |= {"cell": str(location.cell), "line": str(location.line)}
    trace = re.sub(r"(?m)^(\S+\.py):([0-9]{1,9})  .*", locate_quoted_line, problem.trace)
    return replace(problem, details=details, trace=trace)


def _locate_task(sources: Sources, task: TaskResult) -> TaskResult:
    blocking_exercise = (task.blocked_by or "").partition(".")[0]
    failure = task.failure
    return replace(
        task,
        failure=failure and replace(failure, problem=locate_problem(sources, failure.problem)),
        notebook=get_notebook_name(sources.get(task.exercise, b"")),
        blocking_notebook=get_notebook_name(sources.get(blocking_exercise, b"")),
    )


def _get_source(sources: Sources, file_name: str) -> bytes:
    return sources.get(file_name.removesuffix(".py").replace("/", "."), b"")


@lru_cache(32)
def _decode_source(source: bytes) -> str:
    try:
        return decode_source(source)
    except SyntaxError, UnicodeError, LookupError:  # such a file does not run
        return ""
