"""attnlab seed"""

import click

from grader.private.seed import load_seed


@click.command("seed")
def run_command() -> None:
    """Print the hidden seed, to back it up or to give it to CI. Keep it from students.

    \b
    attnlab seed | gh secret set ATTNLAB_SEED
    """
    click.echo(load_seed())
