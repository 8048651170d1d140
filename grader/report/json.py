"""The JSON result. Every key is spelled out here, so renaming a field cannot change the format."""

import json
from typing import Any

from grader.report.diagnoses import format_diagnosis
from grader.report.messages import format_task_message, format_warning
from grader.result import (
    Diagnosis,
    Failure,
    Location,
    Problem,
    Result,
    SkippedStatement,
    TaskResult,
)

RESULT_FORMAT = 1
type JsonObject = dict[str, Any]


def render_report(result: Result, lang: str) -> str:
    return json.dumps(serialize_result(result, lang), ensure_ascii=False, indent=2) + "\n"


def serialize_result(result: Result, lang: str) -> JsonObject:
    return {
        "format": RESULT_FORMAT,
        "score": result.score,
        "max_score": result.max_score,
        "seed_fingerprint": result.seed_fingerprint,
        "confined": result.confined,
        "tasks": [_serialize_task(task, lang) for task in result.tasks],
        "roots": [_serialize_task(task, lang) for task in result.roots],
        "provisional_points": result.provisional_points,
        "warnings": [_serialize_warning(warning, lang) for warning in result.warnings],
    }


def deserialize_result(json_object: JsonObject) -> Result:
    """Unknown keys are ignored, since adding a key does not change the format number."""
    if json_object["format"] != RESULT_FORMAT:
        raise ValueError(f"the result has format {json_object['format']}, not {RESULT_FORMAT}")
    return Result(
        tasks=[_deserialize_task(task) for task in json_object["tasks"]],
        seed_fingerprint=json_object["seed_fingerprint"],
        confined=json_object["confined"],
        roots=[_deserialize_task(task) for task in json_object["roots"]],
        warnings=[_deserialize_warning(warning) for warning in json_object.get("warnings", [])],
    )


def _serialize_task(task: TaskResult, lang: str) -> JsonObject:
    return {
        "exercise": task.exercise,
        "task": task.task,
        "status": task.status,
        "score": task.score,
        "max_score": task.max_score,
        "mistake": task.mistake,
        "blocked_by": task.blocked_by,
        "failure": _serialize_failure(task.failure) if task.failure else None,
        "message": format_task_message(task, lang),
        "substituted": list(task.substituted),
        "provisional_points": task.provisional_points,
        "notebook": task.notebook,
        "blocking_notebook": task.blocking_notebook,
        "diagnoses": [_serialize_diagnosis(diagnosis, lang) for diagnosis in task.diagnoses],
    }


def _deserialize_task(json_object: JsonObject) -> TaskResult:
    return TaskResult(
        exercise=json_object["exercise"],
        task=json_object["task"],
        status=json_object["status"],
        score=json_object["score"],
        max_score=json_object["max_score"],
        mistake=json_object["mistake"],
        blocked_by=json_object["blocked_by"],
        failure=_deserialize_failure(json_object["failure"]) if json_object["failure"] else None,
        substituted=tuple(json_object.get("substituted", [])),
        provisional_points=json_object.get("provisional_points", 0),
        notebook=json_object.get("notebook"),
        blocking_notebook=json_object.get("blocking_notebook"),
        diagnoses=tuple(map(_deserialize_diagnosis, json_object.get("diagnoses", []))),
    )


def _serialize_diagnosis(diagnosis: Diagnosis, lang: str) -> JsonObject:
    location = diagnosis.location
    return {
        "id": diagnosis.id,
        "message": format_diagnosis(diagnosis, lang),
        "file": location and location.file,
        "cell": location and location.cell,
        "line": location and location.line,
        "text": location and location.text,
        "message_key": diagnosis.message_key,
        "details": diagnosis.details,
    }


def _deserialize_diagnosis(json_object: JsonObject) -> Diagnosis:
    location = Location(*(json_object[key] for key in ("file", "cell", "line", "text")))
    return Diagnosis(
        json_object["message_key"], json_object["details"], location if location.file else None
    )


def _serialize_failure(failure: Failure) -> JsonObject:
    return {
        "check": failure.check,
        "problem": _serialize_problem(failure.problem),
        "call": failure.call,
        "arguments": failure.arguments,
        "expected": failure.expected,
        "actual": failure.actual,
        "expected_matrix": failure.expected_matrix,
        "actual_matrix": failure.actual_matrix,
        "printed": failure.printed,
        "on_import": failure.on_import,
    }


def _deserialize_failure(json_object: JsonObject) -> Failure:
    return Failure(
        check=json_object["check"],
        problem=_deserialize_problem(json_object["problem"]),
        call=json_object["call"],
        arguments=json_object["arguments"],
        expected=json_object["expected"],
        actual=json_object["actual"],
        expected_matrix=json_object["expected_matrix"],
        actual_matrix=json_object["actual_matrix"],
        printed=json_object["printed"],
        on_import=json_object.get("on_import", False),
    )


def _serialize_warning(warning: SkippedStatement, lang: str) -> JsonObject:
    return {
        "file": warning.file,
        "cell": warning.cell,
        "line": warning.line,
        "problem": _serialize_problem(warning.problem),
        "message": format_warning(warning, lang),
    }


def _deserialize_warning(json_object: JsonObject) -> SkippedStatement:
    problem = _deserialize_problem(json_object["problem"])
    return SkippedStatement(
        json_object["file"], json_object["line"], problem, json_object.get("cell")
    )


def _serialize_problem(problem: Problem) -> JsonObject:
    return {"kind": problem.kind, "details": problem.details, "trace": problem.trace}


def _deserialize_problem(json_object: JsonObject) -> Problem:
    return Problem(
        kind=json_object["kind"], details=json_object["details"], trace=json_object["trace"]
    )
