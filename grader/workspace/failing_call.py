"""Find the public call that a task fails, with its expected value."""

import inspect
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from grader.course import Task, stubs
from grader.diagnosis.diagnoser import add_diagnoses
from grader.engine.context import RAISES, USE_REFERENCE, SubmissionState
from grader.engine.edition import Edition
from grader.engine.evidence import select_failing_record
from grader.engine.records import CallRecord, TaskRecord
from grader.engine.scheduler import run_checks
from grader.engine.scoring import score_task
from grader.execution.protocol import FATAL_PROBLEM_KINDS, ROUTINE_PACKAGES, Call
from grader.i18n import format_message
from grader.report.progress import show_progress
from grader.result import Result, TaskResult
from grader.submission.loader import load_submission
from grader.submission.locations import locate_result
from grader.workspace.grading import Workspace, open_grading_options


@dataclass(frozen=True)
class FailingCall:
    task: Task
    result: TaskResult
    call: Call
    arguments: dict[str, Any]  # by parameter name, positional ones first
    expected: Any  # None if the check has no single value, or expects an error
    expects_error: bool
    is_fatal: bool  # whether the call exceeded a limit or crashed
    # The file name and line of each top-level statement that did so.
    fatal_lines: tuple[tuple[str, int], ...]


def find_failing_call(
    workspace: Workspace, exercises: Sequence[str], task: Task | None
) -> FailingCall | None:
    """Check the code as written, in a worker. `task` defaults to the next one of `exercises`."""
    course = workspace.course
    with open_grading_options(workspace, exercises, is_public_only=True) as options:
        sources = load_submission(course, workspace.directory).sources
        with (
            closing(options.create_executor(sources, course.exercises)) as executor,
            show_progress(format_message(workspace.lang, "report.grading")) as on_progress,
        ):
            # Without a reference executor, no function is replaced, as in the debugger.
            state = SubmissionState(executor, options.edition, seed=None)
            records = run_checks(course, exercises, sources, state, on_progress)
            results = [score_task(course, record.task, records) for record in records.values()]
            graded_results = [result for result in results if result.exercise in exercises]
            roots = [result for result in results if result.exercise not in exercises]
            result = Result(graded_results, None, False, roots)
            result = locate_result(sources, add_diagnoses(course, sources, state, records, result))
    task_result = next(
        (each for each in result.tasks if task and each.id == task.id), result.next_task
    )
    if task_result is None or task_result.status == "passed":
        return None
    task_record = records[task_result.id]
    record = _select_record(task_record)
    problem = record.outcome.problem
    return FailingCall(
        task_record.task,
        task_result,
        replace(record.call, substitutions=()),
        _bind_arguments(workspace, record.call),
        _get_expected_value(options.edition, task_record.task, record),
        expects_error=record.expected is RAISES,
        # A caller of a task that exceeded a limit is not run to its end.
        is_fatal=bool(problem and problem.kind in (*FATAL_PROBLEM_KINDS, "failing_dependency")),
        fatal_lines=tuple(
            line
            for line, skipped in executor.skipped_statements.items()
            if skipped.problem.kind in FATAL_PROBLEM_KINDS
        ),
    )


def _select_record(task_record: TaskRecord) -> CallRecord:
    """Return the call that the report shows, or the one whose result a check then rejected."""
    record = select_failing_record(task_record.calls)
    if record.call.target:
        return record
    calls = [call for call in task_record.calls if call.check == record.check and call.call.target]
    # After training, a check evaluates the weights. The training is what runs the task.
    training_calls = [call for call in calls if call.call.max_steps]
    return calls[-1] if not calls[-1].call.is_routine else (training_calls or calls)[-1]


def _bind_arguments(workspace: Workspace, call: Call) -> dict[str, Any]:
    if not call.is_routine:
        names = stubs.get_parameters(workspace.course, call.target).names
        return call.bind_arguments(names)
    package, module_name, name = call.target.split(".")
    routine = getattr(import_module(f"{ROUTINE_PACKAGES[package]}.{module_name}"), name)
    _, *names = inspect.signature(routine).parameters
    if len(call.args) > len(names):  # the last parameter is *arguments
        *names, prefix = names
        names += [f"{prefix}_{index}" for index in range(len(call.args) - len(names))]
    return call.bind_arguments(names)


def _get_expected_value(edition: Edition, task: Task, record: CallRecord) -> Any:
    if record.expected is USE_REFERENCE:
        return edition.reference.get_expected_value(task, record.key, record.call)
    return None if record.expected is RAISES else record.expected
