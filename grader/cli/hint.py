"""attnlab hint"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.submission import require_directory
from grader.workspace.grading import Workspace
from grader.workspace.hints import reveal_next_task_hint, reveal_task_hint


@click.command("hint")
@options.task_argument
@options.add_code_directory_options
@options.language_option
@click.pass_obj
def run_command(course: Course, name: str, directory: Path, lang: str) -> None:
    """Show one more hint for a task, or for the next task of the course or of an exercise."""
    require_directory(directory)
    workspace = Workspace(course, directory, lang)
    exercises, task = options.parse_task_selection(course, name)
    click.echo(
        reveal_task_hint(workspace, task) if task else reveal_next_task_hint(workspace, exercises)
    )
