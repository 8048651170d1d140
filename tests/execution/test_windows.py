"""The Windows limits on a worker. The tests that need no Windows API run on every platform."""

import queue
import subprocess
import sys
import time
from contextlib import closing, suppress
from unittest.mock import Mock

import psutil
import pytest

from grader.execution import limits
from grader.execution.protocol import Call
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.execution.worker.timer import TICK_SECONDS, ThreadTimer
from grader.report import terminal
from tests.support import SOLUTIONS, STUBS, get_launcher, grade_sources, wait_until, write_sources

if sys.platform == "win32":
    import msvcrt

    from grader.execution import job_object

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs the Windows API")
PROBE_SOURCE = b"""\
import os, subprocess, sys, time

def allocate_memory(megabytes):
    return len(bytearray(megabytes << 20)) >> 20

def get_pid():
    return os.getpid()

def start_child():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    return [os.getpid(), child.pid]

def get_error_mode():
    import msvcrt
    return msvcrt.GetErrorMode()

def abort_process():
    os.abort()

def run_forever():
    while True: pass
"""
# Prints the pid of a worker, then waits for a call that keeps that worker busy.
GRADER_SCRIPT = """\
from grader.execution.launcher import WorkerLauncher
from grader.execution.protocol import Call
from grader.execution.subprocess_executor import SubprocessExecutor

source = b"from os import getpid; from time import sleep"
executor = SubprocessExecutor(WorkerLauncher(), {"probe": source})
print(executor.execute_call(Call("probe.getpid")).value, flush=True)
executor.execute_call(Call("probe.sleep", (60,)))
"""


@pytest.fixture
def executor():
    with closing(SubprocessExecutor(get_launcher(), {"probe": PROBE_SOURCE})) as executor:
        yield executor


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).is_running()
    return False


def consume_cpu(seconds):
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        pass


def test_thread_timer_reports_running_frame_after_cpu_timeout():
    timeout_events = queue.SimpleQueue()
    timer = ThreadTimer(
        lambda frame: timeout_events.put((frame.f_code.co_name, time.process_time()))
    )
    start_seconds = time.process_time()
    timer.start_timer(0.2)
    while timeout_events.empty() and time.process_time() < start_seconds + 5:
        consume_cpu(0.5)
    function_name, timeout_seconds = timeout_events.get_nowait()
    assert function_name == "consume_cpu"
    assert timeout_seconds - start_seconds >= 0.2


def test_thread_timer_ignores_waiting_and_cpu_time_after_stop():
    on_timeout = Mock()
    timer = ThreadTimer(on_timeout)
    timer.start_timer(0.2)
    time.sleep(0.2 + 4 * TICK_SECONDS)
    timer.stop_timer()
    consume_cpu(0.2 + 4 * TICK_SECONDS)
    on_timeout.assert_not_called()


@windows_only
def test_worker_exit_between_calls_is_reported_as_crash(executor):
    worker = psutil.Process(executor.execute_call(Call("probe.get_pid")).value)
    worker.kill()
    worker.wait(10)
    assert executor.execute_call(Call("probe.get_pid")).problem.kind == "crash"


@windows_only
def test_suggested_command_passes_directory_through_cmd(tmp_path):
    directory = write_sources(tmp_path / "my exercises", STUBS)
    command = terminal.format_command("hint", "en", directory)
    process = subprocess.run(
        command.replace("attnlab", f'"{sys.executable}" -m grader', 1),
        shell=True,
        capture_output=True,
        encoding="utf-8",
    )
    assert "Hints for `softmax`" in process.stdout, process.stderr


@windows_only
def test_infinite_loop_is_reported_with_its_line(executor):
    problem = executor.execute_call(Call("probe.run_forever")).problem
    assert problem.kind == "time"
    assert problem.trace.endswith("while True: pass")


@windows_only
def test_allocation_below_memory_limit_succeeds(executor):
    allocation_mb = limits.MAX_MEMORY_MB - 16
    assert (
        executor.execute_call(Call("probe.allocate_memory", (allocation_mb,))).value
        == allocation_mb
    )


@windows_only
def test_allocation_above_memory_limit_is_reported(executor):
    outcome = executor.execute_call(Call("probe.allocate_memory", (2 * limits.MAX_MEMORY_MB,)))
    assert outcome.problem
    assert outcome.problem.kind == "memory"


@windows_only
def test_crash_is_reported_by_ntstatus_code(executor):
    problem = executor.execute_call(Call("probe.abort_process")).problem
    assert (problem.kind, problem.details) == ("crash", {"how": "NTSTATUS 0xC0000409"})


@windows_only
def test_crash_dialog_is_disabled(executor):
    assert executor.execute_call(Call("probe.get_error_mode")).value & msvcrt.SEM_NOGPFAULTERRORBOX


@windows_only
def test_closing_executor_terminates_worker_and_descendants(executor):
    pids = executor.execute_call(Call("probe.start_child")).value
    assert all(map(is_running, pids))
    executor.close()
    assert wait_until(lambda: not any(map(is_running, pids)), 10)


@windows_only
def test_killing_grader_terminates_busy_worker():
    with subprocess.Popen([sys.executable, "-c", GRADER_SCRIPT], stdout=subprocess.PIPE) as process:
        worker_pid = int(process.stdout.readline())
        time.sleep(1)  # an idle worker would exit at the end of its request pipe, with no job
        assert is_running(worker_pid)
        process.kill()
    assert wait_until(lambda: not is_running(worker_pid), 10)


@windows_only
def test_correct_code_gets_full_score_without_job(monkeypatch):
    create_job = Mock(side_effect=PermissionError)
    monkeypatch.setattr(job_object, "create_job", create_job)
    assert grade_sources(SOLUTIONS, ["attention"]).score == 15
    create_job.assert_called()
