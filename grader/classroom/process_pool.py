"""Run jobs in grader processes, for the command itself or for a Dask worker."""

import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from grader.classroom import grader_process
from grader.classroom.job import Job, JobFailure, JobOutcome, JobOutput, JobRunner, JobSettings
from grader.errors import GraderError


@contextmanager
def open_local_runner(job_count: int | None) -> Iterator[JobRunner]:
    concurrency = job_count or os.process_cpu_count() or 1
    with ThreadPoolExecutor(concurrency) as thread_pool, closing(GraderProcessPool()) as pool:
        yield JobRunner(lambda job: thread_pool.submit(pool.run_job, job), lambda: concurrency)


class SingleProcessExecutor(ProcessPoolExecutor):
    """When a process dies, all the jobs of its executor fail. So each process has its own."""

    def __init__(self, settings: JobSettings, stop_connection: Connection) -> None:
        self.settings = settings
        self._scratch_directory = Path(tempfile.gettempdir(), f"attnlab-{uuid.uuid4().hex}")
        super().__init__(
            max_workers=1,
            mp_context=multiprocessing.get_context("spawn"),
            initializer=grader_process.initialize_process,
            initargs=(settings, stop_connection, self._scratch_directory),
        )

    def run_job(self, job: Job) -> JobOutcome:
        with _block_sigint():  # a new process inherits the mask, until it has its own session
            future = self.submit(grader_process.run_job, job)
        return future.result()

    def close(self) -> None:
        self.shutdown()
        shutil.rmtree(self._scratch_directory, ignore_errors=True)  # in case the process died


class GraderProcessPool:
    """Has one process for each thread that is calling run_job, and reuses idle ones."""

    def __init__(self) -> None:
        _configure_multiprocessing()
        self._lock = threading.Lock()
        self._idle_start_times: dict[SingleProcessExecutor, float] = {}
        # Every process reads end-of-file when the pool closes, or when its owner dies.
        self._stop_reader, self._stop_writer = multiprocessing.Pipe(duplex=False)

    def run_job(self, job: Job) -> JobOutcome:
        """Block until `job` is graded. If its process dies, retry once in a new process."""
        for is_retry in (False, True):
            executor = self._acquire_executor(job.settings, is_retry)
            outcome = None
            try:
                outcome = executor.run_job(job)
                return outcome
            except BrokenProcessPool:
                continue
            finally:  # after any failure, the state of the process is unknown
                self._release_executor(executor, is_reusable=isinstance(outcome, JobOutput))
        return JobFailure("The grader process died twice.")

    def close(self) -> None:
        """Interrupt the running jobs, whose threads then shut down their processes."""
        with self._lock:
            self._stop_writer.close()
        self.close_idle_processes(min_idle_seconds=0)

    def close_idle_processes(self, min_idle_seconds: float) -> None:
        with self._lock:
            expired_executors = [
                executor
                for executor, start_time in self._idle_start_times.items()
                if time.monotonic() - start_time >= min_idle_seconds
            ]
            for executor in expired_executors:
                del self._idle_start_times[executor]
        for executor in expired_executors:
            executor.close()

    def _acquire_executor(self, settings: JobSettings, is_retry: bool) -> SingleProcessExecutor:
        with self._lock:
            if self._stop_writer.closed:
                raise GraderError("Grading has stopped.")
            for executor in reversed(self._idle_start_times):
                if executor.settings == settings and not is_retry:
                    del self._idle_start_times[executor]
                    return executor
        return SingleProcessExecutor(settings, self._stop_reader)

    def _release_executor(self, executor: SingleProcessExecutor, is_reusable: bool) -> None:
        with self._lock:
            if is_reusable and not self._stop_writer.closed:
                self._idle_start_times[executor] = time.monotonic()
                return
        executor.close()


@cache
def _configure_multiprocessing() -> None:
    # Under a Dask nanny, a worker is a daemon, which cannot start processes, as they could be
    # orphaned. A grader process exits with its parent.
    multiprocessing.current_process().daemon = False
    # multiprocessing runs `python -c`, which imports from the current directory unless -P is set.
    # It has no public setting for flags, and under `python -E` PYTHONSAFEPATH is ignored.
    # The warning is about the semaphores that the resource tracker removes after a kill.
    util_module: Any = multiprocessing.util
    interpreter_flags = [
        *util_module._args_from_interpreter_flags(),
        "-P",
        "-Wignore:resource_tracker",
    ]
    util_module._args_from_interpreter_flags = interpreter_flags.copy


@contextmanager
def _block_sigint() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
