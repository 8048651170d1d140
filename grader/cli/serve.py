"""attnlab serve"""

import click

from grader.workspace.lessons import run_mkdocs


@click.command("serve", context_settings={"ignore_unknown_options": True})
@click.argument("mkdocs_options", nargs=-1, type=click.UNPROCESSED)
def run_command(mkdocs_options: tuple[str, ...]) -> None:
    """Serve the lessons on this computer. Other options go to `mkdocs serve`."""
    run_mkdocs(["serve", *mkdocs_options])
