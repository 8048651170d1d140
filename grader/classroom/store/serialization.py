"""The formats of class.json and students/NAME.json.

Every key is a string literal, so renaming a field cannot change a file. Adding a key keeps the
format number, so a reader must give a default to any key that it adds.
"""

import json
from decimal import Decimal

from grader.classroom.lms import Lateness
from grader.classroom.lms.gradebook import GradebookStudent
from grader.classroom.store.records import (
    ClassState,
    GradebookEntry,
    Grading,
    StoredUpload,
    StudentRecord,
)
from grader.classroom.submitter import Submitter
from grader.report.json import JsonObject, deserialize_result, serialize_result

STORE_FORMAT = 1


def encode_document(json_object: JsonObject) -> bytes:
    # ASCII escapes also preserve a file name that is not UTF-8.
    return json.dumps({"format": STORE_FORMAT} | json_object).encode() + b"\n"


def decode_document(content: bytes) -> JsonObject:
    json_object: JsonObject = json.loads(content)
    if json_object["format"] != STORE_FORMAT:
        raise ValueError(f"it has format {json_object['format']}, from a newer Attention Lab")
    return json_object


def serialize_state(state: ClassState) -> JsonObject:
    return {
        "exercises": state.exercises,
        "seed_fingerprint": state.seed_fingerprint,
        "lang": state.lang,
        "late_penalty": state.late_penalty,
        "complete": state.is_complete,
        "roster": [
            {
                "lms": student.download_format,
                "id": student.id,
                "name": student.name,
                "accounts": student.accounts,
                "group": student.group,
                "anonymous_name": student.anonymous_name,
            }
            for student in state.roster
        ],
        "published_scores": state.published_scores,
        "gradebook_entries": {
            file_stem: [
                {
                    "score": None if entry.score is None else str(entry.score),
                    "max_score": entry.max_score,
                    "comment": entry.comment,
                }
                for entry in entries
            ]
            for file_stem, entries in state.gradebook_entries.items()
        },
    }


def deserialize_state(json_object: JsonObject) -> ClassState:
    return ClassState(
        exercises=tuple(json_object["exercises"]),
        seed_fingerprint=json_object["seed_fingerprint"],
        lang=json_object["lang"],
        late_penalty=json_object["late_penalty"],
        is_complete=json_object["complete"],
        roster=[
            GradebookStudent(
                download_format=student["lms"],
                id=student["id"],
                name=student["name"],
                accounts=tuple(student["accounts"]),
                group=student["group"],
                anonymous_name=student["anonymous_name"],
            )
            for student in json_object["roster"]
        ],
        published_scores=json_object["published_scores"],
        gradebook_entries={
            file_stem: [
                GradebookEntry(
                    score=None if entry["score"] is None else Decimal(entry["score"]),
                    max_score=entry["max_score"],
                    comment=entry["comment"],
                )
                for entry in entries
            ]
            for file_stem, entries in json_object["gradebook_entries"].items()
        },
    )


def serialize_record(record: StudentRecord) -> JsonObject:
    submitter = record.submitter
    return {
        "student": {
            "lms": submitter.download_format,
            "name": submitter.name,
            "id": submitter.id,
            "email": submitter.email,
            "group": submitter.group,
            "source": submitter.source,
            "file_stem": submitter.file_stem,
        },
        "removed": record.is_removed,
        "upload": _serialize_upload(record.upload),
        "history": [
            {"disposition": disposition} | _serialize_upload(upload)
            for disposition, upload in record.history
        ],
    }


def deserialize_record(json_object: JsonObject) -> StudentRecord:
    student = json_object["student"]
    return StudentRecord(
        submitter=Submitter(
            download_format=student["lms"],
            name=student["name"],
            id=student["id"],
            email=student["email"],
            group=student["group"],
            source=student["source"],
            file_stem=student["file_stem"],
        ),
        is_removed=json_object["removed"],
        upload=_deserialize_upload(json_object["upload"]),
        history=tuple(
            (upload["disposition"], _deserialize_upload(upload))
            for upload in json_object["history"]
        ),
    )


def _serialize_upload(upload: StoredUpload) -> JsonObject:
    attachment, grading = upload.attachment, upload.grading
    return {
        "origin": upload.origin,
        "revision": upload.revision,
        "sources": upload.source_digests,
        "selection_inputs": upload.selection_key,
        "paths": upload.paths,
        "conflicts": upload.conflicts,
        "earlier_modules": upload.earlier_modules,
        "notes": upload.notes,
        "missing_file_advice": upload.missing_file_advice,
        "attachment": {"id": attachment[0], "name": attachment[1]} if attachment else None,
        "late": upload.lateness.is_late,
        "late_seconds": upload.lateness.seconds,
        "rejection": upload.rejection,
        "failure": upload.failure,
        "grading": grading
        and {
            "result": grading.stored_result or serialize_result(grading.result, "en"),
            "inputs": grading.score_key,
            "course_version": grading.course_version,
            "previous_score": grading.previous_score,
        },
    }


def _deserialize_upload(json_object: JsonObject) -> StoredUpload:
    attachment, grading = json_object["attachment"], json_object["grading"]
    return StoredUpload(
        origin=json_object["origin"],
        revision=json_object["revision"],
        source_digests=json_object["sources"],
        selection_key=json_object.get("selection_inputs", ""),
        paths=json_object["paths"],
        conflicts=json_object["conflicts"],
        earlier_modules=tuple(json_object["earlier_modules"]),
        notes=tuple(json_object["notes"]),
        missing_file_advice=json_object["missing_file_advice"],
        attachment=attachment and (attachment["id"], attachment["name"]),
        lateness=Lateness(json_object["late"], json_object["late_seconds"]),
        rejection=json_object["rejection"],
        failure=json_object["failure"],
        grading=grading
        and Grading(
            result=deserialize_result(grading["result"]),
            score_key=grading["inputs"],
            course_version=grading["course_version"],
            previous_score=grading["previous_score"],
            stored_result=grading["result"],
        ),
    )
