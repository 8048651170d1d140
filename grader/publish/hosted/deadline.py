"""Finish grading before the service's own timeout, which would discard the whole score."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from grader.course import Course
from grader.execution.launcher import BLAS_THREAD_VARIABLES, WorkerLauncher
from grader.execution.sandbox import WORKER_USER_VARIABLE, require_sandbox
from grader.publish.hosted.settings import Settings
from grader.result import Failure, Problem, Result, TaskResult, merge_results
from grader.submission import Submission
lazy from grader.api import GradingOptions, compute_seed_fingerprint, grade_submission
lazy from grader.edition_loader import load_edition
lazy from grader.execution.subprocess_executor import SubprocessExecutor

# This fraction of the timeout is divided among the exercises, as the minimum timeout of each.
RESERVED_FRACTION = 1 / 3


def grade_with_deadline(course: Course, submission: Submission, settings: Settings) -> Result:
    """An exercise that exceeds its timeout scores 0, and the others keep their points."""
    if WORKER_USER_VARIABLE not in os.environ:  # otherwise confine_workers has tested a worker
        require_sandbox()
    for variable_name in BLAS_THREAD_VARIABLES:
        os.environ.setdefault(variable_name, "1")
    exercises, seed = settings.exercises, settings.seed
    deadline = time.monotonic() + settings.timeout_seconds
    reserved_seconds = settings.timeout_seconds * RESERVED_FRACTION / len(exercises)
    results = []
    for exercise_number, exercise in enumerate(exercises, 1):
        timeout_seconds = (
            deadline - time.monotonic() - reserved_seconds * (len(exercises) - exercise_number)
        )
        try:
            results.append(
                _grade_in_subprocess(course, submission, exercise, seed, timeout_seconds)
            )
        except TimeoutError:
            results.append(_build_timeout_result(course, exercise, seed, timeout_seconds))
    return merge_results(results)


def _grade_in_subprocess(
    course: Course, submission: Submission, exercise: str, seed: str | None, timeout_seconds: float
) -> Result:
    """Kill the subprocess and raise TimeoutError after `timeout_seconds`."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch_root,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        Path(scratch_root).chmod(0o711)  # the workers may run as another user
        future = pool.submit(_grade_exercise, course, submission, exercise, seed, scratch_root)
        try:
            return future.result(timeout_seconds)
        finally:
            pool.kill_workers()


def _grade_exercise(
    course: Course, submission: Submission, exercise: str, seed: str | None, scratch_root: str
) -> Result:
    tempfile.tempdir = scratch_root  # the parent deletes it, even if this process is killed
    with WorkerLauncher() as launcher:
        create_executor = partial(SubprocessExecutor, launcher)
        options = GradingOptions(course, load_edition(course), create_executor, [exercise], seed)
        return grade_submission(submission, options)


def _build_timeout_result(
    course: Course, exercise: str, seed: str | None, timeout_seconds: float
) -> Result:
    failure = Failure(exercise, Problem("time", {"seconds": f"{timeout_seconds:.0f}"}))
    tasks = [
        TaskResult(exercise, task.name, "failed", 0, task.max_score, failure=failure)
        for task in course.get_tasks([exercise])
    ]
    return Result(tasks, compute_seed_fingerprint(seed) if seed else None, confined=True)
