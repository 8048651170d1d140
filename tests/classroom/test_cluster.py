"""A real Dask scheduler and workers, all on loopback."""

import json
import subprocess
from contextlib import nullcontext, suppress

import psutil
import pytest

from grader.classroom.cluster import ClusterOptions
from grader.errors import GraderError
from tests.classroom.support import (
    BLOCKING_SOURCE,
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    ProjectCopy,
    count_results,
    find_fork_servers,
    is_running,
    list_descendants,
    read_files,
    read_scores,
    wait_for_output,
    write_download,
)
from tests.support import wait_until

LOOPBACK_ARGUMENTS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    def __init__(self, project, directory, tls_arguments=()):
        self.directory, self.processes, self._tls_arguments = directory, [], tls_arguments
        info_path = directory / "scheduler.json"
        arguments = ("scheduler", "--port", 0, "--scheduler-file", info_path)
        self.scheduler = self._start_dask(project, *arguments)

        def read_address():
            with suppress(OSError, ValueError):
                return json.loads(info_path.read_bytes())["address"]

        self.address = wait_until(read_address)

    def start_workers(self, *projects, nanny_option="--no-nanny"):
        workers = [
            self._start_dask(project, "worker", self.address, "--nthreads", 1, nanny_option)
            for project in projects
        ]
        log_paths = [self.get_home_directory(worker) / "log" for worker in workers]
        wait_until(lambda: all("Registered to" in path.read_text() for path in log_paths))
        return workers

    def get_home_directory(self, process):
        return self.directory / f"machine{self.processes.index(process)}"

    def _start_dask(self, project, *arguments):
        home_directory = self.directory / f"machine{len(self.processes)}"
        home_directory.mkdir()
        with (home_directory / "log").open("w") as log_file:
            process = project.start_module(
                *("dask", *arguments, *LOOPBACK_ARGUMENTS, *self._tls_arguments),
                env={"ATTNLAB_SEED": "not the instructor's", "TMPDIR": str(home_directory)},
                cwd=home_directory,
                stdout=log_file,
            )
        self.processes.append(process)
        return process


def create_tls_arguments(path):
    """Create a self-signed certificate, which is also the certificate authority."""
    certificate_path, key_path = path.with_suffix(".pem"), path.with_suffix(".key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    file_arguments = ["-out", certificate_path, "-keyout", key_path]
    subprocess.run([*command.split(), *file_arguments], check=True, capture_output=True)
    return [
        "--tls-ca-file",
        certificate_path,
        "--tls-cert",
        certificate_path,
        "--tls-key",
        key_path,
    ]


@pytest.fixture
def tls_arguments(request, tmp_path):
    return create_tls_arguments(tmp_path / "cluster") if hasattr(request, "param") else []


@pytest.fixture
def cluster(project, tmp_path, tls_arguments):
    cluster = DaskCluster(project, tmp_path, tls_arguments)
    yield cluster
    for process in cluster.processes:
        if process.poll() is None:
            for child in psutil.Process(process.pid).children():
                if "resource_tracker" not in " ".join(child.cmdline()):  # it frees the semaphores
                    child.terminate()
            process.kill()
            process.wait()


def test_killed_worker_changes_no_grade(project, cluster, tmp_path, output_directory):
    slow_suffix = b"\nimport time\ntime.sleep(0.2)\n"  # so that both workers get jobs
    sources = [CORRECT_SOURCE, INCORRECT_SOURCE, b"1 / 0", CORRECT_SOURCE] * 3
    files = {
        f"s{i}/attention.py": source + slow_suffix + b"#" * i for i, source in enumerate(sources)
    }
    download_path = write_download(tmp_path / "class", files)
    local_process = project.start_class(download_path, "attention", "--out", tmp_path / "local")
    worker_project = ProjectCopy(tmp_path / "worker_project", project.root)
    [killed_worker] = cluster.start_workers(worker_project)
    [other_worker] = cluster.start_workers(worker_project, nanny_option="--nanny")
    process = project.start_class(
        download_path, "attention", "--out", output_directory, "--scheduler", cluster.address
    )
    wait_until(lambda: len(find_fork_servers(killed_worker)) == 2)  # it is running a job
    descendants = list_descendants(killed_worker)
    killed_worker.kill()
    assert count_results(output_directory) < len(files)
    fork_server = wait_until(lambda: find_fork_servers(other_worker))[0]
    descendants += [fork_server, fork_server.parent()]
    assert "hidden seed" in wait_for_output(process)
    wait_for_output(local_process)
    assert read_files(output_directory) == read_files(tmp_path / "local")
    # The other worker is still running, so its processes exit by the idle timeout.
    wait_until(lambda: not any(map(is_running, descendants)))
    wait_until(lambda: not list(tmp_path.glob("machine*/attnlab-*")))
    assert other_worker.poll() is None


def test_incompatible_workers_are_refused(project, cluster, tmp_path, output_directory):
    download_path = write_download(tmp_path / "class", {"a/attention.py": CORRECT_SOURCE})
    arguments = (download_path, "attention", "--out", output_directory)
    edited_project = ProjectCopy(tmp_path / "edited", project.root)
    edited_project.add_two_points()
    unconfined_project = ProjectCopy(tmp_path / "unconfined", project.root)
    unconfined_project.disable_landlock()
    for worker_project, reason in [
        (edited_project, "checks differ"),
        (unconfined_project, "cannot confine"),
    ]:
        [worker] = cluster.start_workers(worker_project)
        output = project.run_class(*arguments, "--scheduler", cluster.address, expected_status=2)
        assert reason in output and "is refused" in output
        worker.kill()
    assert not count_results(output_directory)


def test_lost_scheduler_stops_run(project, cluster, tmp_path, output_directory):
    project.disable_timeout()
    download_path = write_download(tmp_path / "class", {"a/attention.py": BLOCKING_SOURCE})
    cluster.start_workers(project)
    process = project.start_class(
        download_path, "attention", "--out", output_directory, "--scheduler", cluster.address
    )
    wait_until(lambda: list(tmp_path.glob("machine*/**/blocked")))
    cluster.scheduler.kill()
    assert "is unreachable" in wait_for_output(process, expected_status=2)
    assert not (output_directory / "grades.csv").exists()


@pytest.mark.parametrize("tls_arguments", ["tls"], indirect=True)
def test_tls_cluster_needs_its_certificate(
    project, cluster, tls_arguments, tmp_path, class_arguments, output_directory, run_command
):
    write_download(tmp_path / "class", {"a/attention.py": INCORRECT_SOURCE})
    cluster.start_workers(project)
    assert cluster.address.startswith("tls://127.0.0.1:")
    arguments = ("class", *class_arguments, "--scheduler", cluster.address)
    assert "needs --tls-ca-file" in run_command(*arguments, is_refused=True)
    other_arguments = create_tls_arguments(tmp_path / "other")
    assert "Cannot connect" in run_command(*arguments, *other_arguments, is_refused=True)
    run_command(*arguments, *tls_arguments)
    assert read_scores(output_directory) == {"a": "14"}


@pytest.mark.parametrize(
    ("address", "is_allowed"),
    [
        *((host, True) for host in ("tcp://127.0.0.1:1", "localhost:1", "tcp://[::1]:1")),
        ("tls://scheduler.invalid:1", True),
        *((host, False) for host in ("tcp://scheduler.invalid:1", "192.0.2.1:1", "tcp://[")),
        *((f"tcp://{host}.invalid:1", False) for host in ("localhost", "127.0.0.1")),
    ],
)
def test_address_off_loopback_needs_tls(address, is_allowed):
    """This only parses `address`, and opens no connection."""
    ClusterOptions(address, allow_unencrypted=True).require_encryption(address)
    with nullcontext() if is_allowed else pytest.raises(GraderError, match="--unencrypted"):
        ClusterOptions(address).require_encryption(address)
