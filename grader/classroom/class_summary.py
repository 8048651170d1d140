"""What a class run writes and prints once every student is graded."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from grader.classroom.adjustments.table import render_adjustments_template
from grader.classroom.adjustments.values import parse_late_policy
from grader.classroom.class_options import ClassOptions
from grader.classroom.class_page import render_class_page
from grader.classroom.feedback import FeedbackWriter
from grader.classroom.gradebook_export import GradebookFiller, GradebookMismatchError
from grader.classroom.grades import ClassGrades, GradeRow, render_grades_csv
from grader.classroom.lms.gradebook import Gradebook
from grader.classroom.store import directory
from grader.classroom.store.directory import Content, ResultStore
from grader.classroom.store.records import ClassState
from grader.submission import Sources

MAX_LISTED_FLAG_COUNT = 20


@dataclass
class ClassSummary:
    grades: ClassGrades
    course_version: str
    notices: list[str]
    written_paths: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # non-fatal: the grades were still written

    def list_names(self, title: str, names: Iterable[str]) -> None:
        if name_list := list(names):
            self.notices.append(f"{title} ({len(name_list)}): {'; '.join(name_list)}")

    def list_rows(self, title: str, rows: Iterable[GradeRow]) -> None:
        self.list_names(title, (row.submitter.display_name for row in rows))


def write_summaries(
    summary: ClassSummary,
    store: ResultStore,
    state: ClassState,
    gradebook: Gradebook | None,
    options: ClassOptions,
) -> None:
    """Also update `state` with what was written."""
    grades = summary.grades

    def write_file(file_name: str, content: Content) -> None:
        summary.written_paths.append(store.write_summary(file_name, content))

    _list_changes(summary, state)
    write_file(directory.GRADES_FILE, render_grades_csv(grades))
    if not (adjustments_path := store.directory / directory.ADJUSTMENTS_FILE).exists():
        template = render_adjustments_template(row.submitter for row in grades.rows)
        store.write_file(adjustments_path, template)
        summary.written_paths.append(adjustments_path)
    if content := gradebook and _fill_gradebook(summary, state, gradebook, options):
        store.save_state(replace(state, is_complete=False))  # before anyone can import the cells
        write_file(directory.GRADEBOOK_FILE, content)
    elif (store.directory / directory.GRADEBOOK_FILE).exists():
        stale_notice = f"{directory.GRADEBOOK_FILE} is from an earlier run, and may be stale."
        summary.notices.append(stale_notice)
    feedback_writer = FeedbackWriter(store, grades.rows, state.lang)
    write_file(directory.FEEDBACK_FILE, feedback_writer.write_zip)
    summary.list_rows(
        f"Not in {directory.FEEDBACK_FILE}, since the LMS could not identify them",
        feedback_writer.omitted_rows,
    )
    page = render_class_page(grades, summary.course_version, summary.notices)
    write_file(directory.CLASS_PAGE_FILE, page)
    summary.notices += store.backup_notices
    state.published_scores = {row.submitter.file_stem: row.score_text for row in grades.rows}


def list_source_loaders(
    store: ResultStore, rows: list[GradeRow]
) -> list[tuple[GradeRow, Callable[[], Sources]]]:
    """Return each row that has an upload, with a loader of its files. A group has one row."""

    def load_sources(file_stem: str) -> Sources:
        record = store.load_record(file_stem)
        return store.load_sources(record.upload) if record else {}

    # In Gradescope, each member owns a record, and the group is the submission's unique name.
    rows_by_upload = {
        row.owner.group or row.owner.file_stem: (row, row.owner.file_stem)
        for row in reversed(rows)
        if row.owner
    }
    return [(row, partial(load_sources, stem)) for row, stem in reversed(rows_by_upload.values())]


def format_summary(summary: ClassSummary) -> str:
    grades = summary.grades
    scores, flagged_rows = grades.scores, grades.flagged_rows
    lines = [
        f"Students: {len(grades.rows)}. Scored: {len(scores)}. Flagged: {len(flagged_rows)}. "
        f"Unchanged since the last run: {grades.reused_count}."
    ]
    if scores:
        lines.append(f"Mean score: {statistics.fmean(scores):.1f} of {grades.max_score}.")
    for row in flagged_rows[:MAX_LISTED_FLAG_COUNT]:
        lines.append(f"Flagged, {row.submitter.display_name}: {row.notes}")
    if len(flagged_rows) > MAX_LISTED_FLAG_COUNT:
        lines.append(f"{len(flagged_rows) - MAX_LISTED_FLAG_COUNT} more are flagged.")
    written_paths = ", ".join(map(str, summary.written_paths))
    return "\n".join([*lines, *summary.notices, f"Wrote {written_paths}"])


def _list_changes(summary: ClassSummary, state: ClassState) -> None:
    rows, old_scores = summary.grades.rows, state.published_scores
    summary.list_names(
        "Changed since the last run",
        (
            f"{row.submitter.display_name} ({row.score_text}, was {old_score})"
            for row in rows
            if (old_score := old_scores.get(row.submitter.file_stem, row.score_text))
            != row.score_text
        ),
    )
    summary.list_rows(
        "A later upload is flagged, so the earlier score stands",
        (row for row in rows if row.has_unused_upload),
    )
    summary.list_rows("An older upload is not used", (row for row in rows if row.has_older_upload))
    summary.list_rows(
        "Groups whose members are not known", (row for row in rows if row.is_unlisted_group)
    )
    summary.list_rows(
        "Counted as one day late, or as within their extension, since the LMS gives no duration. "
        "Correct it under days_late in adjustments.csv",
        (row for row in rows if row.final_score.is_duration_assumed),
    )
    if parse_late_policy(state.late_penalty):
        summary.notices.append(f"Late penalty: {state.late_penalty}.")
        unknown_count = sum(
            row.lateness.is_late is None and row.adjustment.late_seconds is None
            for row in rows
            if row.owner
        )
        if unknown_count:
            summary.notices.append(
                f"Counted as on time, since the LMS gives no lateness: {unknown_count}. Pass "
                "Moodle's worksheet as --gradebook, or fill in days_late in adjustments.csv."
            )
    if not state.roster and any(row.submitter.download_format == "moodle" for row in rows):
        summary.notices.append(
            "If students submit in groups, pass Moodle's worksheet as --gradebook before you "
            f"upload {directory.FEEDBACK_FILE}: only it tells a group from a student."
        )


def _fill_gradebook(
    summary: ClassSummary, state: ClassState, gradebook: Gradebook, options: ClassOptions
) -> bytes | None:
    filler = GradebookFiller(
        gradebook, state.gradebook_entries, state.lang, options.allow_overwrite
    )
    try:
        content, notices = filler.fill_rows(summary.grades.rows, summary.grades.max_score)
    except GradebookMismatchError as error:
        summary.errors.append(
            f"No student in {options.gradebook_path} matches, so no gradebook is written. {error}"
        )
        return None
    summary.notices += notices
    return content
