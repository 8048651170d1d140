"""The autograders' timeouts, and their refusal to run student code unconfined."""

import os
from types import SimpleNamespace

import pytest

from grader.errors import GraderError
from grader.execution.sandbox import WORKER_USER_VARIABLE, landlock
from grader.publish.hosted import deadline
from grader.publish.hosted.confinement import confine_workers
from grader.publish.hosted.settings import Settings
from grader.submission import Submission
from tests.support import COURSE, SOLUTIONS


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.fixture
def non_root_user(monkeypatch):
    """As root, confine_workers would change the modes of system directories."""
    monkeypatch.setattr(os, "geteuid", lambda: 1000)


def test_time_is_reserved_for_exercises_after_slow_one(monkeypatch, sandbox_support):
    timeouts = []

    def exceed_timeout(course, submission, exercise, seed, timeout_seconds):
        timeouts.append(timeout_seconds)
        raise TimeoutError

    monkeypatch.setattr(deadline, "_grade_in_subprocess", exceed_timeout)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: sum(timeouts)))
    settings = Settings(["attention", "mqa", "mla"], "en", timeout_seconds=540)
    result = deadline.grade_with_deadline(COURSE, Submission(), settings)
    assert timeouts == [420, 60, 60]
    assert (result.score, result.max_score) == (0, 51)
    assert {task.failure.problem.kind for task in result.tasks} == {"time"}


def test_grading_without_sandbox_is_refused(monkeypatch, non_root_user):
    monkeypatch.setattr(landlock, "get_landlock_version", lambda: 0)
    assert WORKER_USER_VARIABLE not in os.environ
    with pytest.raises(GraderError, match="cannot confine"):
        deadline.grade_with_deadline(COURSE, Submission(SOLUTIONS), Settings(["sizing"], "en", 60))
    with pytest.raises(GraderError, match="cannot confine"), confine_workers([], []):
        pass


def test_grading_is_refused_if_worker_can_read_secret(sandbox_support, non_root_user):
    readable_path = os.__file__  # the sandbox allows the standard library
    with pytest.raises(GraderError, match="could read"), confine_workers([], [readable_path]):
        pass
