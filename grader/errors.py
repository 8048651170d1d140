"""The errors that commands report as a message instead of a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

RESOURCE_ERRNOS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.ENOMEM,
    errno.EAGAIN,
    errno.EMFILE,
    errno.ENFILE,
)
THREAD_START_ERROR = "can't start new thread"  # the text of CPython's RuntimeError


class GraderError(Exception):
    """A command failed for a reason other than the student's code. The exit status is 2."""


class ReviewRequiredError(GraderError):
    """An upload cannot be graded until the instructor resolves the cause given in the message."""


class SeedStorageError(GraderError):
    """No seed is stored, and the user's configuration directory is missing or not writable."""


@contextmanager
def convert_resource_errors() -> Iterator[None]:
    """Raise GraderError if the machine refuses this process a file, memory or a thread."""
    try:
        yield
    except (OSError, MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and THREAD_START_ERROR not in str(error):
            raise
        if isinstance(error, OSError) and error.errno not in RESOURCE_ERRNOS:
            raise
        cause = str(error) or "out of memory"
        raise GraderError(f"This machine lacks a resource that grading needs: {cause}") from error
