"""attnlab notebook"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.workspace.notebook_files import move_to_notebook


@click.command("notebook")
@click.argument("name", metavar="EXERCISE")
@options.directory_option
@options.language_option
@click.pass_obj
def run_command(course: Course, name: str, directory: Path, lang: str) -> None:
    """Move an exercise, with the work so far, into a notebook that shows its report."""
    exercise = options.parse_exercise_name(course, name)
    click.echo(move_to_notebook(course, exercise, directory, lang))
