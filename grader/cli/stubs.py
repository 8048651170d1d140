"""attnlab stubs"""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
from grader.workspace.stub_files import write_missing_stubs


@click.command("stubs")
@options.directory_option
@click.option(
    "--check", "is_strict", is_flag=True, help="Exit with 1 if a file is not the current stub."
)
@click.pass_obj
def run_command(course: Course, directory: Path, is_strict: bool) -> None:
    """Write the stubs that a directory lacks. No file is overwritten."""
    modified_paths = write_missing_stubs(course, directory)
    for path in modified_paths:
        click.echo(f"Kept {path}, which differs from its stub. See attnlab reset.")
    if is_strict and modified_paths:
        raise SystemExit(1)
