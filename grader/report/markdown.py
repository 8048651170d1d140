"""The report as GitHub's Markdown, for a job summary or a release page."""

from grader.report.messages import STATUS_SYMBOLS
from grader.report.templating import render_result_template
from grader.result import Result


def render_report(result: Result, lang: str) -> str:
    return render_result_template("summary.md", result, lang, status_symbols=STATUS_SYMBOLS)
