"""The code that runs in a grader process, which is the worker of a ProcessPoolExecutor.

No student code runs here: the process has its own fork server, which starts sandboxed workers.
"""

import atexit
import gc
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cached_property, partial
from multiprocessing.connection import Connection, wait
from pathlib import Path

from grader.classroom.job import (
    Job,
    JobFailure,
    JobOutcome,
    JobOutput,
    JobSettings,
    require_compatible_machine,
)
from grader.course import load_course
from grader.errors import GraderError
from grader.execution.launcher import BLAS_THREAD_VARIABLES, WorkerLauncher
from grader.submission import Submission

# Imported after the fork server starts, so that both processes load their modules in parallel.
lazy from grader.api import GradingOptions, grade_submission
lazy from grader.edition_loader import load_edition
lazy from grader.engine.plugin import get_check_runner
lazy from grader.execution.subprocess_executor import SubprocessExecutor

_process: GraderProcess  # set by initialize_process


def initialize_process(
    settings: JobSettings, stop_connection: Connection, scratch_directory: Path
) -> None:
    global _process
    if sys.platform != "win32":
        # In its own session, the process survives a signal to the command, and so can clean up.
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # discards a pending Ctrl-C
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    if sys.platform == "linux":
        # Every core is busy. With this policy, which workers inherit, a reply that wakes this
        # process does not preempt its worker in the middle of a batch.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # The current directory may contain students' files.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd()]
    os.environ |= dict.fromkeys(BLAS_THREAD_VARIABLES, "1")
    gc.set_threshold(100_000)
    _process = GraderProcess(settings, stop_connection, scratch_directory)


def run_job(job: Job) -> JobOutcome:
    """Raise GraderError if no job can be graded on this machine."""
    return _process.run_job(job)


class GraderProcess:
    def __init__(
        self, settings: JobSettings, stop_connection: Connection, scratch_directory: Path
    ) -> None:
        """The parent closes the other end of `stop_connection` to interrupt the running job."""
        self._settings, self._scratch_directory = settings, scratch_directory
        self._is_busy = self._is_stopped = False
        self._launcher = WorkerLauncher()
        scratch_directory.mkdir(0o711)
        tempfile.tempdir = str(scratch_directory)
        atexit.register(self._release_resources)
        signal.signal(signal.SIGINT, self._interrupt_job)
        threading.Thread(target=self._monitor_parent, args=[stop_connection], daemon=True).start()

    def run_job(self, job: Job) -> JobOutcome:
        with suppress(KeyboardInterrupt):
            try:
                self._is_busy = True
                if not self._is_stopped:
                    return self._grade_job(job, self._grading_options)
            finally:
                self._is_busy = False
        return JobFailure("Grading was interrupted.")

    @cached_property
    def _grading_options(self) -> GradingOptions:
        settings, course = self._settings, load_course()
        require_compatible_machine(course, settings.grader_digest, settings.allow_unconfined)
        # Checks that cannot be loaded must stop the run, not fail each job.
        get_check_runner(course, settings.exercises)
        edition, create_executor = load_edition(course), partial(SubprocessExecutor, self._launcher)
        gc.freeze()
        return GradingOptions(course, edition, create_executor, settings.exercises, settings.seed)

    def _grade_job(self, job: Job, options: GradingOptions) -> JobOutcome:
        settings = self._settings
        try:
            result = grade_submission(Submission(job.sources), options)
            if not (result.confined or settings.allow_unconfined):
                raise GraderError("The student's code ran unconfined.")
            return JobOutput(result)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            return JobFailure(reason.replace(settings.seed, "…") if settings.seed else reason)

    def _interrupt_job(self, *_: object) -> None:
        # Between jobs, an exception could truncate a reply, and the parent would block on it.
        if self._is_busy:
            raise KeyboardInterrupt

    def _monitor_parent(self, stop_connection: Connection) -> None:
        wait([stop_connection])
        self._is_stopped = True
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:  # also interrupts a blocking read
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        # A live parent now shuts this process down. ProcessPoolExecutor does not detect a dead one.
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        while self._is_busy:
            time.sleep(0.01)
        self._release_resources()
        os._exit(0)

    def _release_resources(self) -> None:
        self._launcher.close()
        shutil.rmtree(self._scratch_directory, ignore_errors=True)
        gc.freeze()  # skips the garbage collection at interpreter shutdown
