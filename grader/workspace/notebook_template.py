"""Build the notebook for an exercise's Python code."""

import json
import re
from typing import Any

from grader.i18n import RIGHT_TO_LEFT_LANGUAGES, format_message
from grader.submission.magics import find_statement_end

# These cells have only magics, so loading a notebook ignores them.
SETUP_CODE = "%reload_ext grader.workspace.kernel"
REPORT_CODE = "%attnlab_grade {exercise} {lang}"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def build_notebook(exercise: str, code: str, lang: str) -> bytes:
    """Return the notebook's file, in format 4.5. `code` need not parse."""

    def create_text_cell(key: str) -> dict[str, Any]:
        text = format_message(lang, f"notebook.{key}", exercise=exercise)
        if lang in RIGHT_TO_LEFT_LANGUAGES:
            # Without the direction mark, a leading dot moves to the other end of a name.
            text = re.sub("`[^`]*`", "\N{LEFT-TO-RIGHT MARK}\\g<0>", text)
            text = f'<div dir="rtl" lang="{lang}">\n\n{text}\n\n</div>'
        return {"cell_type": "markdown", "source": text}

    def create_code_cell(source: str) -> dict[str, Any]:
        return {"cell_type": "code", "execution_count": None, "outputs": [], "source": source}

    cells = [
        create_text_cell("introduction"),
        *map(create_code_cell, [SETUP_CODE, *split_code(code)]),
        create_text_cell("report_introduction"),
        create_code_cell(REPORT_CODE.format(exercise=exercise, lang=lang)),
    ]
    for number, cell in enumerate(cells, 1):
        cell |= {"id": f"cell-{number}", "metadata": {}}
        cell["source"] = re.findall(r".*\n|.+", cell["source"])
    notebook = {"cells": cells, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}
    return (json.dumps(notebook, ensure_ascii=False, indent=1, sort_keys=True) + "\n").encode()


def split_code(code: str) -> list[str]:
    """Give each function or class a cell, with the comments above it."""
    cells, comments = [""], ""
    is_in_definition = is_after_decorator = False
    position = 0
    while position < len(code):
        end = find_statement_end(code, position)
        statement, position = _make_import_absolute(code[position:end]), end
        if not statement.strip() or statement.startswith("#"):
            comments += statement
            continue
        if not statement[0].isspace():
            is_definition = bool(re.match(r"@|(?:def|class|async)\b", statement))
            if (is_definition or is_in_definition) and not is_after_decorator:
                cells.append("")
            is_in_definition, is_after_decorator = is_definition, statement.startswith("@")
        cells[-1] += comments + statement
        comments = ""
    cells[-1] += comments
    return [cell.strip("\n") for cell in cells if cell.strip()]


def _make_import_absolute(statement: str) -> str:
    """A notebook is in no package, so a relative import fails in its kernel."""
    statement = re.sub(r"^(\s*from\s+)\.(?=\s*import\b)", r"\1exercises", statement)
    return re.sub(r"^(\s*from\s+)\.(?=\w)", r"\1", statement)
