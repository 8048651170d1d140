"""Checks are ordinary pytest tests. Each test here declares a one-task course."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from shutil import copy

import pytest

from grader.api import GradingOptions, grade_submission
from grader.course import load_course
from grader.edition_loader import load_edition
from grader.errors import GraderError
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.i18n import LANGUAGES
from grader.private.recording import record_reference
from grader.report.diagnoses import format_task_details
from grader.submission import Submission
from tests.support import COURSE, get_launcher, write_sources

SOLUTION_SOURCE = 'def scale(x, factor):\n    """Multiply."""\n    return x * factor\n'
PARAMETRIZED_CHECK = """
@pytest.mark.parametrize("factor", [2, 3, 4])
def test_scale_multiplies(expect, draw, factor):
    expect.scale(draw.values(*draw.sizes(3)), factor)
"""
ASSERTING_CHECK = """
def test_scale_multiplies(student, draw):
    x = draw.values(3)
    assert student.scale(x, 2).tolist() == (x + x).tolist(), "must double x"
"""


@pytest.fixture
def create_course(tmp_path, request):
    # Python caches a module by name, so each test has a package of its own.
    package_directory = tmp_path / f"package_{abs(hash(request.node.nodeid))}"

    def write_course(check_source, solution=SOLUTION_SOURCE):
        checks = {"__init__": b"", "test_linear": f"import pytest\n{check_source}".encode()}
        write_sources(package_directory, {"__init__": b""})
        copy(
            COURSE.checks_directory / "pytest.ini",
            write_sources(package_directory / "checks", checks),
        )
        write_sources(tmp_path / "solutions", {"linear": solution.encode()})
        (package_directory / "course").mkdir()
        course_toml = "[linear.scale]\npoints = { multiplies = 2 }"
        (package_directory / "course/course.toml").write_text(course_toml)
        return load_course(package_directory, tmp_path)

    return write_course


def convert_to_handout(course):
    files = record_reference(course)
    course.recorded_directory.mkdir()
    for name, data in files.items():
        (course.recorded_directory / name).write_bytes(data)
    return replace(course)  # a new instance, without the cached `is_handout`


def grade_expression(course, expression):
    source = f"def scale(x, factor):\n    return {expression}\n"
    create_executor = partial(SubprocessExecutor, get_launcher())
    seed = None if course.is_handout else "seed"
    options = GradingOptions(course, load_edition(course), create_executor, ["linear"], seed)
    (task,) = grade_submission(Submission({"linear": source.encode()}), options).tasks
    return task


@pytest.mark.parametrize("is_handout", [False, True])
def test_every_case_of_parametrized_check_runs(create_course, is_handout):
    course = create_course(PARAMETRIZED_CHECK)
    course = convert_to_handout(course) if is_handout else course
    assert grade_expression(course, "x * factor").score == 2
    for factor in (2, 3, 4):
        task = grade_expression(course, f"x * factor + (factor == {factor})")
        assert (task.score, task.failure.call) == (0, f"scale(x, factor={factor})")


def test_every_hidden_case_of_parametrized_check_runs(create_course):
    course = create_course(PARAMETRIZED_CHECK)
    for factor in (2, 3, 4):
        task = grade_expression(course, f"(x.round(2) if factor == {factor} else x) * factor")
        assert (task.score, task.failure.problem.kind) == (0, "hidden")


@pytest.mark.parametrize("is_handout", [False, True])
def test_failed_assert_is_task_failure(create_course, is_handout):
    course = create_course(ASSERTING_CHECK)
    course = convert_to_handout(course) if is_handout else course
    assert grade_expression(course, "x * factor").score == 2
    task = grade_expression(course, "x * 0")
    assert (task.status, task.score, task.failure.call) == ("failed", 0, "scale(x, factor=2)")
    for lang in LANGUAGES:
        details = format_task_details(task, lang)
        assert "AssertionError: must double x" in details
        assert "test_linear.py:5  assert student.scale(x, 2)" in details
    # Here the check raises AttributeError, and only because of the submission.
    assert grade_expression(course, "None").status == "failed"


def test_failed_hidden_assert_reveals_nothing(create_course):
    task = grade_expression(create_course(ASSERTING_CHECK), "x.round(2) * factor")
    assert (task.score, task.failure.problem.kind, task.failure.actual) == (0, "hidden", "")


def test_check_may_change_argument_after_expect(create_course):
    course = create_course("""
def test_scale_multiplies(expect, draw):
    x = draw.values(3)
    for factor in (1, 2, 3):
        x[0] = factor
        expect.scale(x, factor)
    x[0] = 4
""")
    assert grade_expression(course, "x * x[0]").score == 2
    assert grade_expression(course, "x * x[0] + (factor == 2)").score == 0


def test_check_sees_failures_of_its_earlier_calls(create_course):
    course = create_course("""
def test_scale_multiplies(check, expect):
    for factor in (1, 2, 3):
        expect.scale(1, factor)
    if not check.has_failed:
        expect.scale(0, 0)
""")
    failure = grade_expression(course, "x * factor + (factor in (0, 3))").failure
    assert failure.call == "scale(x=1, factor=3)"


def test_fixture_can_use_draw(create_course):
    course = create_course("""
@pytest.fixture
def vector(draw):
    return draw.values(3)

def test_scale_multiplies(expect, solution, vector):
    expect.scale(vector, 4, wanted=solution.scale(vector, 2) * 2)
""")
    assert grade_expression(course, "x * factor").score == 2
    assert grade_expression(course, "x * 2").score == 0


@pytest.mark.parametrize(
    ("check_source", "message"),
    [
        ("def test_scale_multiplies(draw):\n    draw.typo()", "is broken: AttributeError"),
        ("def test_scale_multiplies():\n    assert False", "is broken: AssertionError"),
        ("def test_scale_multiplies(student):\n    assert student.scale(1, 2) == 3", "is broken"),
        ("def test_scale_multiplies(student):\n    student.scale(1, 2)\n    typo", "NameError"),
        ("def test_scale_multiplies():\n    pytest.skip()", "is broken"),
        ("def test_scale_multiplies(typo):\n    pass", "is broken: FixtureLookupError"),
        ("def test_scale_multiplies(solution):\n    solution.scale(None, 2)", "solution raised"),
        ("def test_scale_typo():\n    pass", "course.toml lacks test_scale_typo"),
        ("", "course.toml names test_scale_multiplies"),
        ("def (", "cannot be loaded"),
        (PARAMETRIZED_CHECK.replace("[2, 3, 4]", "[]"), "Empty parameter set"),
    ],
)
def test_broken_check_raises_instead_of_scoring_zero(create_course, check_source, message):
    with pytest.raises(GraderError, match=message):
        grade_expression(create_course(check_source), "x * factor")


def test_broken_check_exits_with_2_and_writes_no_report(tmp_path):
    script = """
from grader.engine.inputs import InputGenerator
InputGenerator.values = None
from grader.cli import main
main()"""
    report_path = tmp_path / "result.json"
    arguments = ["grade", "attention", "--dir", COURSE.solutions_directory, "--json", report_path]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False
    )
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith("attnlab: The check test_softmax_")
    assert "[public] is broken: TypeError" in process.stderr
    assert not report_path.exists()
