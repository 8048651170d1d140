"""attnlab watch"""

from contextlib import suppress
from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.workspace.grading import Workspace
from grader.workspace.watch import watch_workspace


@click.command("watch")
@options.exercises_argument
@options.add_code_directory_options
@options.language_option
@options.public_option
@options.create_report_option("html", "Keep an HTML report up to date.")
@click.pass_obj
def run_command(
    course: Course,
    exercises: list[str],
    directory: Path,
    lang: str,
    is_public_only: bool,
    html: str | None,
) -> None:
    """Regrade what each save affects, until Ctrl-C."""
    with suppress(KeyboardInterrupt):
        watch_workspace(Workspace(course, directory, lang), exercises, is_public_only, html)
