"""Detect which LMS wrote a file name or a gradebook, and parse it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from grader.classroom.lms import ParsedFileName, canvas, moodle
from grader.classroom.lms.gradebook import Gradebook
from grader.classroom.spreadsheet import has_byte_order_mark, read_spreadsheet


def parse_file_name(file_name: str) -> ParsedFileName | None:
    """Return None unless Canvas or Moodle generated `file_name`."""
    moodle_match = moodle.FILE_NAME_PATTERN.fullmatch(file_name)
    canvas_match = canvas.FILE_NAME_PATTERN.fullmatch(file_name)
    # A student's own file name can match the other pattern, so the leftmost id decides.
    if moodle_match and not (
        canvas_match and canvas_match.end("id") < moodle_match.start("marker")
    ):
        return moodle.parse_file_name_match(moodle_match)
    return canvas.parse_file_name_match(canvas_match) if canvas_match else None


def read_gradebook(path: Path, column_title: str | None) -> Gradebook:
    gradebook = read_spreadsheet(
        path,
        [partial(lms.parse_gradebook, column_title=column_title) for lms in (canvas, moodle)],
        "It has neither Canvas's Student and ID columns nor Moodle's column of participants. "
        "Use the CSV file as it was downloaded.",
    )
    return replace(gradebook, encoding="utf-8-sig" if has_byte_order_mark(path) else "utf-8")
