"""Fill in a copy of a Canvas gradebook or a Moodle grading worksheet."""

import html
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from grader.classroom.grades import GradeRow
from grader.classroom.lms.gradebook import Gradebook, GradebookStudent
from grader.classroom.names import sanitize_text
from grader.classroom.roster import Roster
from grader.classroom.spreadsheet import (
    escape_formula,
    format_number,
    parse_number,
    render_csv,
)
from grader.classroom.store.records import GradebookEntry
from grader.classroom.submitter import Submitter

GRADEBOOK_DESCRIPTIONS = {"canvas": "a Canvas gradebook", "moodle": "a Moodle worksheet"}
KEPT_REASON = (
    "Kept, since this command did not write them. Record each in adjustments.csv as an override, "
    "or pass --overwrite-grades"
)


class GradebookMismatchError(Exception):
    """No student of the download is in the gradebook. The message gives the likely cause."""


@dataclass
class GradebookFiller:
    """Changes a student's cells only where a row and a submitter match one to one."""

    gradebook: Gradebook
    written_entries: dict[str, list[GradebookEntry]]  # by file stem; this run's are appended
    default_lang: str = "en"
    allow_overwrite: bool = False

    def __post_init__(self) -> None:
        self._table = [list(cells) for cells in self.gradebook.table]
        self._names_by_reason: dict[str, list[str]] = defaultdict(list)
        self._filled_count = 0

    def fill_rows(self, rows: list[GradeRow], max_score: int) -> tuple[bytes, list[str]]:
        """Return the file's content, and notices."""
        gradebook, roster = self.gradebook, Roster(self.gradebook.students)
        matches = [(row, roster.match_students(row.submitter)) for row in rows]
        match_counts = Counter(*students for _, students in matches)
        if not match_counts:
            raise GradebookMismatchError(_explain_mismatch(gradebook, [r.submitter for r in rows]))
        for row, students in matches:
            name = row.submitter.display_name
            if not students:
                self._names_by_reason["Unmatched, since no gradebook row matches"].append(name)
            elif len(students) > 1 or match_counts[students[0]] > 1:
                reason = "Unmatched, since several rows or submissions match"
                self._names_by_reason[reason].append(name)
            elif reason := self._fill_student(row, students[0]):
                self._names_by_reason[reason].append(name)
        for student in gradebook.students:
            if student not in match_counts:
                name = sanitize_text(student.name or student.id)
                self._names_by_reason["Unmatched, with no submission"].append(name)
        column_title = sanitize_text(self._table[0][gradebook.grade_column].strip())
        is_scaled = gradebook.max_points not in (None, max_score)
        scaling_note = f" scaled to {format_number(gradebook.max_points)}" if is_scaled else ""
        notices = [
            f"Gradebook: {self._filled_count} of {len(gradebook.students)} filled in under "
            f"“{column_title}”, out of {max_score}{scaling_note}."
        ]
        for reason, names in self._names_by_reason.items():
            notices.append(f"{reason} ({len(names)}): {'; '.join(names)}")
        return render_csv(self._table, gradebook.encoding), notices

    def _fill_student(self, row: GradeRow, student: GradebookStudent) -> str:
        """Return why the student is listed, or ""."""
        cells, column = self._table[student.row_index], self.gradebook.grade_column
        if row.status == "flagged":
            return "Flagged, so left unchanged"
        if row.status == "excused" and self.gradebook.download_format == "moodle":
            return "Excused, which a worksheet cannot record: exclude the grade in Moodle"
        remarks = row.final_score.format_reasons(row.adjustment.lang or self.default_lang)
        comment = " ".join(" ".join([*remarks, *row.adjustment.comments]).split())
        entry = GradebookEntry(row.score, row.max_score, sanitize_text(comment))
        old_cell, new_cell = cells[column].strip(), self._format_grade(entry)
        entries = self.written_entries.get(row.submitter.file_stem, [])
        old_comments = [_format_comment(each) for each in entries]
        own_indices = [
            index
            for index, each in enumerate(entries)
            if _is_same_grade(old_cell, self._format_grade(each))
        ]
        is_empty = old_cell in ("", "-")
        is_changed = not (is_empty or _is_same_grade(old_cell, new_cell))
        if is_changed and not own_indices and old_cell.upper() == "EX":
            return "Excused, so left unchanged"
        if is_changed:
            is_kept = not (own_indices or self.allow_overwrite)
            name, old_text = row.submitter.display_name, sanitize_text(old_cell)
            if is_kept:
                self._names_by_reason[KEPT_REASON].append(f"{name} ({old_text}, not {new_cell})")
                return ""
            self._names_by_reason["An earlier grade is replaced"].append(f"{name} (was {old_text})")
        if is_empty or is_changed or own_indices:
            # The LMS has this entry, so a value from before it that returns was typed there.
            entries = entries[own_indices[0] :] if own_indices else entries
            self.written_entries[row.submitter.file_stem] = [*dict.fromkeys([*entries, entry])]
        cells[column] = new_cell
        comment_column = self.gradebook.comment_column
        if comment_column is not None and cells[comment_column].strip() in ("", *old_comments):
            cells[comment_column] = _format_comment(entry)
        self._filled_count += 1
        return "Locked in Moodle, whose importer skips them" if student.is_locked else ""

    def _format_grade(self, entry: GradebookEntry) -> str:
        if entry.score is None:
            return "EX"
        max_score = entry.max_score or 1
        grade = entry.score * (self.gradebook.max_points or max_score) / max_score
        return format_number(grade).replace(".", self.gradebook.decimal_separator)


def _is_same_grade(cell: str, grade: str) -> bool:
    number = parse_number(re.sub(r"(?<=[.,٫]\d\d)0+$", "", cell))  # an LMS may show 12.500
    return cell.upper() == grade if number is None else number == parse_number(grade)


def _format_comment(entry: GradebookEntry) -> str:
    """Moodle imports the cell as HTML."""
    return escape_formula(html.escape(entry.comment, quote=False))


def _explain_mismatch(gradebook: Gradebook, submitters: list[Submitter]) -> str:
    format_counts = Counter(submitter.download_format for submitter in submitters)
    download_format = max(format_counts, key=format_counts.__getitem__, default="directory")
    if download_format not in GRADEBOOK_DESCRIPTIONS:
        key_name = "directory name" if download_format == "directory" else "student id or email"
        return f"No submission's {key_name} is in the gradebook. Is it for this class?"
    if download_format != gradebook.download_format:
        return (
            f"It is {GRADEBOOK_DESCRIPTIONS[gradebook.download_format]}, but the submissions are "
            f"from {download_format.title()}. Pass {GRADEBOOK_DESCRIPTIONS[download_format]}."
        )
    if download_format == "moodle":
        return "Moodle's ids change with each assignment. Is it this assignment's worksheet?"
    return "The gradebook may be for another course, or the submissions may be anonymous."
