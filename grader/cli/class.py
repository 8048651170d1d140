"""attnlab class"""

from pathlib import Path
from typing import Any

import click

from grader.cli import options
from grader.course import Course
from grader.errors import GraderError
from grader.i18n import LANGUAGES
lazy from grader.classroom.adjustments.values import parse_late_policy
lazy from grader.classroom.class_grader import grade_class
lazy from grader.classroom.class_options import ClassOptions
lazy from grader.classroom.class_summary import format_summary
lazy from grader.classroom.cluster import ClusterOptions

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _validate_late_penalty(_context: object, _parameter: object, text: str | None) -> str | None:
    try:
        parse_late_policy(text or "")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text


@click.command("class")
@click.argument("download_path", metavar="[SUBMISSIONS]", type=EXISTING_PATH, required=False)
@options.named_exercises_argument
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The directory of this assignment's grades. Each run adds to it.",
)
@click.option(
    "--lang",
    type=click.Choice(LANGUAGES, case_sensitive=False),
    envvar="ATTNLAB_LANG",
    help="The language of the reports.  [default: that of the last run, or en]",
)
@options.public_option
@click.option(
    "--earlier",
    "earlier_paths",
    type=EXISTING_PATH,
    multiple=True,
    help="An earlier week's submissions, for the files that these import. Repeat, oldest first.",
)
@click.option(
    "--gradebook",
    "gradebook_path",
    type=EXISTING_FILE,
    help="A Canvas gradebook or Moodle worksheet (CSV), of which a copy is filled in.",
)
@click.option("--column", "column_title", metavar="TITLE", help="The gradebook column to fill in.")
@click.option(
    "--overwrite-grades",
    "allow_overwrite",
    is_flag=True,
    help="Also replace the gradebook's grades that this command did not write.",
)
@click.option(
    "--late-penalty",
    metavar="AMOUNT",
    callback=_validate_late_penalty,
    help="What a late upload loses: 2, 10% or 10%/day. Later runs keep it, until it is 0.",
)
@click.option(
    "--remove",
    "removed_names",
    metavar="STUDENT",
    multiple=True,
    help="Drop this student's row, until a different upload of theirs arrives.",
)
@click.option(
    "--restore", "restored_names", metavar="STUDENT", multiple=True, help="Undo --remove."
)
@click.option(
    "--change-seed",
    "allow_seed_change",
    is_flag=True,
    help="Regrade everyone with this seed, although the stored results used another.",
)
@click.option(
    "--jobs",
    "job_count",
    type=click.IntRange(1),
    help="The number of parallel jobs.  [default: all cores]",
)
@click.option(
    "--scheduler",
    "scheduler_address",
    metavar="ADDRESS",
    help="Grade on this Dask cluster. The hidden seed is sent to it.",
)
@click.option("--tls-ca-file", type=EXISTING_FILE, help="The cluster's certificate authority.")
@click.option("--tls-cert", type=EXISTING_FILE, help="This client's certificate.")
@click.option("--tls-key", type=EXISTING_FILE, help="This client's private key.")
@click.option(
    "--unencrypted", is_flag=True, help="Allow a cluster on other machines without tls://."
)
@options.unconfined_option
@click.pass_obj
def run_command(course: Course, scheduler_address: str | None, **arguments: Any) -> None:
    """Grade a class: a directory of submissions, or a Canvas, Moodle or Gradescope download.

    Without SUBMISSIONS, apply adjustments.csv and any changed checks to the students in --out.
    """
    cluster_names = ("tls_ca_file", "tls_cert", "tls_key", "unencrypted")
    cluster_arguments = [arguments.pop(name) for name in cluster_names]
    try:
        cluster = scheduler_address and ClusterOptions(scheduler_address, *cluster_arguments)
        class_options = ClassOptions(**arguments, cluster=cluster or None)
        if class_options.column_title and not class_options.gradebook_path:
            raise click.UsageError("--column needs --gradebook.")
        if cluster:
            if class_options.job_count:
                raise click.UsageError("With --scheduler, the workers' threads replace --jobs.")
            cluster.require_encryption(cluster.address)
            seed_clause = "" if class_options.is_public_only else " and the hidden seed"
            click.echo(f"The submissions{seed_clause} are sent to {cluster.address}.", err=True)
        summary = grade_class(course, class_options)
    except KeyboardInterrupt:
        click.echo("Interrupted. Results are stored: run the same command to resume.", err=True)
        raise
    click.echo(format_summary(summary))
    if summary.errors:
        raise GraderError("\n".join(summary.errors))
