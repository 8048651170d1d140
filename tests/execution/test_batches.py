"""Calls that are sent together have the outcomes that they would have one at a time."""

from contextlib import closing

import numpy as np
import pytest

from grader.execution import limits
from grader.execution.protocol import Call
from grader.execution.subprocess_executor import MAX_BATCH_BYTES, SubprocessExecutor
from tests.support import get_launcher

PROBE_SOURCE = b"""\
import os, time
history = []

def run_code(code, payload=None):
    history.append(code)
    exec(code)
    return history if payload is None else payload
"""


@pytest.fixture
def executor():
    with closing(SubprocessExecutor(get_launcher(), {"probe": PROBE_SOURCE})) as executor:
        yield executor


def create_calls(*codes, **options):
    return [Call("probe.run_code", (code,), **options) for code in codes]


def execute_calls(executor, calls):
    for index, call in enumerate(calls):
        yield executor.execute_call(call, next_calls=calls[index + 1 :])


def get_problem_kinds(outcomes):
    return [outcome.problem and outcome.problem.kind for outcome in outcomes]


def test_each_call_runs_once_and_has_its_own_output(executor):
    codes = ["print(1)", "1 / 0", "print(3)", "open('file', 'w').close()", "print(5)"]
    outcomes = list(execute_calls(executor, create_calls(*codes)))
    assert [outcome.printed for outcome in outcomes] == ["1\n", "", "3\n", "", "5\n"]
    assert get_problem_kinds(outcomes) == [None, "exception", None, None, None]
    assert outcomes[-1].value == codes


@pytest.mark.parametrize(
    ("code", "problem_kind"),
    [
        ("os._exit(3)", "crash"),
        (f"for name in 'ab': open(name, 'w').truncate({limits.MAX_SCRATCH_MB << 20})", "scratch"),
    ],
)
def test_fatal_problem_belongs_to_its_call(executor, code, problem_kind):
    calls = create_calls("", "", code, "for name in os.listdir(): os.remove(name)")
    assert get_problem_kinds(execute_calls(executor, calls)) == [None, None, problem_kind, None]


def test_each_call_has_its_own_timeout(executor):
    codes = [f"time.sleep({limits.PROBE_TIMEOUT_SECONDS * factor})" for factor in (0.6, 0.6, 60)]
    outcomes = execute_calls(executor, create_calls(*codes, is_probe=True))
    assert get_problem_kinds(outcomes) == [None, None, "time"]


def test_no_call_starts_after_problem(executor):
    next(execute_calls(executor, create_calls("1 / 0", "'unexpected'")))
    assert executor.execute_call(*create_calls("")).value == ["1 / 0", ""]


def test_unread_reply_is_never_returned_for_another_call(executor):
    next(execute_calls(executor, create_calls("1", "2")))
    assert executor.execute_call(*create_calls("3")).value == ["3"]


def test_public_call_never_shares_worker_with_earlier_hidden_call(executor):
    calls = [*create_calls("1", "2", is_hidden=True), *create_calls("3")]
    values = [outcome.value for outcome in execute_calls(executor, calls)]
    assert values == [["1"], ["1", "2"], ["3"]]


def test_requests_and_replies_may_exceed_pipe_capacity(executor):
    payloads = [np.full(MAX_BATCH_BYTES // 3, index, np.uint8) for index in range(7)]
    calls = [Call("probe.run_code", ("", payload)) for payload in payloads]
    np.testing.assert_equal([outcome.value for outcome in execute_calls(executor, calls)], payloads)
