"""Decide whose code may run on a machine that cannot confine it."""

from pathlib import Path

from grader.course import Course
from grader.errors import GraderError
lazy from grader.execution.sandbox import require_sandbox

UNTRUSTED_DIRECTORY_ADVICE = (
    "{directory} is not this project's exercises or solutions directory. If you wrote its code, or "
    "this already is a disposable container, add --unconfined."
)


def require_confinement(
    advice: str = "If this already is a disposable container, add --unconfined.",
) -> None:
    """Raise GraderError, ending with `advice`, unless this machine can confine student code."""
    try:
        require_sandbox()
    except GraderError as error:
        raise GraderError(f"{error}\n{advice}") from None


def require_trusted_or_confined(course: Course, directory: Path, allow_unconfined: bool) -> None:
    """Raise GraderError if the instructor's edition would run another person's code unconfined."""
    if not (allow_unconfined or _is_trusted_directory(course, directory)):
        require_confinement(UNTRUSTED_DIRECTORY_ADVICE.format(directory=directory))


def require_trusted_directory(course: Course, directory: Path, allow_unconfined: bool) -> None:
    """The same, for a command that runs the code in its own process on every machine."""
    if not (allow_unconfined or _is_trusted_directory(course, directory)):
        advice = UNTRUSTED_DIRECTORY_ADVICE.format(directory=directory)
        raise GraderError(f"This command runs code with no sandbox and no limits.\n{advice}")


def _is_trusted_directory(course: Course, directory: Path) -> bool:
    """Only the project's own directories are trusted.

    An `exercises` in the working directory is not, since that may be a student's repository.
    """
    if course.is_handout or not directory.exists():
        return True
    trusted_paths = course.solutions_directory, course.solutions_directory.with_name("exercises")
    return any(path.exists() and path.samefile(directory) for path in trusted_paths)
