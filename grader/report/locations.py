"""Name a line of the student's code, in a Python file or in a notebook."""

from grader.i18n import format_message
from grader.result import Location


def format_location(location: Location, lang: str) -> str:
    """Return "line 2 of `attention.py`", or "line 2 of cell 3 of `attention.ipynb`"."""
    line = format_line_number(location.line, location.cell, lang)
    return format_message(lang, "notebook.location", line=line, file=location.file)


def format_line_number(line: int | str, cell: int | str | None, lang: str) -> str:
    """Return what follows the word "line" in a message: "2", or "2 of cell 3"."""
    if cell is None:
        return str(line)
    return format_message(lang, "notebook.line_in_cell", line=line, cell=cell)
