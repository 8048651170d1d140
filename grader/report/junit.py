"""JUnit XML: a suite for each exercise and a case for each task. A stub counts as skipped."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from grader.report import messages
from grader.report.diagnoses import format_task_details
from grader.result import Result, TaskResult


def render_report(result: Result, lang: str) -> str:
    root = Element("testsuites", _count_statuses(result.tasks), name="Attention Lab")
    for exercise, tasks in result.tasks_by_exercise.items():
        suite_element = SubElement(root, "testsuite", _count_statuses(tasks), name=exercise)
        properties = SubElement(suite_element, "properties")
        for name, value in {
            "score": sum(task.score for task in tasks),
            "max_score": sum(task.max_score for task in tasks),
            "seed_fingerprint": result.seed_fingerprint or "",
        }.items():
            SubElement(properties, "property", name=name, value=str(value))
        for task in tasks:
            case_element = SubElement(suite_element, "testcase", classname=exercise, name=task.task)
            message = messages.format_task_message(task, lang)
            if task.status == "todo":
                SubElement(case_element, "skipped", message=message)
            elif task.status != "passed":
                failure = SubElement(case_element, "failure", message=message, type=task.status)
                failure.text = format_task_details(task, lang)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _count_statuses(tasks: list[TaskResult]) -> dict[str, str]:
    return {
        "tests": str(len(tasks)),
        "failures": str(sum(task.status in ("failed", "blocked") for task in tasks)),
        "errors": "0",
        "skipped": str(sum(task.status == "todo" for task in tasks)),
    }
