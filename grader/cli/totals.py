"""attnlab totals"""

from pathlib import Path

import click

from grader.course import Course
lazy from grader.classroom.totals import write_totals


@click.command("totals")
@click.argument("assignments", nargs=-1, required=True, metavar="DIR[=WEIGHT]...")
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="totals.csv",
    show_default=True,
    help="The term gradebook to write.",
)
@click.pass_obj
def run_command(course: Course, assignments: tuple[str, ...], output_path: Path) -> None:
    """Combine the --out directories of `attnlab class` into a weighted term gradebook.

    \b
    attnlab totals week1=20 week3=30 week5=50
    Without weights, each assignment counts by its points.
    """
    click.echo(write_totals(course, assignments, output_path))
