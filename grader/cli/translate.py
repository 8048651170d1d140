"""attnlab translate: run the trained translator through the student's functions."""

from pathlib import Path

import click

from grader.cli import options
from grader.course import Course
lazy from grader.lab.commands import run_translation


@click.command("translate")
@click.argument("words", nargs=-1, required=True, metavar="SENTENCE")
@click.option(
    "--to",
    "target_language",
    type=click.Choice(["ar", "fa"], case_sensitive=False),
    help="Arabic or Persian.  [default: ar, or fa with --lang fa]",
)
@options.add_code_directory_options
@options.language_option
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the cross-attention into this .png, .svg or .pdf file.",
)
@click.pass_obj
def run_command(
    course: Course,
    words: tuple[str, ...],
    target_language: str | None,
    directory: Path,
    lang: str,
    plot_path: Path | None,
) -> None:
    """Translate an English sentence with your code.

    The translator knows a small grammar, with sentences such as "I love learning" and
    "the tall boy does not buy the small car".
    """
    options.parse_exercise_name(course, "encoder_decoder")  # a handout may not have it yet
    sentence = " ".join(words)
    if not run_translation(
        course, sentence, target_language, directory, plot_path, lang, click.secho
    ):
        raise SystemExit(1)
