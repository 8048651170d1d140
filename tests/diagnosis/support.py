"""Grade one rewritten function, in which a comment marks the faulty line."""

from textwrap import dedent

from tests.support import COURSE, extend_solutions, grade_sources

FAULT_MARKER = "# faulty"


def build_sources(code):
    """Return the solutions with `code` appended, and the exercise of the task that it defines."""
    task = next(task for task in COURSE.tasks.values() if f"def {task.name}(" in code)
    return extend_solutions(**{task.exercise: dedent(code)}), [task.exercise]


def diagnose_code(code, **options):
    """Return the diagnoses of the one task that fails."""
    result = grade_sources(*build_sources(code), **options)
    (task,) = (task for task in result.tasks if task.status != "passed")
    return task.diagnoses


def get_ids(diagnoses):
    return [diagnosis.id for diagnosis in diagnoses]


def is_at_fault(diagnosis):
    return bool(diagnosis.location) and diagnosis.location.text.endswith(FAULT_MARKER)
