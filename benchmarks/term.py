"""The cost of adding one late student to a graded Canvas class, with every output rewritten.

python -m benchmarks.term STUDENT_COUNT
"""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.make_class import make_class
from benchmarks.timing import create_command_timer, print_metric

EXERCISE = "attention"
TARGET_CLASS_SIZE = 3000


def benchmark_added_student(
    temporary_directory: Path, student_count: int = TARGET_CLASS_SIZE
) -> None:
    """Adding one student to a graded Canvas class"""
    root = temporary_directory / "term"
    names = list(make_class(root / "sources", student_count + 1, [EXERCISE]))
    rows = [f"{name},{user_id},\n" for user_id, name in enumerate(names, 1)]
    (root / "gradebook.csv").write_text("".join(["Student,ID,Week 1 (1)\n", *rows]))

    def time_run(output_name: str, user_ids: Sequence[int]) -> float:
        download_path = root / f"{output_name}.zip"
        with zipfile.ZipFile(download_path, "w", zipfile.ZIP_DEFLATED) as archive:
            for user_id in user_ids:
                name, file_name = names[user_id - 1], f"{EXERCISE}.py"
                download_name = f"{name}_{user_id}_{100_000 + user_id}_{file_name}"
                archive.write(root / "sources" / name / file_name, download_name)
        return create_command_timer(
            *(sys.executable, "-m", "grader", "class", download_path, EXERCISE),
            *("--out", root / output_name, "--gradebook", root / "gradebook.csv"),
            expected_output=f"Students: {max(user_ids)}.",
        )()

    full_seconds = time_run("full", range(1, student_count + 1))
    print(f"  {student_count} students: {full_seconds:.2f} s")
    target = 0.1 if student_count >= TARGET_CLASS_SIZE else 0
    for label, user_ids in {
        "the late upload alone": [student_count + 1],
        "the whole download again": range(1, student_count + 2),
    }.items():
        shutil.copytree(root / "full", root / label)
        added_seconds = time_run(label, user_ids)
        print(f"  {label}: {added_seconds:.2f} s")
        print_metric(f"{label} / the full run", added_seconds / full_seconds, at_most=target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        benchmark_added_student(Path(directory_name), int(sys.argv[1]))
