"""Decide which of a submitter's uploads counts. None that had a score is ever discarded."""

from dataclasses import replace

from grader.classroom.store.records import Disposition, StoredUpload, StudentRecord


def receive_upload(
    record: StudentRecord, incoming: StoredUpload
) -> tuple[StudentRecord, StoredUpload | None]:
    """Return the record, and a candidate for `settle_upload` if `incoming` may count."""
    current = record.upload
    if _is_same_work(current, incoming):
        if incoming.revision >= current.revision and _has_same_files(current, incoming):
            lateness = current.lateness if incoming.lateness.is_late is None else incoming.lateness
            current = replace(incoming, grading=current.grading, lateness=lateness)
        # If the download no longer has a flagged upload, its cause was fixed.
        history = tuple(
            (disposition, upload)
            for disposition, upload in record.history
            if not (disposition == "flagged" and _has_same_origin(upload, incoming))
        )
        return replace(record, upload=current, history=history), None
    known_uploads = [upload for _, upload in record.history if _has_same_files(upload, incoming)]
    if not (record.is_removed or current.review_reason or incoming.rejection):
        was_replaced = any(not upload.review_reason for upload in known_uploads)
        if incoming.revision < current.revision or (
            incoming.revision == current.revision and was_replaced
        ):
            return (record if known_uploads else _archive_upload(record, "older", incoming)), None
    return record, replace(incoming, grading=known_uploads[0].grading if known_uploads else None)


def settle_upload(record: StudentRecord, candidate: StoredUpload) -> StudentRecord:
    """Make the graded `candidate` count, unless it is flagged and the current upload is not."""
    current = record.upload
    if candidate.review_reason and not (current.review_reason or record.is_removed):
        return _archive_upload(record, "flagged", candidate)
    history = tuple(entry for entry in record.history if not _is_same_attempt(entry, candidate))
    record = StudentRecord(record.submitter, candidate, history)
    if not current.review_reason:
        return _archive_upload(record, "replaced", current)
    is_later = current.revision > candidate.revision and not _has_same_origin(current, candidate)
    return _archive_upload(record, "flagged", current) if is_later else record


def format_history_notes(record: StudentRecord) -> list[str]:
    notes, current = [], record.upload
    replaced_uploads = [upload for reason, upload in record.history if reason == "replaced"]
    for upload in replaced_uploads[-1:]:
        if upload.source_digests is not None:
            notes.append(f"Replaces an earlier upload, which earned {upload.score_text}.")
        elif upload.score_text != current.score_text:
            notes.append(f"Regraded: was {upload.score_text}.")
    if current.grading and current.grading.previous_score:
        notes.append(f"Regraded: was {current.grading.previous_score}.")
    if current.source_digests is None:
        notes.append("Kept from an earlier version, and not regraded: its files are not stored.")
    if current.failure and current.grading:
        notes.append(f"Not regraded, so the score is from an earlier run. {current.failure}")
    for disposition, upload in record.history:
        if disposition == "older":
            notes.append(f"An older upload, in {upload.origin}, is not used.")
    return notes + [
        f"A flagged upload, in {upload.origin}, is not used: {upload.review_reason}"
        for upload in list_unused_uploads(record)
    ]


def list_unused_uploads(record: StudentRecord) -> list[StoredUpload]:
    """Return the flagged uploads that may be later than the one that counts."""
    unused_uploads: list[StoredUpload] = []
    for disposition, upload in record.history:
        if disposition == "replaced":
            unused_uploads = [
                each for each in unused_uploads if each.revision > record.upload.revision
            ]
        elif disposition == "flagged" and not 0 < upload.revision < record.upload.revision:
            unused_uploads.append(upload)
    return unused_uploads


def _archive_upload(
    record: StudentRecord, disposition: Disposition, upload: StoredUpload
) -> StudentRecord:
    history = (entry for entry in record.history if not _is_same_attempt(entry, upload))
    return replace(record, history=(*history, (disposition, upload)))


def _is_same_attempt(entry: tuple[Disposition, StoredUpload], upload: StoredUpload) -> bool:
    """Whether a history entry is `upload`, from a run in which it did not count."""
    return entry[0] != "replaced" and _has_same_files(entry[1], upload)


def _has_same_origin(first: StoredUpload, second: StoredUpload) -> bool:
    """An instructor fixes a flag in the directory that the download is extracted into."""
    return first.origin.removesuffix(".zip") == second.origin.removesuffix(".zip")


def _has_same_files(first: StoredUpload, second: StoredUpload) -> bool:
    return (first.source_digests, first.rejection) == (second.source_digests, second.rejection)


def _is_same_work(current: StoredUpload, incoming: StoredUpload) -> bool:
    """A run without --earlier reads the same upload with fewer files."""
    own_digests = {
        module: digest
        for module, digest in (current.source_digests or {}).items()
        if module not in current.earlier_modules
    }
    incoming_own_digests = {
        module: digest
        for module, digest in (incoming.source_digests or {}).items()
        if module not in current.earlier_modules  # this run may have a stub in its position
    }
    lacks_only_earlier_files = (
        bool(current.earlier_modules)
        and not (incoming.earlier_modules or incoming.rejection)
        and (own_digests, current.revision) == (incoming_own_digests, incoming.revision)
    )
    return lacks_only_earlier_files or _has_same_files(current, incoming)
