"""The format of results/NAME.json: a JSON result, with the student and a "class" entry.

Every key is a string literal, so renaming a field cannot change the format.
"""

import json
from dataclasses import dataclass

from grader.report.json import deserialize_result, serialize_result
from grader.result import Result

CLASS_ENTRY_FORMAT = 1


@dataclass(frozen=True)
class StoredResult:
    student_name: str
    result: Result
    review_reason: str
    score_key: str
    report_key: str
    html_digest: str | None  # None for a flagged student, who has no report
    course_version: str = ""  # release 1 recorded none


def serialize_stored_result(stored_result: StoredResult, lang: str) -> bytes:
    json_object = {
        "student": stored_result.student_name,
        **serialize_result(stored_result.result, lang),
        "course_version": stored_result.course_version,
        "class": {
            "format": CLASS_ENTRY_FORMAT,
            "inputs": stored_result.score_key,
            "wording": stored_result.report_key,
            "report": stored_result.html_digest,
        },
    }
    if stored_result.review_reason:  # the total must not be mistaken for a grade
        json_object = {"flagged": stored_result.review_reason, **json_object, "score": None}
    return json.dumps(json_object, ensure_ascii=False).encode() + b"\n"


def deserialize_stored_result(content: bytes) -> StoredResult:
    """Raise ValueError if `content` is damaged, or has another format."""
    try:
        json_object = json.loads(content)
        class_entry = json_object["class"]
        if class_entry["format"] != CLASS_ENTRY_FORMAT:
            raise ValueError(f"the class entry has format {class_entry['format']}")
        return StoredResult(
            student_name=json_object["student"],
            result=deserialize_result(json_object),
            review_reason=json_object.get("flagged", ""),
            score_key=class_entry["inputs"],
            report_key=class_entry["wording"],
            html_digest=class_entry["report"],
            course_version=json_object.get("course_version", ""),
        )
    except (KeyError, TypeError) as error:
        raise ValueError(f"the stored result is malformed: {error!r}") from None
