"""attnlab site"""

import click

from grader.workspace.lessons import run_mkdocs


@click.command("site", context_settings={"ignore_unknown_options": True})
@click.argument("mkdocs_options", nargs=-1, type=click.UNPROCESSED)
def run_command(mkdocs_options: tuple[str, ...]) -> None:
    """Build the lessons into site/. Other options go to `mkdocs build`."""
    run_mkdocs(["build", "--strict", *mkdocs_options])
