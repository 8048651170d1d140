"""A worker cannot reach the solutions, the secrets or the rest of the machine."""

import os
import socket
from contextlib import closing

import pytest

from grader.execution.launcher import WorkerLauncher
from grader.execution.protocol import Call
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.paths import PROJECT_DIRECTORY
from tests.support import COURSE

requires_sandbox = pytest.mark.usefixtures("sandbox_support")
PROBE_SOURCE = b"""
import os, socket, subprocess, sys

def evaluate(expression):
    return eval(expression)

def is_denied(expression):
    try:
        eval(expression)
    except PermissionError:
        return True
    return False
"""


class WorkerProbe:
    """Evaluates expressions as student code. An unexpected exception fails the test."""

    def __init__(self, executor):
        self.executor = executor

    def evaluate_expression(self, expression, function="evaluate"):
        outcome = self.executor.execute_call(Call(f"probe.{function}", (expression,)))
        assert outcome.problem is None
        return outcome.value

    def is_denied(self, expression):
        return self.evaluate_expression(expression, "is_denied")


@pytest.fixture(scope="module", params=["fork", "spawn"])
def probe(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("ATTNLAB_WORKERS", request.param)
        launcher = WorkerLauncher()
    with launcher, closing(SubprocessExecutor(launcher, {"probe": PROBE_SOURCE})) as executor:
        yield WorkerProbe(executor)


def test_worker_has_no_seed_check_or_solution(probe):
    environment = probe.evaluate_expression("dict(os.environ)")
    assert environment["VECLIB_MAXIMUM_THREADS"] == environment["OPENBLAS_NUM_THREADS"] == "1"
    assert "ATTNLAB_SEED" not in environment
    assert os.environ["ATTNLAB_SEED"] not in environment.values()
    module_names = probe.evaluate_expression("list(sys.modules)")
    assert "grader.execution.codec" in module_names
    private_prefixes = ("grader.private", "grader.checks", "grader.engine", "solutions", "pytest")
    # A diagnosis compares public values in the worker. That module holds no input or answer.
    engine_modules = ["grader.engine", "grader.engine.comparison"]
    assert [name for name in module_names if name.startswith(private_prefixes)] == engine_modules


@requires_sandbox
def test_worker_cannot_read_outside_scratch_directory(probe, tmp_path):
    canary_path = tmp_path / "another student.py"
    canary_path.write_text("canary")
    for path in (
        canary_path,
        COURSE.solutions_directory / "mla.py",
        COURSE.checks_directory / "test_mla.py",
        pytest.__file__,
        f"/proc/{os.getpid()}/environ",
    ):
        assert probe.is_denied(f"open({str(path)!r}).read()"), path
    for directory in (tmp_path, PROJECT_DIRECTORY, ".."):
        assert probe.is_denied(f"os.listdir({str(directory)!r})"), directory
    assert probe.executor.is_confined


@requires_sandbox
def test_worker_cannot_write_outside_scratch_directory(probe, tmp_path):
    canary_path = tmp_path / "canary"
    canary_path.write_text("canary")
    original_stat = canary_path.stat()
    for template in (
        "open({0}, 'w')",
        "open({0} + '.new', 'w')",
        "os.open({0}, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate({0}, 0)",
        "os.remove({0})",
        "os.chmod({0}, 0)",
        "os.utime({0}, (0, 0))",
        "os.rename({0}, 'local')",
        "os.link({0}, 'local')",
        "os.symlink({0}, 'local')",
        "os.mkdir({0} + '.new')",
        "os.rename({0}, {0} + '.new')",
        "os.rmdir(os.path.dirname({0}))",
    ):
        assert probe.is_denied(template.format(repr(str(canary_path)))), template
    assert (list(tmp_path.iterdir()), canary_path.stat()) == ([canary_path], original_stat)
    assert probe.evaluate_expression("open('local', 'w').write('ok')") == 2


@requires_sandbox
def test_worker_cannot_open_socket(probe):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert probe.is_denied(f"socket.socket().connect({listener.getsockname()})")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert probe.is_denied("socket.socket(type=socket.SOCK_DGRAM)")
    assert probe.is_denied("socket.socket(socket.AF_UNIX)")
    assert probe.is_denied("socket.socketpair(type=socket.SOCK_DGRAM)")
    assert probe.is_denied("socket.socketpair()[0].bind('local')")
    assert probe.is_denied("socket.socketpair()[0].sendmsg([b'a'])")


@requires_sandbox
def test_worker_cannot_start_or_signal_process(probe):
    assert probe.is_denied("os.fork()")
    assert probe.is_denied("subprocess.run([sys.executable, '-V'])")
    assert probe.is_denied(f"os.kill({os.getpid()}, 0)")
