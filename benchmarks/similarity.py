"""The share of similarity.html in a class run, and the cost of adding one student.

python -m benchmarks.similarity STUDENT_COUNT...
"""

import random
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.make_class import make_class
from benchmarks.timing import create_command_timer, print_metric
from grader.classroom.similarity.comparison import Author
from grader.classroom.similarity.page import render_similarity_page
from grader.course import load_course
from grader.submission import Sources

EXERCISE = "attention"
OPERATIONS = ("exp", "log", "sqrt", "tanh", "abs", "sum", "max", "mean", "cumsum", "sort")


def benchmark_similarity(
    temporary_directory: Path, student_counts: Sequence[int] = (300, 3000)
) -> None:
    """Similarity, and adding one student to a graded class"""
    for student_count in student_counts:
        root = temporary_directory / f"similarity of {student_count}"
        *paths, added_path = _make_varied_class(root / "class", student_count + 1)
        shutil.move(added_path.parent, root / "late" / added_path.parent.name)
        full_seconds, added_seconds = (
            create_command_timer(
                *(sys.executable, "-m", "grader", "class", root / name, EXERCISE),
                *("--out", root / "results"),
                expected_output=f"Students: {expected_count}.",
            )()
            for name, expected_count in (("class", student_count), ("late", student_count + 1))
        )
        # The same work as in the full run, which has no option to skip it.
        authors = [Author(path.parent.name, partial(_read_sources, path)) for path in paths]
        start_time = time.perf_counter()
        render_similarity_page(load_course(), [EXERCISE], authors, root / "features.npz")
        similarity_seconds = time.perf_counter() - start_time
        print(
            f"  {student_count:>5} students: {full_seconds:.2f} s, of which similarity "
            f"{similarity_seconds:.2f} s; adding one {added_seconds:.2f} s"
        )
        overhead = similarity_seconds / (full_seconds - similarity_seconds)
        print_metric("similarity / the rest of the run", overhead, at_most=0.25)
        target = 0.1 if student_count >= 3000 else 0
        print_metric(
            "adding one student / the full run", added_seconds / full_seconds, at_most=target
        )


def _make_varied_class(directory: Path, student_count: int) -> list[Path]:
    """Give each submission a function of its own, since identical ones are compared only once."""
    rng = random.Random(0)
    paths = []
    for student_name in make_class(directory, student_count, [EXERCISE]):
        expression = "x"
        for operation in rng.choices(OPERATIONS, k=8):
            expression = f"np.{operation}({expression}) + {rng.randrange(100)}"
        paths.append(directory / student_name / f"{EXERCISE}.py")
        with paths[-1].open("a", encoding="utf-8") as stream:
            stream.write(f"\n\ndef transform_values(x):\n    return {expression}\n")
    return paths


def _read_sources(path: Path) -> Sources:
    return {EXERCISE: path.read_bytes()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        benchmark_similarity(Path(directory_name), list(map(int, sys.argv[1:])))
