"""python -m grader.publish.hosted.classroom50 CHECKOUT: write CHECKOUT/result.json."""

import html
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from grader.course import Course, load_course
from grader.errors import ReviewRequiredError
from grader.publish.hosted.deadline import grade_with_deadline
from grader.publish.hosted.messages import format_rejection
from grader.publish.hosted.settings import load_settings
from grader.report import markdown
from grader.report.json import JsonObject
from grader.report.messages import format_task_message
from grader.result import Result
from grader.submission import Submission
from grader.submission.loader import load_submission


def run_autograder(course: Course, checkout_directory: Path) -> None:
    settings = load_settings()
    exercises_directory = checkout_directory / "exercises"
    submission, notice = Submission(), ""
    if exercises_directory.is_dir() and not exercises_directory.is_symlink():
        try:
            submission = load_submission(course, exercises_directory)
        except ReviewRequiredError as error:
            notice = f"<pre>{html.escape(format_rejection(str(error), settings))}</pre>\n\n"
    for conflict in submission.conflicts.values():
        notice += f"<pre>{html.escape(conflict.reason)}</pre>\n\n"
    result = grade_with_deadline(course, submission, settings)
    for file_name, text in {
        "release-body.md": notice + markdown.render_report(result, settings.lang),
        "result.json": json.dumps(_serialize_result(result, settings.lang), indent=2),
    }.items():
        output_path = checkout_directory / file_name
        output_path.unlink(missing_ok=True)  # a student may have committed a symlink there
        output_path.write_text(text, encoding="utf-8")


def _serialize_result(result: Result, lang: str) -> JsonObject:
    """The service's runner adds `owner` and `assignment_type`."""
    return {
        "schema": "classroom50/result/v1",
        "classroom": os.environ["CLASSROOM"],
        "assignment": os.environ["ASSIGNMENT"],
        "submission": os.environ["SUBMISSION_TAG"],
        "commit": os.environ["COMMIT_URL"],
        "release": os.environ["RELEASE_URL"],
        "review": os.environ.get("REVIEW_URL") or os.environ["COMMIT_URL"],
        "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "score": result.score,
        "max-score": result.max_score,
        "tests": [
            {
                "test-name": task.id,
                "passed": task.status == "passed",
                "score": task.score,
                "max-score": task.max_score,
                "message": format_task_message(task, lang),
            }
            for task in result.tasks
        ],
    }


if __name__ == "__main__":
    run_autograder(load_course(), Path(sys.argv[1]))
