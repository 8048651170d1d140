"""Read an output directory of release 1, which has only results/, reports/ and grades.csv."""

import json
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal

from grader.classroom.lms import Lateness
from grader.classroom.lms.gradebook import find_titled_table
from grader.classroom.spreadsheet import Table, read_spreadsheet
from grader.classroom.store.directory import (
    GRADEBOOK_FILE,
    GRADES_FILE,
    RESULTS_DIRECTORY,
    ResultStore,
)
from grader.classroom.store.records import (
    ClassState,
    GradebookEntry,
    Grading,
    StoredUpload,
    StudentRecord,
)
from grader.classroom.store.result_file import deserialize_stored_result
from grader.classroom.submitter import Submitter, derive_file_stem
from grader.errors import GraderError
from grader.submission.archive import decode_file_name

type GradesRow = dict[str, str]  # by column title


def read_release_1(store: ResultStore) -> tuple[ClassState, list[StudentRecord]] | None:
    """Return None if there is no result. Nothing is written."""
    rows = _read_grades_rows(store)
    records = []
    for path in sorted((store.directory / RESULTS_DIRECTORY).glob("*.json")):
        with suppress(ValueError):  # release 1 also ignored a damaged result
            stored_result = deserialize_stored_result(content := path.read_bytes())
            file_stem, name = decode_file_name(path.stem), stored_result.student_name
            # A run replaced grades.csv, so it lacks the students of the runs before it.
            row = rows.pop(file_stem, None) or _infer_row(name, file_stem)
            grading = Grading(
                stored_result.result,
                course_version=stored_result.course_version,
                stored_result=json.loads(content),
            )
            row |= {"student": name, "rejection": stored_result.review_reason}
            records.append(_create_record(file_stem, row, grading))
    results = [record.upload.grading.result for record in records if record.upload.grading]
    if not results:
        return None
    for file_stem, row in rows.items():
        rejection = row.get("notes") or "The result is missing."
        records.append(_create_record(file_stem, row | {"rejection": rejection}, None))
    [(seed_fingerprint, _)] = Counter(result.seed_fingerprint for result in results).most_common(1)
    state = ClassState(tuple(results[0].tasks_by_exercise), seed_fingerprint, _detect_lang(store))
    for record in records:
        if record.upload.grading and not record.upload.rejection:
            file_stem, result = record.submitter.file_stem, record.upload.grading.result
            state.published_scores[file_stem] = record.upload.score_text
            if (store.directory / GRADEBOOK_FILE).exists():
                entry = GradebookEntry(Decimal(result.score), result.max_score)
                state.gradebook_entries[file_stem] = [entry]
    return state, records


def _read_grades_rows(store: ResultStore) -> dict[str, GradesRow]:
    """Return the rows by file stem. The file may have been edited, so it is optional."""

    def parse_table(table: Table) -> list[GradesRow] | None:
        if not (sheet := find_titled_table(table, {"student", "id"}.issubset)):
            return None
        return [dict(zip(sheet.rows[0], row, strict=False)) for row in sheet.rows[1:]]

    try:
        rows = read_spreadsheet(store.directory / GRADES_FILE, [parse_table], "")
    except GraderError, FileNotFoundError:
        return {}
    return {_derive_row_stem(row): row for row in rows if row.get("student") and "id" in row}


def _derive_row_stem(row: GradesRow) -> str:
    if match := re.fullmatch(r"reports/([\w.-]+)\.html", row.get("report", "")):
        return match[1]
    name, student_id = row["student"].removesuffix(f" ({row['id']})"), row["id"]
    is_directory = student_id == name or student_id.rpartition(".")[0] == name
    return derive_file_stem(row["student"] if is_directory else f"{name}_{student_id}")


def _infer_row(display_name: str, file_stem: str) -> GradesRow:
    match = re.search(r"_(\d+)(?:-[0-9a-f]{8})?$", file_stem)
    has_lms_id = file_stem != derive_file_stem(display_name)
    return {"id": match[1] if match and has_lms_id else display_name}


def _create_record(file_stem: str, row: GradesRow, grading: Grading | None) -> StudentRecord:
    name = row["student"].removesuffix(f" ({row['id']})")
    is_directory = file_stem == derive_file_stem(row["student"])
    submitter = Submitter(
        "directory" if is_directory else "unknown", name, row["id"], file_stem=file_stem
    )
    notes = row.get("notes", "").removeprefix(row["rejection"]).strip()
    upload = StoredUpload(
        notes=(notes,) if notes else (),
        lateness=Lateness(True if row.get("late") == "late" else None),
        rejection=row["rejection"],
        grading=grading,
    )
    return StudentRecord(submitter, upload)


def _detect_lang(store: ResultStore) -> str:
    report_path = next(store.get_report_path("").parent.glob("*.html"), None)
    match = report_path and re.search(rb'<html lang="(fa|ar)"', report_path.read_bytes())
    return match[1].decode() if match else "en"
