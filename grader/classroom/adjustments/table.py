"""adjustments.csv: its first content, and how it is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from grader.classroom.adjustments import Adjustment, Amount, values
from grader.classroom.names import normalize_name, sanitize_text
from grader.classroom.spreadsheet import (
    Table,
    TableFormatError,
    escape_formula,
    read_spreadsheet,
    render_csv,
)
from grader.classroom.student_lookup import StudentLookup
from grader.classroom.submitter import Submitter
from grader.errors import GraderError

# Each column, with the other titles that it may be given.
COLUMN_ALIASES = {
    "student": ("name", "student name", "full name"),
    "id": ("student id",),
    "override": ("score", "grade"),
    "bonus": (),
    "penalty": (),
    "extension": ("extension days",),
    "days_late": ("late days",),
    "excused": ("excuse", "excusal"),
    "language": ("lang", "report language"),
    "comment": ("comments",),
}
COLUMNS_BY_TITLE = {
    normalize_name(title): column
    for column, aliases in COLUMN_ALIASES.items()
    for title in (column, *aliases)
}
PRIVATE_TITLES = ("note", "notes")  # for the instructor's own use


@dataclass(frozen=True)
class AdjustmentRow:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by column, without the empty ones


def render_adjustments_template(submitters: Iterable[Submitter]) -> bytes:
    empty_cells = [""] * (len(COLUMN_ALIASES) - 2)
    rows = [
        [escape_formula(each.display_name), escape_formula(sanitize_text(each.id)), *empty_cells]
        for each in submitters
    ]
    return render_csv([list(COLUMN_ALIASES), *rows])


def read_adjustments(
    path: Path, lookup: StudentLookup, removed_lookup: StudentLookup
) -> dict[str, Adjustment]:
    """Return them by file stem. Raise GraderError, naming every row that is invalid."""
    if not path.exists():
        return {}
    header_hint = f"It needs a header row with these columns: {', '.join(COLUMN_ALIASES)}."
    adjustments: dict[str, Adjustment] = {}
    errors = []
    for row in read_spreadsheet(path, [_parse_table], header_hint):
        names = row.cells.get("student", ""), row.cells.get("id", "")
        try:
            if not any(names):
                raise GraderError("It names no student.")
            if lookup.find_matches(*names) or not removed_lookup.find_matches(*names):
                for submitter in lookup.select_students(*names):
                    adjustment = adjustments.get(submitter.file_stem, Adjustment())
                    adjustments[submitter.file_stem] = _apply_cells(adjustment, row.cells)
        except GraderError as error:
            errors.append(f"{path}, row {row.number}: {sanitize_text(str(error))}")
    if errors:
        raise GraderError("\n".join(errors))
    return adjustments


def _parse_table(table: Table) -> list[AdjustmentRow] | None:
    """Return the rows that adjust something, or None if there is no header."""
    if not any(cell.strip() for cells in table for cell in cells):
        return []
    header_index = next((index for index, cells in enumerate(table) if _is_header(cells)), None)
    if header_index is None:
        return None
    header = table[header_index]
    titles = list(map(normalize_name, header))
    rows = []
    for number, cells in enumerate(table[header_index + 1 :], header_index + 2):
        if not _is_header(cells):  # it may be repeated above each section
            row = AdjustmentRow(number, _label_cells(header, titles, cells, number))
            rows += [row] if row.cells.keys() - {"student", "id"} else []
    return rows


def _is_header(cells: list[str]) -> bool:
    columns = {COLUMNS_BY_TITLE.get(normalize_name(cell), "") for cell in cells if cell} - {""}
    return len(columns) > 1 and bool(columns & {"student", "id"})


def _label_cells(
    header: list[str], titles: list[str], cells: list[str], number: int
) -> dict[str, str]:
    if len(cells) > len(header):  # a delimiter was typed inside a value, without quotes
        has_split_number = any(a.strip()[-1:].isdigit() and b.isdigit() for a, b in pairwise(cells))
        is_in_comment = COLUMNS_BY_TITLE.get(titles[-1]) == "comment" and cells[len(header) - 1]
        if has_split_number or ("".join(cells[len(header) :]).strip() and not is_in_comment):
            raise TableFormatError(
                f"Row {number} has more cells than the header. Quote a value that has a comma."
            )
        cells = [*cells[: len(header) - 1], ",".join(cells[len(header) - 1 :]).rstrip(",")]
    labelled_cells: dict[str, str] = {}
    for index, (title, cell) in enumerate(zip(titles, cells, strict=False)):
        if not (cell and values.clean_cell(cell)) or title in PRIVATE_TITLES:
            continue
        column = COLUMNS_BY_TITLE.get(title)
        if column is None or column in labelled_cells:
            raise TableFormatError(
                f"Row {number} has a value in column {index + 1}, whose title “{header[index]}” "
                f"is {'repeated' if column else 'unknown'}. The columns are: "
                f"{', '.join(COLUMN_ALIASES)}, notes."
            )
        is_text = column in ("student", "id", "comment")
        labelled_cells[column] = cell.strip() if is_text else values.clean_cell(cell)
    return labelled_cells


def _apply_cells(adjustment: Adjustment, cells: dict[str, str]) -> Adjustment:
    """Bonuses, penalties and comments accumulate. Any other value may be given only once."""
    label = cells.get("student") or cells["id"]

    def parse_cell[T](column: str, parse_value: Callable[[str], T]) -> T | None:
        try:
            return parse_value(cells[column]) if column in cells else None
        except ValueError as error:
            raise GraderError(f"{label} has “{cells[column]}” under {column}. {error}") from None

    if cells.get("override", "").casefold() in ("ex", "excused"):  # as in Canvas
        cells = {column: cell for column, cell in cells.items() if column != "override"}
        cells["excused"] = "yes"
    single_values: dict[str, Any] = {
        "override": parse_cell("override", _parse_override),
        "extension_seconds": parse_cell("extension", values.parse_extension),
        "late_seconds": parse_cell("days_late", values.parse_days),
        "lang": parse_cell("language", values.parse_language),
    }
    single_values = {name: value for name, value in single_values.items() if value is not None}
    if any(getattr(adjustment, name) not in (None, value) for name, value in single_values.items()):
        raise GraderError(f"It contradicts an earlier row for {label}. Keep one value.")
    changes = [parse_cell("bonus", values.parse_amount)]
    if penalty := parse_cell("penalty", values.parse_amount):
        changes.append(replace(penalty, value=-abs(penalty.value)))
    comments = [values.clean_comment(cells["comment"])] if "comment" in cells else []
    return replace(
        adjustment,
        **single_values,
        changes=(*adjustment.changes, *(change for change in changes if change and change.value)),
        is_excused=bool(parse_cell("excused", values.parse_boolean)) or adjustment.is_excused,
        comments=(*adjustment.comments, *comments),
    )


def _parse_override(text: str) -> Amount:
    if (amount := values.parse_amount(text)).value < 0:
        raise ValueError("An override is the score itself. Write a deduction under penalty.")
    return amount
