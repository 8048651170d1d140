"""Canvas's submission file names and gradebook export."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from grader.classroom.lms import ParsedFileName, gradebook
from grader.classroom.names import compact_name, normalize_name
from grader.classroom.spreadsheet import Table, TableFormatError, parse_number

# Canvas removes _123_ from a name, so only a number at its end is ambiguous: see resolve_groups.
FILE_NAME_PATTERN = re.compile(
    r"(?:(?P<anonymous_late>LATE_)?(?P<anonymous_id>anon_[A-Za-z0-9]{5})"
    r"|(?P<name>[^\s.]*?)_(?P<late>LATE_)?(?P<id>[0-9]+))"
    r"_(?:(?P<attachment_id>[0-9]+)_(?P<file>.+)|(?P<page>text|link)\.html)",
    re.DOTALL,
)
NUMBERED_FILE_PATTERN = re.compile(r"(?P<number>[0-9]+)_(?P<file>.+)|(text|link)\.html", re.DOTALL)
MAX_GROUP_NUMBER = 99
NAME_TITLES = ("student", "lastname", "firstname")
ACCOUNT_TITLES = ("sis user id", "sis login id", "integration id")
METADATA_TITLES = (*NAME_TITLES, *ACCOUNT_TITLES, "id", "root account", "section", "notes")
TOTAL_TITLE_PATTERN = re.compile(r"(current|final|override) (score|points|grade|status)")


def parse_file_name_match(match: re.Match[str]) -> ParsedFileName:
    student_id = match["anonymous_id"] or match["id"]
    return ParsedFileName(
        "canvas",
        match["name"] or student_id,
        student_id,
        match["file"] or f"{match['page']}.html",
        bool(match["late"] or match["anonymous_late"]),
        match["attachment_id"] or "",
    )


def resolve_groups(
    parsed_names: Sequence[ParsedFileName], known_names: Mapping[str, str]
) -> list[ParsedFileName]:
    """team_1_52_901_mla.py is mla.py of the group team_1, or else 901_mla.py of user 1.

    `known_names` has the name of each user id in the gradebook, or in an earlier run.
    """
    files_by_prefix = defaultdict(list)
    for parsed_name in parsed_names:
        files_by_prefix[parsed_name.student_name, parsed_name.student_id].append(parsed_name)
    numbers_by_name = defaultdict(set)
    for (name, number), files in files_by_prefix.items():
        # A group has one user id, in the position where a student has each file's own id.
        if all(map(_reinterpret_as_group, files)) and len({f.attachment_id for f in files}) == 1:
            numbers_by_name[name].add(number)

    def resolve_name(as_student: ParsedFileName) -> ParsedFileName:
        name, number = as_student.student_name, as_student.student_id
        as_group = _reinterpret_as_group(as_student)
        if not as_group or number not in numbers_by_name[name]:
            return as_student
        if sorted(compact_name(known_names.get(number, ""))) == sorted(compact_name(name)):
            return as_student
        is_group = (
            as_group.student_id in known_names
            or len(files_by_prefix[name, number]) > 1
            or len(numbers_by_name[name]) > 1
            or int(number) <= MAX_GROUP_NUMBER < int(as_group.attachment_id or as_group.student_id)
        )
        return as_group if is_group else as_student

    return list(map(resolve_name, parsed_names))


def format_feedback_name(name: str, user_id: str, attachment_id: str, file_name: str) -> str:
    """The importer splits at underscores, and takes the first two numbers as the two ids."""
    prefix = "" if user_id.startswith("anon_") else f"{compact_name(name)}-feedback_"
    return f"{prefix}{user_id}_{attachment_id}_{file_name}"


def parse_gradebook(table: Table, column_title: str | None) -> gradebook.Gradebook | None:
    """Return None if `table` has no Canvas header."""
    if not (sheet := gradebook.find_titled_table(table, _is_header)):
        return None
    sheet = sheet.pad_rows()
    id_column, group_column = sheet.find_column("id"), sheet.find_column(*gradebook.GROUP_TITLES)
    name_columns = [*sheet.find_columns([title]) for title in NAME_TITLES]
    account_columns = sheet.find_columns(ACCOUNT_TITLES)
    assignment_columns = [
        column
        for column, title in enumerate(sheet.titles)
        if title and title not in METADATA_TITLES and not TOTAL_TITLE_PATTERN.search(title)
        if column != group_column
    ]
    grade_column = gradebook.select_column(sheet.rows[0], assignment_columns, column_title)
    students: list[gradebook.GradebookStudent] = []
    max_points_cell = ""
    for row_index in range(1, len(sheet.rows)):
        name = ", ".join(sheet.get_nonempty_cells(row_index, name_columns))
        accounts = sheet.get_nonempty_cells(row_index, account_columns)
        id_cell, grade_cell, group = (
            sheet.get_cell(row_index, column) for column in (id_column, grade_column, group_column)
        )
        if id_cell or accounts:
            if normalize_name(id_cell) != "id":  # the header may be repeated
                student_id = _parse_student_id(id_cell, name)
                students.append(
                    gradebook.GradebookStudent(
                        "canvas", student_id, name, accounts, group, row_index=row_index
                    )
                )
        elif normalize_name(name) == "points possible" or (
            not students and (name or parse_number(grade_cell))
        ):
            max_points_cell = grade_cell
    max_points = gradebook.parse_max_points(max_points_cell)
    return gradebook.Gradebook("canvas", sheet.rows, students, grade_column, max_points)


def _reinterpret_as_group(parsed_name: ParsedFileName) -> ParsedFileName | None:
    match = NUMBERED_FILE_PATTERN.fullmatch(parsed_name.original_name)
    has_two_numbers = parsed_name.student_id.isdigit() and parsed_name.attachment_id
    if not (match and has_two_numbers) or parsed_name.is_late:  # LATE precedes the user id
        return None
    return parsed_name._replace(
        student_name=f"{parsed_name.student_name}_{parsed_name.student_id}",
        student_id=parsed_name.attachment_id,
        original_name=match["file"] or match[0],
        attachment_id=match["number"] or "",
    )


def _is_header(cells: list[str]) -> bool:
    titles = set(map(normalize_name, cells))
    return "id" in titles and bool(titles & {"student", "lastname"})


def _parse_student_id(id_cell: str, student_name: str) -> str:
    """A spreadsheet may have rewritten 12 as 12.00."""
    match = re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", id_cell)
    if id_cell and not match:
        raise TableFormatError(f"The ID of {student_name} is {id_cell!r}, which is not an integer.")
    return str(int(match[1])) if match else ""
