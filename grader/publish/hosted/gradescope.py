"""python -m grader.publish.hosted.gradescope /autograder: write results/results.json there."""

import json
import sys
import time
from pathlib import Path

from grader.course import Course, load_course
from grader.errors import ReviewRequiredError
from grader.i18n import escape_nonprintable, format_message
from grader.paths import PROJECT_DIRECTORY
from grader.publish.hosted.confinement import confine_workers
from grader.publish.hosted.deadline import grade_with_deadline
from grader.publish.hosted.messages import format_rejection
from grader.publish.hosted.settings import SETTINGS_PATH, Settings, load_settings
from grader.report.diagnoses import format_task_details
from grader.report.json import JsonObject
from grader.report.messages import (
    format_next_title,
    format_notices,
    format_task_message,
)
from grader.result import Result
from grader.submission import Submission
from grader.submission.archive import DiskEntry
from grader.submission.loader import build_submission
from grader.submission.upload import read_upload


def run_autograder(course: Course, autograder_root: Path) -> None:
    start_time = time.monotonic()
    results_path = autograder_root / "results" / "results.json"
    results_path.parent.mkdir(exist_ok=True)
    results_path.unlink(missing_ok=True)
    secret_paths = [SETTINGS_PATH, course.solutions_directory / "__init__.py"]
    with confine_workers([PROJECT_DIRECTORY, results_path.parent], secret_paths):
        results = _grade_upload(course, autograder_root / "submission", load_settings())
    # Any other format would interpret a student's text as markup.
    results |= dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")
    results["execution_time"] = round(time.monotonic() - start_time)
    results["stdout_visibility"] = "hidden"
    results_path.write_text(json.dumps(results, indent=2), encoding="ascii")


def _grade_upload(course: Course, upload_directory: Path, settings: Settings) -> JsonObject:
    try:
        upload = read_upload(course, [("", DiskEntry("", "directory", str(upload_directory)))])
    except ReviewRequiredError as error:
        return _serialize_rejection(course, str(error), settings)
    submission = build_submission(course, settings.exercises, upload)
    if submission.review_reason:
        return _serialize_rejection(course, submission.review_reason, settings)
    result = grade_with_deadline(course, submission, settings)
    return _serialize_result(result, submission, settings.lang)


def _serialize_result(result: Result, submission: Submission, lang: str) -> JsonObject:
    return {
        "score": result.score,
        "output": _format_summary(result, submission, lang),
        "extra_data": {"seed_fingerprint": result.seed_fingerprint},
        "tests": [
            {
                "name": task.id,
                "score": task.score,
                "max_score": task.max_score,
                "status": "passed" if task.status == "passed" else "failed",
                "output": format_task_details(task, lang),
            }
            for task in result.tasks
        ],
    }


def _serialize_rejection(course: Course, reason: str, settings: Settings) -> JsonObject:
    return {
        "score": 0,
        "output": format_rejection(reason, settings),
        "tests": [
            {"name": task.id, "score": 0, "max_score": task.max_score, "status": "failed"}
            for task in course.get_tasks(settings.exercises)
        ],
    }


def _format_summary(result: Result, submission: Submission, lang: str) -> str:
    lines = []
    for file_name in result.missing_imports:
        lines.append(format_message(lang, "upload.missing", file=file_name))
        if conflict := submission.conflicts.get(file_name.removesuffix(".py")):
            lines.append(conflict.reason)
    lines += submission.notes + format_notices(result, lang)
    if task := result.next_task:
        lines += [format_next_title(task, lang), format_task_message(task, lang)]
    return "\n".join(escape_nonprintable(line) for line in lines if line)


if __name__ == "__main__":
    run_autograder(load_course(), Path(sys.argv[1]))
