"""Record a submission's calls in one edition, and replay their outcomes in another.

    PYTHONPATH=HANDOUT python replay.py RECORDINGS_PATH OUTPUT_PATH

Student code does not depend on the edition, so it needs to run only once.
"""

import hashlib
import pickle
import sys
from pathlib import Path
from unittest.mock import patch

from grader import api
from grader.course import load_course
from grader.edition_loader import load_edition
from grader.engine.scheduler import run_checks
from grader.execution.in_process_executor import InProcessExecutor
from grader.submission import Submission


class RecordingExecutor(InProcessExecutor):
    def __init__(self, sources, exercises):
        super().__init__(sources, exercises)
        self.call_log = []

    def execute_call(self, call, *args):
        outcome = super().execute_call(call, *args)
        self.call_log.append((hash_call(call), pickle.dumps(outcome)))
        return outcome


class ReplayExecutor:
    """Fails unless it gets the recorded calls, with identical arguments and in the same order."""

    is_isolated = is_confined = False
    skipped_statements = {}

    def __init__(self, call_log):
        self.pending_calls = call_log[::-1]

    def execute_call(self, call, *args):
        expected_hash, pickled_outcome = self.pending_calls.pop()
        assert hash_call(call) == expected_hash, call
        return pickle.loads(pickled_outcome)

    def close(self):
        pass


def hash_call(call):
    return hashlib.sha256(call.request).digest()


def grade_with_executor(course, edition, executor, sources, exercises):
    """Return the result, and (check, key, is_failure) for each call."""
    task_records = {}

    def capture_records(*arguments):
        task_records.update(run_checks(*arguments))
        return task_records

    options = api.GradingOptions(course, edition, lambda *_: executor, exercises)
    with patch.object(api, "run_checks", capture_records):
        result = api.grade_submission(Submission(sources), options)
    calls = [*record.calls for record in task_records.values()]
    return result, [(call.check, call.key, call.is_failure) for call in calls]


def replay_in_handout(recordings):
    course = load_course()
    assert course.is_handout
    edition, reports = load_edition(course), {}
    for name, (sources, exercises, call_log) in recordings.items():
        executor = ReplayExecutor(call_log)
        reports[name] = grade_with_executor(course, edition, executor, sources, exercises)
        assert executor.pending_calls == [], name
    return reports


if __name__ == "__main__":
    recordings_path, output_path = map(Path, sys.argv[1:])
    reports = replay_in_handout(pickle.loads(recordings_path.read_bytes()))
    output_path.write_bytes(pickle.dumps(reports))
