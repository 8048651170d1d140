"""attnlab debug"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.execution.confinement_policy import require_trusted_directory
from grader.workspace.grading import Workspace
lazy from grader.workspace.debug import debug_task


@click.command("debug")
@options.task_argument
@options.directory_option
@options.language_option
@click.option(
    "--script",
    "script_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Instead of starting pdb, write a script that makes the call, for an IDE's debugger.",
)
@click.option(
    "--unconfined",
    "allow_unconfined",
    is_flag=True,
    help="Run the code of another directory, with all your permissions.",
)
@click.pass_obj
def run_command(
    course: Course,
    name: str,
    directory: Path,
    lang: str,
    script_path: Path | None,
    allow_unconfined: bool,
) -> None:
    """Run a task's failing public call in pdb. The default is the next task.

    It stops at a breakpoint(), at the exception, or else at the function's first line. Exits with
    1 when the code fails before any line of the function runs.
    """
    exercises, task = options.parse_task_selection(course, name)
    require_trusted_directory(course, directory, allow_unconfined)
    if not debug_task(Workspace(course, directory, lang), exercises, task, script_path):
        raise SystemExit(1)
