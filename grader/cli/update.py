"""attnlab update"""

import click

from grader.cli import options
lazy from grader.workspace.update import update_handout


@click.command("update")
@click.argument("source", required=False)
@options.language_option
def run_command(source: str | None, lang: str) -> None:
    """Get newly released exercises and corrections. No file that you edited is changed.

    SOURCE is the course's git URL, or the zip archive or directory that you downloaded. The default
    is the URL that your instructor set, or else the repository that you cloned.
    """
    click.echo(update_handout(source, lang))
