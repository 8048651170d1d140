"""Configure the plugin from the environment, for a plain `pytest` run."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from grader.course import Course, load_course
from grader.edition_loader import load_edition
from grader.engine.context import CheckContext, SubmissionState
from grader.engine.evidence import build_failure
from grader.engine.plugin import PLUGIN_NAME, StandalonePlugin
from grader.errors import GraderError
from grader.execution.confinement_policy import require_trusted_or_confined
from grader.execution.launcher import WorkerLauncher
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.report.messages import format_failure
from grader.submission import Sources
from grader.submission.loader import load_submission
from grader.submission.locations import locate_problem
lazy from grader.private.seed import load_seed

# It says nothing about the public case, which may have failed too, or may not have run.
HIDDEN_FAILURE_MESSAGE = (
    "This hidden case fails. It tests the same docstring as the public case, with other values "
    "and sizes. Set ATTNLAB_REVEAL=1 to show them."
)


def register_plugin(config: pytest.Config) -> None:
    try:
        course = load_course()
        # Not an argument: pytest would load the conftest.py of a directory on its command line.
        directory = Path(os.environ.get("ATTNLAB_DIR", "exercises"))
        require_trusted_or_confined(course, directory, config.getoption("unconfined"))
        submission = load_submission(course, directory)
        edition, seed = load_edition(course), None if course.is_handout else load_seed()
    except GraderError as error:
        pytest.exit(str(error), returncode=2)
    launcher = WorkerLauncher()
    config.add_cleanup(launcher.close)
    executor = SubprocessExecutor(launcher, submission.sources, course.exercises)
    config.add_cleanup(executor.close)
    plugin = StandalonePlugin(course, partial(_format_case_failure, course, submission.sources))
    plugin.state = SubmissionState(executor, edition, seed)
    config.pluginmanager.register(plugin, PLUGIN_NAME)


def _format_case_failure(course: Course, sources: Sources, context: CheckContext) -> str:
    if context.case.is_hidden and not os.environ.get("ATTNLAB_REVEAL"):
        return HIDDEN_FAILURE_MESSAGE
    failure = build_failure(course, context.records)
    return format_failure(replace(failure, problem=locate_problem(sources, failure.problem)), "en")
