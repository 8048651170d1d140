"""feedback.zip: each student's report, under the name that their LMS's importer expects."""

import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import decode_source
from typing import IO

from grader.classroom.adjustments import Adjustment
from grader.classroom.adjustments.final_score import FinalScore
from grader.classroom.grades import GradeRow
from grader.classroom.lms import canvas, moodle
from grader.classroom.store.directory import ResultStore
from grader.classroom.store.records import StoredUpload
from grader.classroom.student_files import format_remarks, format_score
from grader.i18n import escape_nonprintable, format_message
from grader.report.diagnoses import format_task_details
from grader.report.json import JsonObject
from grader.report.messages import STATUS_SYMBOLS, format_notices
from grader.result import Result
from grader.submission.module_names import is_notebook_name
lazy from grader.report import html

type ZipMember = tuple[str, bytes]


class FeedbackWriter:
    def __init__(self, store: ResultStore, rows: list[GradeRow], default_lang: str) -> None:
        self.omitted_rows: list[GradeRow] = []  # those whom the LMS could not identify
        self._store, self._default_lang = store, default_lang
        self._rows_by_owner = defaultdict(list)
        for row in rows:
            if row.owner and row.has_report:
                self._rows_by_owner[row.owner.file_stem].append(row)

    def write_zip(self, stream: IO[bytes]) -> None:
        _write_members(stream, self._iterate_members())

    def _iterate_members(self) -> Iterator[ZipMember]:
        download_formats = {
            rows[0].submitter.download_format for rows in self._rows_by_owner.values()
        }
        for file_stem, rows in self._rows_by_owner.items():
            assert rows[0].owner
            if rows[0].owner.download_format == "canvas":
                yield from self._create_canvas_members(file_stem, rows)
                continue
            for row in rows:
                submitter, name = row.submitter, f"{row.submitter.file_stem}.html"
                if submitter.download_format == "moodle":
                    name = moodle.format_feedback_name(submitter.name, submitter.id)
                is_unidentified = submitter.download_format == "unknown" and bool(
                    download_formats & {"canvas", "moodle"}
                )
                # Moodle would give a group's report to the participant who has the same id.
                is_moodle_group = row.is_unlisted_group and submitter.download_format == "moodle"
                if is_moodle_group or is_unidentified:
                    self.omitted_rows.append(row)
                else:
                    yield name, self._store.get_report_path(submitter.file_stem).read_bytes()

    def _create_canvas_members(self, file_stem: str, rows: list[GradeRow]) -> Iterator[ZipMember]:
        """Canvas shows the file under the name of the student's own, so it must have that type."""
        record = self._store.load_record(file_stem)
        assert record and record.upload.grading
        upload, owner, result = record.upload, record.submitter, record.upload.grading.result
        if not upload.attachment:
            self.omitted_rows += rows
            return
        row = _select_shared_row(rows)
        lang, (attachment_id, file_name) = (
            row.adjustment.lang or self._default_lang,
            upload.attachment,
        )
        wording = format_score(row), format_remarks(row, upload, lang)
        if file_name.lower().endswith(".zip"):
            stream = io.BytesIO()
            report = html.render_report(result, lang, "", *wording)
            _write_members(stream, [("report.html", report.encode())])
            content = stream.getvalue()
        else:
            text = _annotate_source(self._read_code(upload), _format_lines(result, lang, *wording))
            content = (_create_notebook(text) if is_notebook_name(file_name) else text).encode()
        yield canvas.format_feedback_name(owner.name, owner.id, attachment_id, file_name), content

    def _read_code(self, upload: StoredUpload) -> str:
        assert upload.attachment
        sources = self._store.load_sources(upload)
        module = next(name for name, path in upload.paths.items() if path == upload.attachment[1])
        try:
            return decode_source(sources[module])
        except SyntaxError, ValueError:
            return sources[module].decode(errors="replace")


def _select_shared_row(rows: list[GradeRow]) -> GradeRow:
    """Canvas shows a file to the whole group, so it omits what concerns only some members."""
    row = rows[0]
    if all(each.adjustment == row.adjustment for each in rows):
        return row
    final_score = FinalScore(None, (("own_grade", {}),))
    return replace(row, adjustment=Adjustment(), final_score=final_score)


def _format_lines(result: Result, lang: str, score_text: str, remarks: list[str]) -> list[str]:
    paragraphs = [f"{format_message(lang, 'report.title')}\n{score_text}", *remarks]
    paragraphs += format_notices(result, lang)
    task_lines = []
    for task in result.tasks:
        task_lines.append(f"{STATUS_SYMBOLS[task.status]} {task.id}  {task.score}/{task.max_score}")
        task_lines += [f"    {line}" for line in format_task_details(task, lang).splitlines()]
    paragraphs += ["\n".join(task_lines), format_message(lang, "grade.code_follows")]
    return "\n\n".join(paragraphs).split("\n")


def _annotate_source(code: str, report_lines: list[str]) -> str:
    comments = (f"# {escape_nonprintable(line)}".rstrip() for line in report_lines)
    return "\n".join([*comments, "", re.sub("[\0\ud800-\udfff]", "\ufffd", code)])


def _create_notebook(code: str) -> str:
    cell: JsonObject = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    notebook = {"cells": [cell | {"source": code}], "metadata": {}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4})


def _write_members(stream: IO[bytes], members: Iterable[ZipMember]) -> None:
    """Every member has the same date, so the same reports give the same bytes."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members:
            member = zipfile.ZipInfo(escape_nonprintable(name))
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
