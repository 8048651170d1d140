"""Write a class of distinct submissions, a fifth of them faulty.

python -m benchmarks.make_class DIRECTORY STUDENT_COUNT [EXERCISE...]
"""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

from grader.course import load_course
from grader.private.mistakes import get_task_mistakes
from grader.submission.loader import load_submission

STUDENTS_PER_HANG = 300  # one hang takes as long as a hundred other submissions
# The code that is appended to a solution, by fault name.
ERROR_TEMPLATES = {
    "syntax error": "\n\ndef unfinished(:\n",
    "crash on import": "\n\nimport os\n\nos._exit(3)\n",
    "crash": "\n\ndef {task}(*args, **kwargs):\n    import os\n\n    os._exit(3)\n",
    "exception": "\n\ndef {task}(*args, **kwargs):\n    return 1 / 0\n",
}
HANG_TEMPLATE = "\n\ndef {task}(*args, **kwargs):\n    while True:\n        pass\n"


def make_class(
    output_directory: Path, student_count: int, exercises: Sequence[str] = ()
) -> dict[str, str | None]:
    """Return each student's fault, or None. A smaller class is a prefix of a larger one.

    `exercises` defaults to the whole course.
    """
    course = load_course()
    exercises = exercises or course.exercises
    tasks = course.get_tasks(exercises)
    solutions = load_submission(course, course.solutions_directory).sources
    correct_sources = {name: solutions[name] for name in course.get_required_exercises(exercises)}
    mistakes = [*get_task_mistakes(task) for task in tasks]
    rng = random.Random(0)
    faults_by_student: dict[str, str | None] = {}
    for index in range(student_count):
        student_name, sources, fault_name = f"student{index:04}", dict(correct_sources), None
        if index % 5 == 4:
            task = rng.choice(tasks)
            if index % STUDENTS_PER_HANG == STUDENTS_PER_HANG // 2 - 1:
                fault_name = "hang"
            elif index % 20 == 9:
                fault_name = list(ERROR_TEMPLATES)[index // 20 % len(ERROR_TEMPLATES)]
            if fault_name:
                template = ERROR_TEMPLATES.get(fault_name, HANG_TEMPLATE)
                sources[task.exercise] += template.format(task=task.name).encode()
            else:
                mistake = rng.choice(mistakes)
                sources, fault_name = mistake.apply_edits(sources), mistake.id
        (output_directory / student_name).mkdir(parents=True)
        # Unlike a comment, a statement makes each submission's syntax tree unique.
        author_statement = f'\n\nAUTHOR = "{student_name}"\n'.encode()
        for module, source in sources.items():
            (output_directory / student_name / f"{module}.py").write_bytes(
                source + author_statement
            )
        faults_by_student[student_name] = fault_name
    return faults_by_student


if __name__ == "__main__":
    make_class(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
