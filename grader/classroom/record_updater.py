"""Bring one submitter's record up to date: merge new uploads, and grade what has no result."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace

from grader.classroom.grading_queue import Workflow
from grader.classroom.job import Job, JobFailure, JobOutcome, JobSettings
from grader.classroom.roster import Roster
from grader.classroom.store.directory import ResultStore
from grader.classroom.store.records import Grading, StoredUpload, StudentRecord
from grader.classroom.submitter import Submitter
from grader.classroom.upload_history import list_unused_uploads, receive_upload, settle_upload
from grader.classroom.upload_reader import UploadReader
from grader.result import Result

type Step[T] = Generator[tuple[str, Job], JobOutcome, T]


@dataclass
class RecordUpdater:
    settings: JobSettings
    course_version: str
    store: ResultStore
    reader: UploadReader | None  # None in a run without a download
    worksheet: Roster
    on_update: Callable[[StudentRecord], None]  # called when the record is stored
    reused_count: int = 0
    failure_count: int = 0
    _stems_by_score_key: dict[str, str] = field(default_factory=dict)

    def update_record(
        self, owner: Submitter, submitters: list[Submitter], is_removed: bool | None
    ) -> Workflow:
        """`submitters` are those of the download that are `owner`. `is_removed` None keeps it."""
        old_record = self.store.load_record(owner.file_stem)
        record = old_record and replace(old_record, submitter=owner)
        for submitter in submitters:
            assert self.reader
            incoming = self.reader.read_upload(submitter, record.upload if record else None)
            if record:
                record, candidate = receive_upload(record, incoming)
                if candidate:
                    record = settle_upload(record, (yield from self._grade_upload(candidate)))
            else:
                record = StudentRecord(owner, (yield from self._grade_upload(incoming)))
        assert record
        if is_removed is not None:
            record = replace(record, is_removed=is_removed)
        upload = record.upload
        has_just_failed = upload.failure and not (old_record and upload is old_record.upload)
        if not (record.is_removed or has_just_failed):
            upload = yield from self._grade_upload(upload)
        if not (submitters or list_unused_uploads(record)):
            upload = self._update_lateness(owner, upload)
        record = replace(record, upload=upload)
        if record != old_record:
            self.store.save_record(record)
        if upload.grading:
            self._stems_by_score_key[upload.grading.score_key] = owner.file_stem
            is_reused = old_record and upload.grading is old_record.upload.grading
            self.reused_count += bool(is_reused and not (record.is_removed or upload.failure))
        self.on_update(record)

    def _grade_upload(self, upload: StoredUpload) -> Step[StoredUpload]:
        if upload.rejection or upload.source_digests is None:
            return upload
        score_key = self.settings.compute_score_key(upload.source_digests)
        if upload.grading and upload.grading.score_key == score_key:
            return replace(upload, failure="")
        if not (result := self._find_result(score_key)):
            outcome = yield score_key, Job(self.store.load_sources(upload), self.settings)
            if isinstance(outcome, JobFailure):
                self.failure_count += 1
                failure = f"The grader failed. A rerun retries this job. {outcome.reason}"
                return replace(upload, failure=failure)
            result = outcome.result
        grading = Grading(result, score_key, self.course_version)
        regraded_upload = replace(upload, failure="", grading=grading)
        if not upload.grading:
            return regraded_upload
        is_changed = upload.score_text != regraded_upload.score_text
        previous_score = upload.score_text if is_changed else upload.grading.previous_score
        return replace(regraded_upload, grading=replace(grading, previous_score=previous_score))

    def _find_result(self, score_key: str) -> Result | None:
        """Identical files, such as a group's, get one result."""
        file_stem = self._stems_by_score_key.get(score_key)
        record = self.store.load_record(file_stem) if file_stem else None
        return record.upload.grading.result if record and record.upload.grading else None

    def _update_lateness(self, owner: Submitter, upload: StoredUpload) -> StoredUpload:
        """Beside a download that lacks `owner`, the worksheet may describe an unseen upload."""
        lateness = self.worksheet.get_lateness(owner)
        is_applicable = not self.reader or upload.lateness.is_late is None
        has_news = is_applicable and lateness.is_late is not None
        return replace(upload, lateness=lateness) if has_news else upload
