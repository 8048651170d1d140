"""attnlab reset"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.i18n import format_message
from grader.submission import require_directory
from grader.workspace.stub_files import restore_stub


@click.command("reset")
@click.argument("name", metavar="EXERCISE")
@options.directory_option
@options.language_option
@click.pass_obj
def run_command(course: Course, name: str, directory: Path, lang: str) -> None:
    """Restore an exercise's stub, and keep the old file as a numbered backup."""
    exercise = options.parse_exercise_name(course, name)
    require_directory(directory)
    stub_path, backup_paths = restore_stub(course, exercise, directory, lang)
    click.echo(format_message(lang, "report.stub_restored", file=stub_path))
    for backup_path in backup_paths:
        click.echo(format_message(lang, "report.backup_created", file=backup_path))
