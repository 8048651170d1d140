"""Run commands in the test's process. Student code still runs in real, confined workers."""

from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache

from click.testing import CliRunner

from grader.classroom.job import JobOutput, JobRunner
from grader.cli import attnlab
from grader.errors import GraderError
from tests.support import grade_sources


@cache
def grade_once(sources, exercises, seed):
    return grade_sources(dict(sources), exercises, seed)


@contextmanager
def open_shared_runner(job_count):
    """Starting a grader process takes longer than most of these tests."""

    def submit_job(job):
        result = grade_once(frozendict(job.sources), job.settings.exercises, job.settings.seed)
        future = Future()
        future.set_result(JobOutput(result))
        return future

    yield JobRunner(submit_job, lambda: 1)


def invoke_command(*arguments, is_refused=False, env=None):
    outcome = CliRunner().invoke(attnlab, list(map(str, arguments)), env=env)
    if outcome.exception and not isinstance(outcome.exception, GraderError | SystemExit):
        raise outcome.exception
    output = outcome.output + str(outcome.exception or "")
    assert bool(outcome.exit_code) == is_refused, output
    return output
