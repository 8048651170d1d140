"""Serve or build the lessons with MkDocs."""

import os
from collections.abc import Sequence
from contextlib import chdir
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from grader.errors import GraderError
from grader.paths import PROJECT_DIRECTORY


def run_mkdocs(arguments: Sequence[str]) -> None:
    """Run MkDocs in the current directory if it is a checkout, or else in this project's."""
    if not find_spec("mkdocs"):
        raise GraderError(
            "The lessons need the `site` extra. Run `make serve`, "
            "`uv run --extra site attnlab serve` or `pip install '.[site]'`."
        )
    for directory in (Path.cwd(), PROJECT_DIRECTORY):
        if (directory / "mkdocs.yml").is_file() and (directory / "grader" / "site").is_dir():
            break
    else:
        raise GraderError("Run this command in the course's directory, which has mkdocs.yml.")
    os.environ["NO_MKDOCS_2_WARNING"] = "1"
    with chdir(directory):
        import_module("mkdocs.__main__").cli(list(arguments), prog_name="mkdocs")
