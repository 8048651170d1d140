"""Read CSV files as spreadsheets save them, and write ones that spreadsheets open."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from grader.classroom.names import sanitize_text
from grader.errors import GraderError

MAX_FILE_MB = 64

type Table = list[list[str]]


class TableFormatError(Exception):
    """A table is malformed or ambiguous. The message gives the cause."""


def read_spreadsheet[T](
    path: Path, parsers: Sequence[Callable[[Table], T | None]], unrecognized_message: str
) -> T:
    """Return the first result of `parsers`, with any delimiter, that is not None."""
    try:
        if path.stat().st_size > MAX_FILE_MB << 20:
            raise TableFormatError(f"It exceeds the limit of {MAX_FILE_MB} MB.")
        text = path.read_bytes().decode("utf-8-sig")
        csv.field_size_limit(MAX_FILE_MB << 20)  # Moodle puts a whole online text in one cell
        for parse_table in parsers:
            for delimiter in ",;\t":
                stream = io.StringIO(text, newline="")
                parsed_table = parse_table(list(csv.reader(stream, delimiter=delimiter)))
                if parsed_table is not None:
                    return parsed_table
        raise TableFormatError(unrecognized_message)
    except UnicodeError:
        raise GraderError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    except (TableFormatError, csv.Error) as error:
        raise GraderError(f"{path}: {sanitize_text(str(error))}") from None


def has_byte_order_mark(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8


def render_csv(rows: Iterable[Iterable[object]], encoding: str = "utf-8-sig") -> bytes:
    """Excel detects UTF-8 by the byte order mark."""
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    return stream.getvalue().encode(encoding)


def escape_formula(cell: str) -> str:
    """Prevent formula injection, also in a spreadsheet whose delimiter is the semicolon."""
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@＝＋－＠])""", r"\1'", cell)


def parse_number(cell: str) -> Decimal | None:
    """Return None for text, and for 1,000 or 1.000, whose value depends on the locale."""
    match = re.fullmatch(r"(\d+)(?:[.,٫](\d{1,2}|\d{4,}))?|0?[.,٫](\d+)", cell.strip())
    return Decimal(f"{match[1] or 0}.{match[2] or match[3] or 0}") if match else None


def round_number(number: Decimal | int) -> Decimal:
    return Decimal(number).quantize(Decimal("0.01"), ROUND_HALF_UP)


def format_number(number: Decimal | int | None) -> str:
    """Round to two decimals, and omit trailing zeros. None is an empty cell."""
    return "" if number is None else str(round_number(number)).rstrip("0").removesuffix(".")
