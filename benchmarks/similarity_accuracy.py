"""Plant disguised copies among independent submissions, and count those that rank first.

python -m benchmarks.similarity_accuracy DIRECTORY...

Each DIRECTORY is one independently written submission of the whole course.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.disguise import disguise_sources
from grader.classroom.similarity.comparison import Author, compare_submissions
from grader.course import Course, load_course
from grader.submission import Sources
from grader.submission.loader import load_submission

ROUND_COUNT = 6  # each round copies another sixth of the submissions
EDIT_RATES = (0, 0.3, 1)


def count_detected_copies(
    course: Course, exercises: Sequence[str], originals: list[Sources], copies: dict[int, Sources]
) -> int:
    """Count the `copies`, by the index of their original, that outrank every independent pair."""
    authors = [
        Author(str(index), sources.copy)
        for index, sources in (*enumerate(originals), *copies.items())
    ]
    matches = compare_submissions(course, exercises, authors, len(copies) + 1).matches
    independent_score = 0.0
    copy_scores = []
    for match in matches:
        if len({author.name for author in match.left_authors + match.right_authors}) == 1:
            copy_scores.append(match.score)
        else:
            independent_score = max(independent_score, match.score)
    return sum(score > independent_score for score in copy_scores)


def print_detection_table(directories: Sequence[Path]) -> None:
    course = load_course()
    task_names = {task.name for task in course.tasks.values()}
    originals = [load_submission(course, directory).sources for directory in directories]
    print(f"Of {len(originals)} copies, those above every independent pair")
    for edit_rate in EDIT_RATES:
        print(f"Renamed, reordered, reformatted, commented; edit_rate={edit_rate}")
        copies = [
            (index, disguise_sources(sources, task_names, index, edit_rate))
            for index, sources in enumerate(originals)
        ]
        for exercises in (*([name] for name in course.exercises), course.exercises):
            detected_count = sum(
                count_detected_copies(
                    course, exercises, originals, dict(copies[start::ROUND_COUNT])
                )
                for start in range(ROUND_COUNT)
            )
            print(f"  {'whole course' if exercises[1:] else exercises[0]:<20}{detected_count}")


if __name__ == "__main__":
    print_detection_table(list(map(Path, sys.argv[1:])))
