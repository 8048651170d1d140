"""A parsed gradebook, and the table functions that the Canvas and Moodle parsers share."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from grader.classroom.lms import DownloadFormat, Lateness
from grader.classroom.names import normalize_name
from grader.classroom.spreadsheet import Table, TableFormatError, parse_number

MAX_HEADER_INDEX = 20
GROUP_WORDS = ("group", "team", "gruppe", "groupe", "grupo", "گروه", "تیم", "مجموعة")
GROUP_TITLES = (*GROUP_WORDS, "group name")


@dataclass(frozen=True, slots=True)
class GradebookStudent:
    download_format: DownloadFormat
    id: str
    name: str
    accounts: tuple[str, ...]  # such as an email address or a student number
    group: str = ""
    anonymous_name: str = ""  # Moodle's word for "Participant"
    # These three describe one export, and are not stored.
    row_index: int = 0
    lateness: Lateness = Lateness()
    is_locked: bool = False

    @property
    def full_name(self) -> str:
        """The name with "Last, First" reordered to "First Last"."""
        return " ".join(reversed(self.name.split(",", 1))).strip()


@dataclass(frozen=True)
class Gradebook:
    download_format: DownloadFormat
    table: Table  # starts with the header row
    students: list[GradebookStudent]
    grade_column: int
    max_points: Decimal | None
    comment_column: int | None = None
    decimal_separator: str = "."
    encoding: str = "utf-8"


@dataclass(frozen=True)
class TitledTable:
    """The rows from the header on, without the empty ones."""

    rows: Table

    @property
    def titles(self) -> list[str]:
        return list(map(normalize_name, self.rows[0]))

    def find_columns(self, titles: Collection[str]) -> list[int]:
        """Return the columns that have one of `titles`, with or without the Arabic article."""
        normalized_titles = set(map(normalize_name, titles))
        return [
            column
            for column, title in enumerate(self.titles)
            if title.removeprefix("ال") in normalized_titles
        ]

    def find_column(self, *titles: str) -> int | None:
        return next(iter(self.find_columns(titles)), None)

    def get_cell(self, row_index: int, column: int | None) -> str:
        return "" if column is None else self.rows[row_index][column].strip()

    def get_nonempty_cells(self, row_index: int, columns: Iterable[int]) -> tuple[str, ...]:
        return filter_nonempty_cells(self.rows[row_index][column] for column in columns)

    def pad_rows(self) -> TitledTable:
        """Give every row as many cells as the header."""
        column_count = len(self.rows[0])
        for cells in self.rows:
            if filter_nonempty_cells(cells[column_count:]):
                raise TableFormatError(
                    f"The row that starts with {cells[0]!r} has more cells than the header."
                )
        return TitledTable([(cells + [""] * column_count)[:column_count] for cells in self.rows])


def find_titled_table(table: Table, is_header: Callable[[list[str]], bool]) -> TitledTable | None:
    """Skip a title above the header. Return None if no row near the top is one."""
    rows = [cells for cells in table if "".join(cells).strip()]
    for index, cells in enumerate(rows[:MAX_HEADER_INDEX]):
        if is_header(cells):
            return TitledTable(rows[index:])
    return None


def is_group_name(name: str) -> bool:
    """Whether `name` is such as "Team 1" or "Group B". Moodle's "Team 1-Full Name" is not."""
    words = re.findall(r"\d+|[^\d\s]+", normalize_name(name))
    return len(words) <= 2 and any(word.removeprefix("ال") in GROUP_WORDS for word in words)


def parse_max_points(cell: str) -> Decimal | None:
    if cell.strip() and parse_number(cell) is None:
        raise TableFormatError(f"The points possible are {cell!r}. Write them as a plain number.")
    return parse_number(cell) or None


def filter_nonempty_cells(cells: Iterable[str]) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in cells if cell.strip())


def select_column(header: list[str], candidates: Sequence[int], title: str | None) -> int:
    """Return the only one of `candidates` that `title` names. Without `title`, all match."""
    matches = [
        index
        for index in candidates
        if title is None or normalize_name(title) in _list_column_aliases(header[index])
    ]
    if len(matches) == 1:
        return matches[0]
    if not candidates:
        raise TableFormatError(
            "It has no assignment column. Create the assignment, then export again."
        )
    titles = "; ".join(header[index].strip() for index in matches or candidates)
    raise TableFormatError(f"Select with --column which of these to fill in: {titles}")


def _list_column_aliases(header_cell: str) -> list[str]:
    """Canvas's header for an assignment is "Title (id)". Either part names it, or both."""
    match = re.fullmatch(r"(.*)[(（](\d+)[)）]\s*", header_cell, re.DOTALL)
    return [normalize_name(alias) for alias in (header_cell, *(match.groups() if match else ()))]
