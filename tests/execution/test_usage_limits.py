"""A worker's total scratch space, threads and memory are limited."""

import sys
import tempfile

import pytest

from grader.execution import limits
from grader.i18n import LANGUAGES
from grader.report.messages import format_problem
from tests.support import call_function_body, extend_solutions, grade_sources, override_function

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
# Each body is finite, so that a broken limit cannot fill the disk.
SCRATCH_BODIES = {
    "one file": "Path('a').write_bytes(bytes(40 << 20))",
    "several files": "for i in range(5): Path(str(i)).write_bytes(bytes(8 << 20))",
    "subdirectory": """
os.makedirs("a/b")
for i in range(5): Path(f"a/b/{i}").write_bytes(bytes(8 << 20))""",
    "file count": "for i in range(1001): Path(str(i)).touch()",
    "directory count": "for i in range(1001): os.mkdir(str(i))",
    "unlinked files": """
os.streams = [tempfile.TemporaryFile() for _ in range(5)]
for stream in os.streams: stream.write(bytes(8 << 20))""",
    "unlinked file count": "os.streams = [tempfile.TemporaryFile() for _ in range(1001)]",
    "unlinked mapped files": """
import mmap
os.mappings = []
for _ in range(5):
    with tempfile.TemporaryFile() as stream:
        stream.write(bytes(8 << 20))
        os.mappings.append(mmap.mmap(stream.fileno(), 1, trackfd=False))""",
    "call that does not return": """
for i in range(5): Path(str(i)).write_bytes(bytes(8 << 20))
time.sleep(60)""",
}
START_THREADS = """
released = threading.Event()
for _ in range({}): threading.Thread(target=released.wait).start()
time.sleep({})
released.set()
"""


@pytest.mark.parametrize("body", SCRATCH_BODIES.values(), ids=SCRATCH_BODIES)
def test_scratch_limit_is_enforced_and_directory_is_deleted(body, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert call_function_body(body).problem.kind == "scratch"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(4): Path(str(i)).write_bytes(bytes(8 << 20))",
        "for i in range(1000): Path(str(i)).touch()",
        "for _ in range(20):\n    with tempfile.TemporaryFile() as f: f.write(bytes(8 << 20))",
        START_THREADS.format(limits.MAX_THREAD_COUNT, 0.1),
        START_THREADS.format(32, 0) + "np.ones(480 << 20, np.uint8); time.sleep(0.05)",
    ],
    ids=["bytes", "files", "deleted files", "threads", "memory"],
)
def test_usage_within_limits_is_allowed(body):
    assert call_function_body(body).problem is None


def test_scratch_limit_fails_only_that_task_with_message_in_each_language():
    body = "open('a', 'wb').write(bytes(40 << 20))"
    sources = extend_solutions(attention=override_function("multi_head_attention", body))
    result = grade_sources(sources, ["attention"])
    [task] = [task for task in result.tasks if task.status != "passed"]
    assert task.task == "multi_head_attention"
    for lang in LANGUAGES:
        message = format_problem(task.failure.problem, lang)
        assert "32" in message and "1000" in message


def test_thread_limit_is_enforced():
    problem = call_function_body(START_THREADS.format(limits.MAX_THREAD_COUNT + 1, 60)).problem
    assert problem.kind == "threads"
    for lang in LANGUAGES:
        assert "128" in format_problem(problem, lang)


@pytest.mark.parametrize("thread_count", [0, 32])
def test_memory_limit_is_enforced(thread_count):
    body = START_THREADS.format(thread_count, 0) + "a = np.ones(600 << 20, np.uint8); time.sleep(1)"
    problem = call_function_body(body).problem
    assert (problem.kind, problem.details) == ("memory", {"mb": "512"})
