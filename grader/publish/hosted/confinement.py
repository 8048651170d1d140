"""Run the workers as an unprivileged user, on a service whose kernel may lack Landlock."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from grader.errors import GraderError
from grader.execution.launcher import WorkerLauncher
from grader.execution.protocol import Call
from grader.execution.sandbox import WORKER_USER_VARIABLE, require_sandbox
from grader.execution.sandbox.landlock import get_landlock_version
lazy from grader.execution.subprocess_executor import SubprocessExecutor

WORKER_USER = "nobody"
# Student code could store hidden inputs in these, and print them in a public case.
WORLD_WRITABLE_DIRECTORIES = ("/tmp", "/var/tmp", "/run/lock", "/dev/shm", "/dev/mqueue")
PROBE_SOURCE = b"""
def find_readable_paths(*paths):
    import colorsys, numpy.fft  # not preloaded, so this tests read access to both libraries

    def is_readable(path):
        try:
            open(path).close()
        except PermissionError:
            return False
        return True

    return [path for path in paths if is_readable(path)]
"""


@contextmanager
def confine_workers(
    private_directories: Sequence[Path], secret_paths: Sequence[Path]
) -> Iterator[None]:
    """Deny workers access to `private_directories`.

    Raise GraderError if a test worker cannot run, or can read one of `secret_paths`.
    """
    with ExitStack() as cleanup_stack:
        if os.geteuid() == 0:
            for directory in private_directories:
                directory.chmod(0o700)
            os.environ[WORKER_USER_VARIABLE] = WORKER_USER
            if not get_landlock_version():
                for directory in filter(Path.is_dir, map(Path, WORLD_WRITABLE_DIRECTORIES)):
                    mode = stat.S_IMODE(directory.stat().st_mode)
                    directory.chmod(mode & ~stat.S_IWOTH)
                    cleanup_stack.callback(directory.chmod, mode)
            elif _probe_worker(secret_paths):  # Python may be in /root; Landlock alone suffices
                del os.environ[WORKER_USER_VARIABLE]
        if WORKER_USER_VARIABLE not in os.environ:
            require_sandbox()
        if error_message := _probe_worker(secret_paths):
            raise GraderError(error_message)
        yield


def _probe_worker(secret_paths: Sequence[Path]) -> str | None:
    """Return an error message, or None if a worker runs and can read none of `secret_paths`."""
    call = Call("probe.find_readable_paths", tuple(map(str, secret_paths)))
    with (
        WorkerLauncher() as launcher,
        closing(SubprocessExecutor(launcher, {"probe": PROBE_SOURCE})) as executor,
    ):
        outcome = executor.execute_call(call)
    if outcome.problem:
        return f"A worker cannot run this interpreter or import NumPy: {outcome.problem}"
    return f"Student code could read {outcome.value[0]}." if outcome.value else None
