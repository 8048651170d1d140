"""Play a term on Canvas, and compare every final grade with one that no product code computed."""

import random
import tomllib
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

import pytest

from grader.paths import PACKAGE_DIRECTORY
from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    count_results,
    parse_reused_count,
    read_rows,
    read_table,
    read_zip,
    write_download,
    write_text,
)
from tests.support import SOLUTIONS, wait_until

WEIGHTS = {"attention": 20, "mqa": 30, "sizing": 50}
COURSE_TABLES = tomllib.loads((PACKAGE_DIRECTORY / "course/course.toml").read_text())
TASK_POINTS = {
    exercise: {name: sum(task["points"].values()) for name, task in COURSE_TABLES[exercise].items()}
    for exercise in WEIGHTS
}
CHECKS_PATH = "grader/checks/test_attention.py"
# Each student has one of these in each assignment, in rotation.
EVENTS = ("none", "resubmission", "late", "extension", "override", "bonus", "excusal", "absent")
EVENTS += ("flagged resubmission", "late resubmission", "mistake")


@dataclass
class Assignment:
    """The downloads and adjustments of one exercise, with the grades that they must give."""

    exercise: str
    student_count: int

    def __post_init__(self):
        self.max_score = sum(TASK_POINTS[self.exercise].values())
        self.section_files, self.later_files = [{}, {}], {}
        self.adjustment_lines = ["id;override;bonus;extension;excused"]
        self.scores = {}  # by student id: a Fraction, or "EX"
        self.corrected_scores = {}  # before adjustments, of those whom the corrected check fails
        self._rng, self._attachment_ids = random.Random(self.exercise), count(10_000)
        for index in range(self.student_count):
            event = EVENTS[(index + 3 * list(WEIGHTS).index(self.exercise)) % len(EVENTS)]
            self._play_event(1000 + index, self.section_files[index % 2], event)

    def _play_event(self, student_id, files, event):
        if event == "absent":
            return
        is_late, late_penalty = event in ("late", "extension"), Fraction(self.max_score, 10)
        score, task = self._add_upload(files, student_id, is_late)
        if event == "mistake" and self.exercise == "attention":  # it fails a check of 1 point
            files[next(reversed(files))] = INCORRECT_SOURCE
            score, task = self.max_score - 1, "causal_mask"
        if task == "causal_mask":
            self.corrected_scores[student_id] = float(score - is_late * late_penalty)
        cells = {"override": "7,5;;;", "bonus": ";1;;", "extension": ";;2;", "excusal": ";;;x"}
        if event in cells:
            self.adjustment_lines.append(f"{student_id};{cells[event]}")
        if event in ("resubmission", "late resubmission"):
            score, _ = self._add_upload(self.later_files, student_id, event != "resubmission")
        elif event == "flagged resubmission":
            self.later_files[self._format_name(student_id, True, "work.zip")] = b"damaged"
        if event in ("late", "late resubmission"):
            score -= late_penalty
        fixed_scores = {"override": Fraction(15, 2), "bonus": score + 1, "excusal": "EX"}
        self.scores[student_id] = fixed_scores.get(event, score)

    def _add_upload(self, files, student_id, is_late):
        """Return the score, and the task that raises, which costs only its own points."""
        task_points = TASK_POINTS[self.exercise]
        task = self._rng.choice([None, *task_points])
        suffix = f"\ndef {task}(*args, **kwargs):\n    raise RuntimeError\n" if task else ""
        name = self._format_name(student_id, is_late, f"{self.exercise}.py")
        # Identical files share one grading, so only the first assignment's are all distinct.
        suffix += f"\n# {name}" if self.exercise == "attention" else ""
        files[name] = SOLUTIONS[self.exercise] + suffix.encode()
        return Fraction(self.max_score - task_points.get(task, 0)), task

    def _format_name(self, student_id, is_late, file_name):
        prefix = f"student{student_id}{'_LATE' * is_late}"
        return f"{prefix}_{student_id}_{next(self._attachment_ids)}_{file_name}"


def play_first_assignment(project, tmp_path, assignment, arguments):
    """Start with a check that accepts anything, kill a run, and then correct the check."""
    project.disable_timeout()
    correct_checks = (project.root / CHECKS_PATH).read_bytes()
    check_pattern = r"def test_causal_mask_offsets_query_positions.*\n"
    project.replace_text(CHECKS_PATH, check_pattern, r"\g<0>    return\n")
    gate_path = write_text(tmp_path / "gate", "")
    first_files, second_files = assignment.section_files
    waiting_code = f"\nimport os, time\nwhile os.path.exists({str(gate_path)!r}): time.sleep(0.01)"
    second_files[max(second_files)] += waiting_code.encode()
    first_path = write_download(tmp_path / "attention A.zip", first_files)
    second_path = write_download(tmp_path / "attention B.zip", second_files)
    project.run_class(first_path, "attention", *arguments)
    stored_count = len(first_files) + len(second_files) - 1
    with project.start_class(second_path, *arguments) as process:
        try:
            wait_until(lambda: count_results(tmp_path / "attention") == stored_count, 600)
            assert "Another class run" in project.run_class(*arguments, expected_status=2)
        finally:
            process.kill()
    gate_path.unlink()
    assert parse_reused_count(project.run_class(second_path, *arguments)) == stored_count
    (project.root / CHECKS_PATH).write_bytes(correct_checks)
    changes = [
        f"student{student_id} ({score:g} of 15, was {score + 1:g} of 15)"
        for student_id, score in assignment.corrected_scores.items()
    ]
    output = project.run_class(*arguments)
    assert f"Changed since the last run ({len(changes)}): {'; '.join(changes)}\n" in output


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("student_count", [12, pytest.param(300, marks=pytest.mark.exhaustive)])
def test_term_grades_equal_independent_calculation(project, run_command, tmp_path, student_count):
    student_ids = range(1000, 1000 + student_count)
    gradebook_path = write_text(
        tmp_path / "gradebook.csv",
        f"Student,ID,Section,{','.join(WEIGHTS)}\n"
        + "".join(f"Student {each},{each},{'AB'[each % 2]},,,\n" for each in student_ids),
    )
    assignments = [Assignment(exercise, student_count) for exercise in WEIGHTS]
    for assignment in assignments:
        exercise = assignment.exercise
        arguments = ("--out", tmp_path / exercise, "--gradebook", gradebook_path)
        arguments += ("--column", exercise, "--late-penalty", "10%")
        if exercise == "attention":
            play_first_assignment(project, tmp_path, assignment, arguments)
        else:
            for section, files in zip("AB", assignment.section_files, strict=True):
                download_path = write_download(tmp_path / f"{exercise} {section}.zip", files)
                run_command("class", download_path, exercise, *arguments)
        # The instructor imports the grades now, and again after the late uploads.
        filled_path = tmp_path / exercise / "gradebook-filled.csv"
        gradebook_path.write_bytes(filled_path.read_bytes())
        write_text(tmp_path / exercise / "adjustments.csv", "\n".join(assignment.adjustment_lines))
        later_path = write_download(tmp_path / f"{exercise} later.zip", assignment.later_files)
        for download_path in (later_path, f"{exercise} A.zip", f"{exercise} B.zip"):
            run_command("class", download_path, *arguments)
        gradebook_path.write_bytes(filled_path.read_bytes())
        rows = read_rows(tmp_path / exercise).values()
        assert {
            int(row["id"]): parse_grade(row["score"] or "EX") for row in rows
        } == assignment.scores
        assert len(read_zip(tmp_path / exercise / "feedback.zip")) == len(assignment.scores)
    for _, student_id, _, *cells in read_table(gradebook_path)[1:]:
        expected_cells = [each.scores.get(int(student_id), "") for each in assignments]
        assert list(map(parse_grade, cells)) == expected_cells
    run_command("totals", *(f"{exercise}={weight}" for exercise, weight in WEIGHTS.items()))
    totals = {int(row["id"]): row["total"] for row in read_rows(tmp_path, "totals.csv").values()}
    assert list(totals) == list(student_ids)
    for student_id, total in totals.items():
        assert abs(Fraction(total) - compute_total(assignments, student_id)) <= Fraction(1, 200)


def parse_grade(cell):
    return cell if cell in ("", "EX") else Fraction(cell)


def compute_total(assignments, student_id):
    counted = [each for each in assignments if each.scores.get(student_id) != "EX"]
    weighted_sum = sum(
        WEIGHTS[each.exercise] * Fraction(each.scores.get(student_id, 0), each.max_score)
        for each in counted
    )
    return 100 * weighted_sum / sum(WEIGHTS[each.exercise] for each in counted)


def test_simultaneous_runs_lose_nothing(project, run_command, tmp_path, output_directory):
    commands = []
    for section in "AB":
        files = {f"{section}{i}/attention.py": CORRECT_SOURCE for i in range(3)}
        download_path = write_download(tmp_path / section, files)
        commands.append((download_path, "attention", "--out", output_directory))
    processes = [project.start_class(*arguments) for arguments in commands]
    outputs = [process.communicate(timeout=500)[0] for process in processes]
    assert any(process.returncode == 0 for process in processes), outputs
    for arguments, process, output in zip(commands, processes, outputs, strict=True):
        if process.returncode:
            assert "Another class run" in output
            run_command("class", *arguments)
    assert [row["score"] for row in read_rows(output_directory).values()] == ["15"] * 6
