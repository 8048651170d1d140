import pytest

from grader.course.stubs import generate_stub
from grader.errors import GraderError
from tests.support import COURSE, SOLUTIONS, STUBS

SOLUTION_WITH_HELPERS = '''\
"""Module docstring."""

import functools

# A constant of the contract.
EPSILON = 1e-5


# SECRET comment
@functools.total_ordering
class Helper:
    def __lt__(self, other):
        return "SECRET"


INSTANCE = Helper()
ALIAS = INSTANCE.SECRET
square = lambda x: "SECRET"
if EPSILON:

    async def fetch():
        return "SECRET"


def decorate(function):
    return function  # SECRET


@decorate
@functools.cache
def task(x, eps=EPSILON):
    """The contract."""
    # SECRET comment
    return square(x)
    # SECRET comment


def helper(): return "SECRET"
'''
EXPECTED_STUB = '''\
"""Module docstring."""

import functools

# A constant of the contract.
EPSILON = 1e-5


@functools.cache
def task(x, eps=EPSILON):
    """The contract."""
    raise NotImplementedError("task is still to do")
'''


@pytest.mark.parametrize("exercise", COURSE.exercises)
def test_stub_has_docstrings_and_no_implementation(exercise):
    assert b"\n    return " not in STUBS[exercise]
    assert b"in place" in STUBS[exercise]
    assert STUBS[exercise].count(b'"""') == SOLUTIONS[exercise].count(b'"""')


def test_stub_omits_classes_lambdas_helpers_and_their_comments():
    assert generate_stub(SOLUTION_WITH_HELPERS, {"task"}) == EXPECTED_STUB


def test_task_without_docstring_is_rejected():
    with pytest.raises(GraderError, match="task needs a docstring"):
        generate_stub("def task(x):\n    return x\n", {"task"})
