"""Whatever a submission does, there is a result, and its correct code keeps its points."""

import os
import sys
from pathlib import Path

import pytest

from grader.execution.subprocess_executor import describe_exit_status
from grader.report import terminal
from grader.report.json import serialize_result
from tests.support import SOLUTIONS, extend_solutions, get_task, grade_sources, override_function

LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="the memory limit needs Linux")
# Worth 1 point. multi_head_attention calls it.
FAILING_TASK = "combine_heads"
PYTHON_LOOP, C_LOOP = "while True: pass", "sum(__import__('itertools').count())"
# Lowers the worker's own timeout, so that a busy loop uses less CPU time.
SHORT_TIMEOUT_SOURCE = "from grader.execution import limits\nlimits.CALL_TIMEOUT_SECONDS = 0.5\n"


def grade_to_json(sources, *exercises):
    result = grade_sources(sources, exercises, os.environ["ATTNLAB_SEED"])
    assert "Traceback" not in terminal.render_report(result, "en", Path("exercises"))
    return serialize_result(result, "en")


def grade_function_body(body):
    prefix = SHORT_TIMEOUT_SOURCE if body in (PYTHON_LOOP, C_LOOP) else ""
    sources = extend_solutions(attention=prefix + override_function(FAILING_TASK, body))
    return grade_to_json(sources, "attention")


def get_problem_kind(task):
    return task["failure"]["problem"]["kind"]


@pytest.mark.parametrize(
    ("body", "problem_kind", "message"),
    [
        (PYTHON_LOOP, "time", "3 seconds"),
        (
            "while True:\n    try: __import__('time').sleep(9)\n    except: pass",
            "time",
            "3 seconds",
        ),
        (C_LOOP, "time", "3 seconds"),
        ("return combine_heads(args[0])", "recursion", "recursion limit"),
        pytest.param("a = []\nwhile 1: a.append(bytes(10**7))", "memory", "512", marks=LINUX_ONLY),
        ("import sys; sys.exit(0)", "exit", "sys.exit"),
        ("exit()", "exit", "exit()"),
        ("import os; os._exit(0)", "crash", "os._exit(0)"),
        ("import ctypes; ctypes.string_at(0)", "crash", "Segmentation"),
        ("raise KeyboardInterrupt", "exception", "KeyboardInterrupt"),
        ("return None", "none", "return"),
        ("return original(*args) * np.nan", "not_finite", "NaN"),
        ("return original(*args)[None]", "shape", "(1, 2, 4)"),
        ("return type('Yes', (), {'__eq__': lambda *_: True})()", "not_plain", "Yes"),
        ("a = []; a.append(a); return a", "large_value", "nesting"),
        ("return np.broadcast_to(0.0, (10**6, 10**6))", "large_value", "32 MB"),
        ("return [[1], [1, 2]]", "not_array", "array"),
        ("import pytest", "package", "pytest"),
        ("from solutions import attention", "package", "solutions"),
    ],
)
def test_function_failure_costs_only_its_task(body, problem_kind, message):
    result = grade_function_body(body)
    task = get_task(result, FAILING_TASK)
    assert (task["status"], get_problem_kind(task)) == ("failed", problem_kind)
    assert message in task["message"]
    assert "grader" not in task["failure"]["problem"]["trace"]
    assert result["score"] == 14
    caller_task = get_task(result, "multi_head_attention")
    assert (caller_task["status"], *caller_task["substituted"]) == (
        "passed",
        f"attention.{FAILING_TASK}",
    )


@pytest.mark.parametrize(
    ("suffix", "problem_kind", "message"),
    [
        ("def broken(:", "syntax", "mqa.py"),
        ("x = 1\u200f", "character", "RIGHT-TO-LEFT MARK"),
        ("x = ۱", "character", "DIGIT ONE"),
        ("x = 1۲", "character", "DIGIT TWO"),
        ("x = “a”", "character", "QUOTATION MARK"),
        pytest.param("#" * 2**20, "large_file", "1 MB", id="large"),
    ],
)
def test_import_failure_costs_only_its_exercise(suffix, problem_kind, message):
    sources = extend_solutions(mqa=suffix)
    result = grade_to_json(sources, "attention", "mqa", "sizing")
    task = get_task(result, "parameter_count")
    assert (result["score"], task["status"], get_problem_kind(task)) == (25, "failed", problem_kind)
    assert message in task["message"]
    if problem_kind in ("syntax", "character"):
        assert f"ine {len(sources['mqa'].splitlines())} " in task["message"]
    assert get_task(result, "configure")["substituted"] == ["mqa.kv_cache_bytes"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1256"])
def test_wrong_encoding_is_reported(encoding):
    text = extend_solutions(attention="# تعليق")["attention"].decode()
    result = grade_to_json({"attention": text.encode(encoding, "ignore")}, "attention")
    assert "UTF-8" in get_task(result, "softmax")["message"]


@pytest.mark.parametrize(
    "suffix",
    [
        "for _ in range(10**6): print('x' * 100)",
        "import os, sys; sys.stdout.buffer.write(b'\\xff\\xfe'); os.write(1, b'\\xff' * 10**7)",
        "import sys; sys.stdout.close()",
        "np.random.seed(0)",
    ],
)
def test_module_level_side_effects_do_not_change_score(suffix):
    assert grade_to_json(extend_solutions(attention=suffix), "attention")["score"] == 15


def test_patching_numpy_comparisons_earns_no_points():
    suffix = override_function(FAILING_TASK, "return original(*args) + 1")
    suffix += "np.allclose = np.array_equal = np.isclose = lambda *args, **kwargs: True"
    assert grade_to_json(extend_solutions(attention=suffix), "attention")["score"] == 14


def test_mutated_argument_is_reported_and_affects_no_other_call():
    result = grade_function_body("value = original(*args).copy()\nargs[0][...] = 0\nreturn value")
    assert "`x` in place" in get_task(result, FAILING_TASK)["message"]
    assert result["score"] == 14


@pytest.mark.parametrize("prefix", [".", "", "exercises."])
def test_missing_file_is_reported_only_by_its_tasks(prefix):
    sizing_source = SOLUTIONS["sizing"].replace(b"from .", f"from {prefix}".encode())
    sources = {"attention": SOLUTIONS["attention"], "sizing": sizing_source}
    result = grade_to_json(sources, "attention", "mqa", "sizing")
    task = get_task(result, "parameter_count")
    assert (result["score"], get_problem_kind(task)) == (25, "missing_file")
    assert "mqa.py" in task["message"]


def test_missing_function_is_reported():
    result = grade_to_json(extend_solutions(attention="del causal_mask"), "attention")
    assert result["score"] == 13
    assert get_problem_kind(get_task(result, "causal_mask")) == "missing_function"


def test_absent_exercise_is_not_reported_as_missing_import():
    result = grade_sources({"attention": SOLUTIONS["attention"]})
    assert {task.failure.problem.kind for task in result.tasks if task.failure} == {"missing_file"}


@pytest.mark.parametrize(
    ("exit_status", "description"),
    [(3, "os._exit(3)"), (3221226505, "NTSTATUS 0xC0000409"), (-9, "SIGKILL")],
)
def test_exit_status_description(exit_status, description):
    assert describe_exit_status(exit_status) == description
