"""Moodle's submission file names and offline grading worksheet."""

import re
import unicodedata
from collections import Counter

from grader.classroom.durations import extract_duration
from grader.classroom.lms import Lateness, ParsedFileName, gradebook
from grader.classroom.names import compact_name
from grader.classroom.spreadsheet import Table, TableFormatError, parse_number

# The directory of the default group has no id.
FILE_NAME_PATTERN = re.compile(
    r"(?P<name>.*?)(?:_(?P<id>[0-9]+))?(?P<marker>_assignsubmission_)[a-z]+(?:_(?P<file>.*))?",
    re.DOTALL,
)
# "Participant 12", in any language.
PARTICIPANT_PATTERN = re.compile(r"\s*(?P<word>[^\d\s,;][^\d,;\t]*?)\s*(?P<id>\d+)\s*")
STATUS_TITLES = ("status", "statut", "estado", "وضعیت", "حالة")


def parse_file_name_match(match: re.Match[str]) -> ParsedFileName:
    return ParsedFileName("moodle", match["name"], match["id"] or "", match["file"] or "")


def format_feedback_name(name: str, participant_id: str) -> str:
    """The importer takes the text between the first two underscores as the id."""
    safe_name = " ".join(re.findall(r"[^\W_]+", name)) or "Participant"
    return f"{safe_name}_{participant_id}_assignsubmission_file/report.html"


def parse_gradebook(table: Table, column_title: str | None) -> gradebook.Gradebook | None:
    """Return None if `table` has no column of participants.

    The header is in the instructor's language, so columns are also identified by their values.
    """
    sheet = gradebook.find_titled_table(
        table, lambda cells: len(gradebook.filter_nonempty_cells(cells)) > 3
    ) or gradebook.find_titled_table(table, bool)
    if not sheet or (id_column := _find_id_column(sheet.rows)) is None:
        return None
    sheet = sheet.pad_rows()
    participants = {
        row_index: match
        for row_index, cells in enumerate(sheet.rows)
        if (match := PARTICIPANT_PATTERN.fullmatch(cells[id_column]))
    }
    titles = sheet.titles
    column_values = [
        {sheet.get_cell(row_index, column) for row_index in participants}
        for column in range(len(titles))
    ]
    grade_column, max_points_column = _find_grade_columns(sheet, column_values, column_title)
    name_column = titles.index("full name") if "full name" in titles else id_column + 1
    if name_column == len(titles):
        raise TableFormatError("The column of full names must follow that of participants.")
    status_column = sheet.find_column(*STATUS_TITLES)
    group_column = sheet.find_column(*gradebook.GROUP_TITLES)
    lock_column = sheet.find_column("grade can be changed")
    account_columns = [
        column
        for column in range(name_column + 1, grade_column)
        if len(column_values[column]) > 1 or len(participants) == 1
        if column not in (status_column, group_column)
    ]
    students = [
        gradebook.GradebookStudent(
            "moodle",
            str(int(match["id"])),
            sheet.get_cell(row_index, name_column),
            sheet.get_nonempty_cells(row_index, account_columns),
            sheet.get_cell(row_index, group_column),
            anonymous_name=match["word"],
            row_index=row_index,
            lateness=parse_lateness(sheet.get_cell(row_index, status_column)),
            is_locked=sheet.get_cell(row_index, lock_column).casefold() == "no",
        )
        for row_index, match in participants.items()
    ]
    max_points_cell = min(column_values[max_points_column])
    return gradebook.Gradebook(
        "moodle",
        sheet.rows,
        students,
        grade_column,
        gradebook.parse_max_points(max_points_cell),
        comment_column=sheet.find_column("feedback comments"),
        decimal_separator=next((char for char in ",٫" if char in max_points_cell), "."),
    )


def parse_lateness(status: str) -> Lateness:
    """`status` is such as "Submitted for grading - 2 days 3 hours late - Graded".

    Its only other number is the date of an extension, which the lateness already accounts for.
    """
    for part in re.split(r"\s[-–—]\s", status)[1:]:
        if re.search(r"\d", part) and not re.search(r"\d{4}|\d:\d", part):
            seconds, remaining_text = extract_duration(part)
            return Lateness(True, None if re.search(r"\d", remaining_text) else seconds)
    return Lateness(False if status else None)


def is_same_participant(student: gradebook.GradebookStudent, name: str) -> bool:
    """In a download, `name` may have a group as a prefix, or be the word for "Participant"."""
    # Excel's ANSI format replaces each character that its code page lacks with a question mark.
    convert_name = _mask_non_ascii if "?" in student.name + student.anonymous_name else compact_name
    download_name, gradebook_name = convert_name(name), convert_name(student.name)
    return download_name == convert_name(student.anonymous_name) or (
        bool(gradebook_name) and download_name.endswith(gradebook_name)
    )


def _mask_non_ascii(name: str) -> str:
    masked_name = unicodedata.normalize("NFC", name).encode("ascii", "replace").decode()
    return re.sub(r"[^a-z0-9?]", "", masked_name.lower())


def _find_id_column(table: Table) -> int | None:
    """Return the first column in which at least half of the rows name a participant."""
    if len(table) < 2:
        return None
    header, *rows = table
    match_counts = Counter(
        column
        for cells in rows
        for column, cell in enumerate(cells)
        if PARTICIPANT_PATTERN.fullmatch(cell)
    )
    for column, title in enumerate(header):
        if 2 * match_counts[column] >= len(rows):
            return None if PARTICIPANT_PATTERN.fullmatch(title) else column
    return None


def _find_grade_columns(
    sheet: gradebook.TitledTable, column_values: list[set[str]], column_title: str | None
) -> tuple[int, int]:
    """Return the column of the grade, and that of the maximum grade.

    Without an English title, the latter is the last one that has the same number in every row.
    """
    header, titles = sheet.rows[0], sheet.titles
    column_numbers = [set(map(parse_number, values)) for values in column_values]
    candidate_columns = sheet.find_columns(["maximum grade"]) or [
        column
        for column, distinct_numbers in enumerate(column_numbers)
        if column > 0 and len(distinct_numbers) == 1 and None not in distinct_numbers
    ]
    if not candidate_columns or len(column_numbers[candidate_columns[-1]]) > 1:
        raise TableFormatError(
            "No column gives every student the same maximum grade, as a plain number. "
            "Leave that column as it was downloaded, and have Moodle grade in points, not a scale."
        )
    max_points_column = candidate_columns[-1]
    grade_column = titles.index("grade") if "grade" in titles else max_points_column - 1
    if column_title:
        grade_column = gradebook.select_column(header, range(len(header)), column_title)
    is_numeric = all(re.fullmatch(r"[-\d.,٫\s]*", value) for value in column_values[grade_column])
    if grade_column == max_points_column or not is_numeric:
        raise TableFormatError(
            f"“{header[grade_column]}” does not contain grades. Select a column with --column."
        )
    return grade_column, max_points_column
