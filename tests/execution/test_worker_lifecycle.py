"""Workers end when they must, and a worker's death by an outside cause costs no points."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from grader.execution import limits, subprocess_executor
from grader.execution.protocol import Call
from tests.support import extend_solutions, get_launcher, wait_until, write_sources

DISABLE_TIMER_SOURCE = "import signal, time\nsignal.setitimer(signal.ITIMER_REAL, 0)\n"
CREATE_MARKER_SOURCE = "open('running', 'w')\n"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs the fork server")


@contextmanager
def start_grading(directory, suffix):
    """Yield the command's process, the fork server and a worker that is importing `suffix`."""
    write_sources(directory, extend_solutions(attention=suffix))
    command = [sys.executable, "-I", "-m", "grader", "grade", "attention", "--dir", directory]
    scratch_root = write_sources(directory / ".scratch", {})
    env = os.environ | {"TMPDIR": str(scratch_root)}
    with psutil.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=env) as process:
        wait_until(lambda: list(scratch_root.glob("*/running")))
        fork_server, worker = process.children(recursive=True)
        yield process, fork_server, worker


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@linux_only
def test_killing_grader_terminates_descendants(tmp_path):
    suffix = f"{DISABLE_TIMER_SOURCE}{CREATE_MARKER_SOURCE}time.sleep(600)"
    with start_grading(tmp_path, suffix) as (process, *descendants):
        assert all(map(is_running, descendants))
        process.kill()
    assert wait_until(lambda: not any(map(is_running, descendants)), 10)


@linux_only
def test_call_is_retried_after_sigkill(tmp_path):
    with start_grading(tmp_path, f"import time\n{CREATE_MARKER_SOURCE}time.sleep(2)") as (
        process,
        _,
        worker,
    ):
        worker.kill()
        assert "15/15" in process.communicate()[0]


def test_wall_timeout_ends_worker_that_disables_its_timer(monkeypatch):
    timeout_multiplier = 1 / limits.CALL_TIMEOUT_SECONDS
    monkeypatch.setattr(subprocess_executor, "WALL_TIMEOUT_MULTIPLIER", timeout_multiplier)
    sources = {
        "sleeper": f"def sleep():\n    exec({DISABLE_TIMER_SOURCE + 'time.sleep(600)'!r})".encode()
    }
    with closing(subprocess_executor.SubprocessExecutor(get_launcher(), sources)) as executor:
        assert executor.execute_call(Call("sleeper.sleep")).problem.kind == "time"
