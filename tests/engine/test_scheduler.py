"""The scheduler saves calls and workers, and that changes no score."""

from functools import partial

from grader.api import GradingOptions, grade_submission
from grader.edition_loader import load_edition
from grader.engine.plugin import CheckRunner
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.submission import Submission
from tests.support import (
    COURSE,
    extend_solutions,
    get_launcher,
    get_lost_points,
    grade_sources,
    override_function,
)

SDPA = "scaled_dot_product_attention"


def test_endless_recursion_runs_once_in_each_case_of_its_own_task():
    class RecordingExecutor(SubprocessExecutor):
        def execute_call(self, call, *args):
            outcome = super().execute_call(call, *args)
            if outcome.problem and outcome.problem.kind == "recursion" and not call.is_probe:
                targets.append(call.target)
            return outcome

    targets = []
    sources = extend_solutions(attention=override_function("softmax", "return softmax(*args)"))
    create_executor = partial(RecordingExecutor, get_launcher())
    result = grade_sources(sources, ["attention", "mqa"], "seed", create_executor)
    assert get_lost_points(result) == {"attention.softmax": 3}
    assert targets == ["attention.softmax"] * len(COURSE.tasks["attention.softmax"].points)


def test_task_whose_retry_fails_only_hidden_cases_is_substituted():
    # The values of a public `v` have at most two decimals, unless multi_head_attention computed it.
    body = "q, k, v, *rest = args\nreturn original(q, k, v.round(2), *rest, **kwargs)"
    suffix = f"{override_function(SDPA, body)}\ndef softmax(x, axis=-1):\n    return x\n"
    result = grade_sources(extend_solutions(attention=suffix), ["attention"], "seed")
    tasks = {task.task: task for task in result.tasks}
    assert get_lost_points(result).keys() == {"attention.softmax", f"attention.{SDPA}"}
    assert tasks[SDPA].failure.problem.kind == "hidden"
    assert tasks["multi_head_attention"].substituted == (f"attention.{SDPA}",)


def test_case_prepared_during_training_detects_mistakes(monkeypatch):
    def run_protocol(runner, item, state):
        pytest_case_names.append(item.originalname)
        return original_run_protocol(runner, item, state)

    pytest_case_names, original_run_protocol = [], CheckRunner._run_protocol
    monkeypatch.setattr(CheckRunner, "_run_protocol", run_protocol)
    suffix = "def verdict(curves, margin=0.05):\n    return ''\n"
    create_executor = partial(SubprocessExecutor, get_launcher())
    # A new edition has no cached case.
    options = GradingOptions(COURSE, load_edition(COURSE), create_executor, ["head_sweep"], "seed")
    result = grade_submission(Submission(extend_solutions(head_sweep=suffix)), options)
    assert get_lost_points(result) == {
        "head_sweep.verdict": COURSE.tasks["head_sweep.verdict"].max_score
    }
    assert "test_copy_batch_shifts_targets" in pytest_case_names
    assert not any(name.startswith("test_verdict") for name in pytest_case_names)
