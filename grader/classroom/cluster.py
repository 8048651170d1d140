"""Run jobs on a Dask cluster. A job contains its sources, so no file system is shared."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

lazy import distributed

from grader.classroom.job import Job, JobOutcome, JobRunner, JobSettings, require_compatible_machine
from grader.classroom.process_pool import GraderProcessPool
from grader.course import load_course
from grader.errors import GraderError

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 2
IDLE_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class ClusterOptions:
    address: str
    # Where one is None, Dask's own configuration applies.
    tls_ca_path: Path | None = None
    tls_certificate_path: Path | None = None
    tls_key_path: Path | None = None
    allow_unencrypted: bool = False

    def require_encryption(self, address: str) -> None:
        """Raise GraderError if data for `address` could leave this machine unencrypted."""
        if not (self.allow_unencrypted or address.startswith("tls://") or _is_loopback(address)):
            raise GraderError(
                f"The submissions and the seed would travel to {address} unencrypted. Use a "
                "tls:// cluster, with --tls-ca-file, --tls-cert and --tls-key. On a network that "
                "you trust, pass --unencrypted."
            )


@contextmanager
def open_cluster_runner(options: ClusterOptions, settings: JobSettings) -> Iterator[JobRunner]:
    options.require_encryption(options.address)
    client = _connect_client(options)
    thread_count, last_poll_time = 0, float("-inf")

    def get_concurrency() -> int:
        nonlocal thread_count, last_poll_time
        if time.monotonic() - last_poll_time > POLL_INTERVAL_SECONDS:
            thread_count, last_poll_time = _count_threads(client, options), time.monotonic()
        return thread_count

    with client:
        get_concurrency()
        # Before the seed is sent. A worker that joins later is checked by its grader processes.
        errors = client.run(
            _validate_worker, settings.grader_digest, settings.allow_unconfined, on_error="return"
        )
        for worker_address, error in errors.items():
            if error:
                raise GraderError(
                    f"The worker {worker_address} is refused. {error}\n"
                    "Every worker needs the client's grader digest and a working sandbox."
                )
        executor = client.get_executor(pure=False)
        try:
            yield JobRunner(partial(executor.submit, _run_job_on_worker), get_concurrency)
        finally:
            executor.shutdown(wait=False)


def _is_loopback(address: str) -> bool:
    """A host name is not resolved, since it may resolve differently when Dask connects."""
    try:
        host = urlsplit(address if "://" in address else f"tcp://{address}").hostname
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _connect_client(options: ClusterOptions) -> distributed.Client:
    address = options.address
    try:
        client_type = distributed.Client
    except ImportError:
        raise GraderError("--scheduler needs Dask: pip install 'attention-lab[cluster]'") from None
    # It would log a lost connection with a traceback, which GraderError reports instead.
    logging.getLogger("distributed.client").disabled = True
    tls_paths = {
        "tls_ca_file": options.tls_ca_path,
        "tls_client_cert": options.tls_certificate_path,
        "tls_client_key": options.tls_key_path,
    }
    security: Any = distributed.Security(
        **{name: str(path) for name, path in tls_paths.items() if path}
    )
    if address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
        raise GraderError(f"{address} needs --tls-ca-file, --tls-cert and --tls-key.")
    try:
        return client_type(
            address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False, security=security
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise GraderError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None


def _count_threads(client: distributed.Client, options: ClusterOptions) -> int:
    try:
        if client.status != "running":
            raise ConnectionError
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        thread_counts = client.nthreads()
    except OSError as error:
        scheduler_state = "has no workers" if isinstance(error, TimeoutError) else "is unreachable"
        raise GraderError(
            f"The scheduler at {options.address} {scheduler_state}. Run the same command to resume."
        ) from None
    for worker_address in thread_counts:  # a scheduler on loopback may have remote workers
        options.require_encryption(worker_address)
    return sum(thread_counts.values()) or 1


# The functions below run on a Dask worker.


def _validate_worker(grader_digest: str, allow_unconfined: bool) -> None:
    require_compatible_machine(load_course(), grader_digest, allow_unconfined)


def _run_job_on_worker(job: Job) -> JobOutcome:
    return _get_worker_pool().run_job(job)


@cache
def _get_worker_pool() -> GraderProcessPool:
    """A Dask worker outlives the command, so a thread shuts down its idle processes."""
    pool = GraderProcessPool()

    def enforce_idle_timeout() -> None:
        while True:
            time.sleep(1)
            pool.close_idle_processes(IDLE_TIMEOUT_SECONDS)

    threading.Thread(target=enforce_idle_timeout, daemon=True).start()
    return pool
