"""attnlab dispute"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
lazy from grader.classroom.dispute import format_dispute


@click.command("dispute")
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.argument("student")
@options.unconfined_option
@click.pass_obj
def run_command(course: Course, directory: Path, student: str, allow_unconfined: bool) -> None:
    """Show a student's graded files and each failing check, hidden inputs included.

    DIR is the --out directory of `attnlab class`, and STUDENT a name or an id in its grades.csv.
    """
    click.echo(format_dispute(course, directory, student, allow_unconfined))
