"""The source that stands for a notebook: valid Python, with a comment before each code cell.

    # coding: utf-8; attnlab notebook: attention.ipynb
    # attnlab cell 2
    import numpy as np
    # attnlab cell 4, which does not parse
    #|def softmax(x)

So everything that stores, compares or parses sources handles a notebook too.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from grader.i18n import escape_nonprintable

HEADER_PREFIX = "# coding: utf-8; attnlab notebook: "
CELL_PREFIX = "# attnlab cell "
INVALID_CELL_SUFFIX = ", which does not parse"
INVALID_LINE_PREFIX = "#|"
MARKER_PATTERN = rf"(?m)^{CELL_PREFIX}(\d{{1,9}})({INVALID_CELL_SUFFIX})?$"
UNREADABLE_PREFIX = "attnlab cannot read it: "
UNREADABLE_KINDS = ("damaged_notebook", "large_notebook", "large_file")


@dataclass(frozen=True)
class Cell:
    number: int  # from 1, counting Markdown cells too, as Jupyter and VS Code do
    code: str
    is_valid: bool = True
    line_offset: int = 0  # the number of lines before `code` in the notebook's source


def join_cells(file_name: str, cells: Iterable[Cell]) -> bytes:
    lines = []
    for cell in cells:
        if cell.is_valid:
            # A trailing space keeps a line of the cell from being read as a marker.
            lines += [f"{CELL_PREFIX}{cell.number}", re.sub(MARKER_PATTERN, r"\g<0> ", cell.code)]
        else:
            lines.append(f"{CELL_PREFIX}{cell.number}{INVALID_CELL_SUFFIX}")
            lines += [INVALID_LINE_PREFIX + line for line in cell.code.split("\n")]
    return _add_header(file_name, lines)


@lru_cache(32)
def split_cells(text: str) -> list[Cell]:
    """The inverse of join_cells. The source of a Python file has no cells."""
    if not text.startswith(HEADER_PREFIX):
        return []
    preamble, *fields = re.split(MARKER_PATTERN, text)
    cells, line_offset = [], preamble.count("\n")
    for number, invalid_suffix, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        code = body.replace(f"\n{INVALID_LINE_PREFIX}", "\n") if invalid_suffix else body
        cells.append(Cell(int(number), code[1:-1], not invalid_suffix, line_offset + 1))
        line_offset += body.count("\n")
    return cells


def get_notebook_name(source: bytes) -> str | None:
    """Return the file name of the notebook that `source` stands for, if any."""
    if not source.startswith(HEADER_PREFIX.encode()):
        return None
    header = source[:1000].partition(b"\n")[0].decode(errors="replace")
    return escape_nonprintable(header.removeprefix(HEADER_PREFIX)).replace("`", "'")


def create_unreadable_source(file_name: str, problem_kind: str) -> bytes:
    """Return a source that fails to import with `problem_kind`, one of UNREADABLE_KINDS."""
    return _add_header(file_name, [UNREADABLE_PREFIX + problem_kind])


def find_unreadable_kind(source: bytes) -> str | None:
    if get_notebook_name(source) is None:
        return None
    body = source.partition(b"\n")[2]
    return next(
        (kind for kind in UNREADABLE_KINDS if body == f"{UNREADABLE_PREFIX}{kind}\n".encode()), None
    )


def guess_bound_names(code: str) -> set[str]:
    """Return the global names that `code`, which does not parse, seems to bind."""
    prefixes = re.findall(r"(?m)^(?:\w[^(=:#\n]*|[ \t]+def [^(\n]*)", code)
    return set(re.findall(r"\w+", " ".join(prefixes)))


def _add_header(file_name: str, lines: list[str]) -> bytes:
    header = HEADER_PREFIX + escape_nonprintable(file_name)
    return "\n".join([header, *lines, ""]).encode(errors="replace")
