"""The rows of a class: its submitters, the members of its groups, and students with no upload."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from grader.classroom.adjustments import Adjustment, LatePolicy
from grader.classroom.adjustments.final_score import compute_final_score
from grader.classroom.adjustments.table import read_adjustments
from grader.classroom.grades import GradeRow
from grader.classroom.lms.gradebook import GradebookStudent, is_group_name
from grader.classroom.review_flags import format_load_failures, format_notes
from grader.classroom.roster import Roster
from grader.classroom.store.records import StudentRecord
from grader.classroom.student_lookup import StudentLookup
from grader.classroom.submitter import Submitter, assign_unique_names, group_namesakes
from grader.classroom.upload_history import format_history_notes, list_unused_uploads

NAMESAKE_NOTE = "Another row has this name. If both are one student, drop one with --remove."
UNLISTED_GROUP_NOTE = "This seems to be a group, whose other members are not known."


class ClassList:
    def __init__(
        self,
        owners: list[Submitter],
        removed_owners: list[Submitter],
        roster: Roster,
        max_score: int,
        late_policy: LatePolicy | None,
    ) -> None:
        """Each of `owners` has a record, or is about to get one."""
        self._roster, self._late_policy = roster, late_policy
        self.rows = _create_rows(owners, roster, max_score)
        self._removed_rows = _create_rows(removed_owners, roster, max_score)
        self._add_absent_students(max_score)
        submitters = [row.submitter for row in self.rows]
        assign_unique_names(submitters)
        self.rows.sort(key=lambda row: row.submitter.display_name.casefold())
        self.lookup = StudentLookup(submitters, roster)
        self._namesake_stems = {
            submitter.file_stem
            for namesakes in group_namesakes(submitters)
            if len(namesakes) > 1 and any(submitter.source for submitter in namesakes)
            for submitter in namesakes
        }
        self._rows_by_owner = defaultdict(list)
        for row in self.rows:
            self._rows_by_owner[row.owner and row.owner.file_stem].append(row)

    @property
    def listed_rows(self) -> list[GradeRow]:
        """A student without an upload is listed only with an override or an excusal."""
        return [row for row in self.rows if row.owner or row.status != "flagged"]

    def load_adjustments(self, path: Path) -> None:
        removed_lookup = StudentLookup((row.submitter for row in self._removed_rows), self._roster)
        adjustments = read_adjustments(path, self.lookup, removed_lookup)
        for row in self.rows:
            row.adjustment = adjustments.get(row.submitter.file_stem, Adjustment())
            self._compute_score(row)

    def apply_record(self, record: StudentRecord) -> list[GradeRow]:
        """Fill in the rows that `record` is the grade of, and return them."""
        upload, rows = record.upload, self._rows_by_owner[record.submitter.file_stem]
        if record.is_removed:
            self.rows = [row for row in self.rows if not any(row is each for each in rows)]
            return []
        review_reason, result = upload.review_reason, upload.grading and upload.grading.result
        notes = [*format_load_failures(result), *upload.notes] if result else []
        for row in rows:
            row.lateness = upload.lateness
            row.has_unused_upload = bool(list_unused_uploads(record))
            row.has_older_upload = bool(record.history) and record.history[-1][0] == "older"
            if result and not review_reason:
                row.max_score = result.max_score
                row.exercise_scores = {
                    exercise: sum(task.score for task in tasks)
                    for exercise, tasks in result.tasks_by_exercise.items()
                }
            row_notes = [*notes, *format_history_notes(record)]
            row_notes += [NAMESAKE_NOTE] * (row.submitter.file_stem in self._namesake_stems)
            row_notes += [UNLISTED_GROUP_NOTE] * row.is_unlisted_group
            row.notes = f"{review_reason} {format_notes(row_notes)}".strip()
            self._compute_score(row)
            row.has_report = bool(result) and (not review_reason or row.score is not None)
        return rows

    def _compute_score(self, row: GradeRow) -> None:
        row.final_score = compute_final_score(
            row.raw_score, row.max_score, row.lateness, row.adjustment, self._late_policy
        )

    def _add_absent_students(self, max_score: int) -> None:
        listed_students = {
            *self._roster.match_students(row.submitter) for row in self.rows + self._removed_rows
        }
        self.rows += [
            GradeRow(_create_submitter(student), None, max_score, notes="Nothing was handed in.")
            for student in self._roster.students
            if student not in listed_students
        ]


def _create_rows(owners: Iterable[Submitter], roster: Roster, max_score: int) -> list[GradeRow]:
    members_by_owner = [(owner, roster.find_group_members(owner)) for owner in owners]
    individual_students = {
        *roster.match_students(owner) for owner, members in members_by_owner if not members
    }
    # Only a group assignment has Moodle's default group, which has no id, or a "Team 1".
    has_moodle_groups = any(
        not owner.id or is_group_name(owner.name)
        for owner, _ in members_by_owner
        if owner.download_format == "moodle"
    )
    upload_counts = Counter(*members for _, members in members_by_owner)
    rows = []
    for owner, members in members_by_owner:
        if any(upload_counts[member] > 1 for member in members):  # two sections have this group
            rows.append(GradeRow(owner, owner, max_score, is_unlisted_group=True))
        # A member's own upload takes precedence over the group's.
        elif members := [member for member in members if member not in individual_students]:
            rows += [
                GradeRow(replace(_create_submitter(member), group=member.group), owner, max_score)
                for member in members
            ]
        else:
            is_group = roster.is_unlisted_group(owner) or (
                has_moodle_groups
                and owner.download_format == "moodle"
                and not roster.match_students(owner)
            )
            rows.append(GradeRow(owner, owner, max_score, is_unlisted_group=is_group))
    return rows


def _create_submitter(student: GradebookStudent) -> Submitter:
    return Submitter(student.download_format, student.full_name, student.id)
