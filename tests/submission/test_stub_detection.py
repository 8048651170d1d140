"""The definition of a stub, which the loader and the executors share."""

import pytest

from grader.submission.stub_detection import find_unimplemented_tasks, is_stub_module
from tests.support import COURSE, SOLUTIONS, STUBS, grade_sources

STUB_SOURCE = STUBS["attention"]
RAISE_STATEMENT = b'raise NotImplementedError("softmax is still to do")'
STUB_SOURCES = {
    "signed": b"# Student One\n" + STUB_SOURCE,
    "signed in cp1256": "# طالب\n".encode("cp1256") + STUB_SOURCE,
    "reworded": STUB_SOURCE.replace(b"Returns", b"Gives").replace(b"is still to do", b"TODO"),
    "saved on Windows": b"\xef\xbb\xbf" + STUB_SOURCE.replace(b"\n", b"\r\n"),
    "pass": STUB_SOURCE.replace(RAISE_STATEMENT, b"pass"),
    "other statements": b"from numpy import *\n" + STUB_SOURCE + b"NAME = '\\d'\nprint(NAME)",
    "empty": b"",
    "comment": b"# to do\n",
}
EDITED_SOURCES = {
    "one function": STUB_SOURCE.replace(RAISE_STATEMENT, b"return x"),
    "leftover raise": STUB_SOURCE.replace(RAISE_STATEMENT, b"y = x; " + RAISE_STATEMENT),
    "redefined": STUB_SOURCE + b"def softmax(x): return x",
    "assigned": STUB_SOURCE + b"softmax = lambda x: x",
    "imported": STUB_SOURCE + b"from .mine import *",
    "no functions": b"x = 1",
    "syntax error": STUB_SOURCE + b"def (",
    "binary": b"\0",
    "brackets": b"(" * 30_000,
    "signs": b"-" * 30_000 + b"1",
    "sum": b"1+" * 15_000 + b"1",
    "attributes": b"a" + b".a" * 15_000,
    "huge": b"x = 1\n" * 200_000,
}


def get_task_names(exercise):
    return [task.name for task in COURSE.get_tasks([exercise])]


@pytest.mark.parametrize("case", STUB_SOURCES | EDITED_SOURCES)
def test_stub_module_is_detected_by_function_bodies(case):
    source = (STUB_SOURCES | EDITED_SOURCES)[case]
    assert is_stub_module(source, get_task_names("attention")) == (case in STUB_SOURCES)


@pytest.mark.parametrize("exercise", COURSE.exercises)
def test_generated_stub_is_stub_and_solution_is_not(exercise):
    assert is_stub_module(STUBS[exercise] * 2, get_task_names(exercise))
    assert not is_stub_module(SOLUTIONS[exercise], get_task_names(exercise))


@pytest.mark.parametrize(
    ("body", "is_stub"),
    [
        *((body, True) for body in (RAISE_STATEMENT, b"pass", b"...", b"")),
        (b"pass; raise NotImplementedError", True),
        (b"y = x; raise NotImplementedError", False),
        (b"y = x", False),
    ],
)
def test_status_todo_agrees_with_static_detection(body, is_stub):
    source = STUB_SOURCE.replace(RAISE_STATEMENT, body)
    assert find_unimplemented_tasks(source, ["softmax"]) == ({"softmax"} if is_stub else set())
    task = grade_sources({"attention": source}, ["attention"]).tasks[0]
    assert task.status == ("todo" if is_stub else "failed")
