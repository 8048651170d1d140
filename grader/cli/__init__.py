"""The attnlab command. Each subcommand is `run_command` in the module with its name."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from grader.course import load_course
from grader.errors import GraderError, convert_resource_errors
from grader.execution.launcher import BLAS_THREAD_VARIABLES


class LazyCommandGroup(click.Group):
    """Imports only the subcommand that is run. A handout lacks the instructor's modules."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        module_paths = Path(__file__).parent.glob("[!_]*.py")
        return sorted(path.stem for path in module_paths if path.stem != "options")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"grader.cli.{cmd_name}").run_command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which here means a low score
            raise SystemExit(130) from None


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="attention-lab", message="%(prog)s %(version)s")
@click.pass_context
def attnlab(context: click.Context) -> None:
    """Attention Lab: an auto-graded NumPy course on attention and the transformer."""
    context.obj = load_course()


def main() -> None:
    # The matrices are small, so more threads would only add overhead.
    for variable_name in BLAS_THREAD_VARIABLES:
        os.environ.setdefault(variable_name, "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Start-up allocates many objects and almost no garbage.
    gc.set_threshold(100_000)
    try:
        with convert_resource_errors():
            attnlab(prog_name="attnlab")
    except (GraderError, OSError) as error:
        click.echo(f"attnlab: {error}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # skips the garbage collection at interpreter shutdown
