"""attnlab new"""

import click

from grader.course import Course
lazy from grader.publish.scaffold import scaffold_exercise


@click.command("new")
@click.argument("exercise", metavar="NAME")
@click.option("--task", metavar="FUNCTION", help="Its first function.  [default: apply_NAME]")
@click.pass_obj
def run_command(course: Course, exercise: str, task: str | None) -> None:
    """Add a working exercise to the course, as a starting point for your own."""
    paths = scaffold_exercise(course, exercise, task)
    click.echo(f"Added {exercise} to the course. Rewrite its example in these files:")
    for path in paths:
        if path.parent.name != "exercises":
            click.echo(f"  {path}")
    click.echo(f"Then grade the solution: make grade EX={exercise} DIR=solutions")
    click.echo(f"And regenerate the stub: make reset EX={exercise}")
