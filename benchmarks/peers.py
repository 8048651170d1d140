"""The public and hidden cases of `attention`, translated for pytest, otter-grader and nbgrader.

Each peer makes the same calls as the grader, and compares the results with precomputed values.
"""

import os
import pickle
import subprocess
from contextlib import closing
from pathlib import Path

import nbformat

from grader.course import Course
from grader.edition_loader import load_edition
from grader.engine.context import SubmissionState
from grader.engine.plugin import get_check_runner
from grader.execution.launcher import WorkerLauncher
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.paths import PROJECT_DIRECTORY
from grader.private.seed import load_seed
from grader.submission import Sources
from grader.submission.loader import load_submission


def get_peer_executable(peer_name: str, name: str = "python") -> Path:
    return PROJECT_DIRECTORY / ".venv-peers" / peer_name / "bin" / name


PYTEST_COMMAND = (get_peer_executable("pytest"), "-m", "pytest", "-q", "-p", "no:cacheprovider")
# nbgrader finds its own tools on PATH.
NBGRADER_COMMAND = (
    "env",
    f"PATH={get_peer_executable('nbgrader').parent}:{os.defpath}",
    "nbgrader",
)
CASE_RUNNER_TEMPLATE = """\
import pickle
import numpy as np

with open({cases_path!r}, "rb") as file:
    CASES = pickle.load(file)

def run_case(name, functions):
    for function, args, kwargs, expected in CASES[name]:
        try:
            actual = functions[function](*args, **kwargs)
        except ValueError:
            assert expected is None
            continue
        pairs = zip(actual, expected) if type(expected) is tuple else [(actual, expected)]
        for actual_array, expected_array in pairs:
            assert np.shape(actual_array) == expected_array.shape
            assert np.allclose(actual_array, expected_array, atol=1e-5)
"""


class PeerSuite:
    """A directory with the solution of `attention`, and its tests in each peer's format."""

    def __init__(self, course: Course, directory: Path) -> None:
        solutions = load_submission(course, course.solutions_directory).sources
        calls_by_case = _record_cases(course, solutions)
        self.directory = directory
        self.case_names = list(calls_by_case)
        self.solution_path = directory / "attention.py"
        self.pytest_path = directory / "test_attention.py"
        cases_path = directory / "cases.pickle"
        self._case_runner_source = CASE_RUNNER_TEMPLATE.format(cases_path=str(cases_path))

        (directory / "tests").mkdir(parents=True)
        cases_path.write_bytes(pickle.dumps(calls_by_case))
        self.solution_path.write_bytes(solutions["attention"])
        self._write_tests(
            self.pytest_path,
            header="import attention",
            test_template="def {name}():\n    run_case({name!r}, vars(attention))\n",
        )
        self._write_tests(
            directory / "tests" / "attention.py",
            header="from otter.test_files import test_case\nOK_FORMAT = False\nname = 'attention'",
            test_template="@test_case()\ndef {name}(env):\n    run_case({name!r}, env)\n",
        )

    def create_nbgrader_course(self, submission_paths: list[Path]) -> Path:
        """Return an nbgrader course directory, with `submission_paths` submitted as notebooks."""
        course_directory = self.directory / "nbgrader"
        source_paths = {"source": self.solution_path}
        source_paths |= {f"submitted/{path.parent.name}": path for path in submission_paths}
        for subdirectory, source_path in source_paths.items():
            notebook_path = course_directory / subdirectory / "attention" / "attention.ipynb"
            notebook_path.parent.mkdir(parents=True)
            notebook = self._build_notebook(source_path.read_text(encoding="utf-8"))
            nbformat.write(notebook, notebook_path)
        command = [*NBGRADER_COMMAND, "generate_assignment", "attention"]
        subprocess.run(command, cwd=course_directory, check=True, capture_output=True)
        return course_directory

    def _write_tests(self, path: Path, header: str, test_template: str) -> None:
        test_sources = [test_template.format(name=name) for name in self.case_names]
        path.write_text("\n".join([header, self._case_runner_source, *test_sources]))

    def _build_notebook(self, answer_source: str) -> nbformat.NotebookNode:
        cells = [
            _create_nbgrader_cell("answer", answer_source, solution=True),
            _create_nbgrader_cell("case_runner", self._case_runner_source, locked=True),
        ]
        for name in self.case_names:
            source = f"run_case({name!r}, globals())"
            cells.append(_create_nbgrader_cell(name, source, grade=True, locked=True, points=1))
        kernel_spec = {"name": "python3", "display_name": "Python", "language": "python"}
        return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel_spec})


def _create_nbgrader_cell(grade_id: str, source: str, **metadata: object) -> nbformat.NotebookNode:
    default_metadata = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    nbgrader_metadata = default_metadata | metadata | {"grade_id": grade_id}
    return nbformat.v4.new_code_cell(source, metadata={"nbgrader": nbgrader_metadata})


def _record_cases(course: Course, solutions: Sources) -> dict[str, list[object]]:
    """Map each case's name to its calls, as (function name, args, kwargs, return value)."""
    runner = get_check_runner(course, ("attention",))
    pytest_items = [
        *runner.get_items(task, check, is_hidden)
        for is_hidden in (False, True)
        for task in course.get_tasks(["attention"])
        for check in task.points
    ]
    calls_by_case: dict[str, list[object]] = {}
    with WorkerLauncher() as launcher, closing(SubprocessExecutor(launcher, solutions)) as executor:
        state = SubmissionState(executor, load_edition(course), load_seed())
        for item in pytest_items:
            context = runner.run_item(item, state)
            name = f"{context.case.check}_{'hidden' if context.case.is_hidden else 'public'}"
            for record in context.records:
                call, value = record.call, record.outcome.value
                function_name = call.target.removeprefix("attention.")
                calls_by_case.setdefault(name, []).append(
                    (function_name, call.args, call.kwargs, value)
                )
    return calls_by_case
