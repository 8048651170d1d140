"""The IPython extension that the notebooks of `attnlab notebook` load.

It lets a cell import the other exercises, whether they are Python files or notebooks, and adds
the magic `%attnlab_grade EXERCISE [LANG]`.
"""

import atexit
import html
import inspect
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

from grader.course import load_course
from grader.i18n import format_message
from grader.submission.loader import load_submission
from grader.workspace.local_importer import LocalImporter

# The frame keeps the report's styles apart from the notebook's.
FRAME_TEMPLATE = (
    '<iframe title="{title}" srcdoc="{page}" style="width: 100%; height: 40rem; border: 0" '
    'onload="const height = this.contentDocument.documentElement.scrollHeight; '
    "if (height) this.style.height = height + 'px'\"></iframe>"
)

_active_importers = ExitStack()
atexit.register(_active_importers.close)


@dataclass(frozen=True)
class InlineReport:
    """IPython displays it as HTML, or as text where there is no browser."""

    text: str
    markup: str | None = None

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str | None:
        return self.markup


def load_ipython_extension(shell: Any) -> None:
    directory = Path.cwd()  # a kernel starts in its notebook's directory
    _active_importers.enter_context(LocalImporter(load_course(), directory).activate_modules())
    grade_magic = partial(grade_notebook, directory, shell.user_ns)
    shell.register_magic_function(lambda line: grade_magic(*line.split()), "line", "attnlab_grade")


def unload_ipython_extension(shell: Any) -> None:
    _active_importers.close()


def grade_notebook(
    directory: Path, namespace: dict[str, Any], exercise: str, lang: str = "en"
) -> InlineReport:
    """Grade the saved file, which is what the student hands in, exactly as `attnlab grade` does."""
    arguments = ["grade", exercise, "--dir", str(directory), "--lang", lang, "--html", "-"]
    process = subprocess.run(
        [sys.executable, "-I", "-m", "grader", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    # The progress bar redraws its line after a carriage return.
    text = re.sub(r"(?m)^.*\r(?!\n)", "", process.stderr.decode())
    if process.returncode:
        return InlineReport(text)
    notices = _format_notices(directory, namespace, exercise, lang)
    title = format_message(lang, "report.title")
    markup = "".join(f'<p dir="auto"><b>{html.escape(notice)}</b></p>' for notice in notices)
    markup += FRAME_TEMPLATE.format(
        title=html.escape(title), page=html.escape(process.stdout.decode())
    )
    return InlineReport("\n".join([*notices, text]), markup)


def _format_notices(
    directory: Path, namespace: dict[str, Any], exercise: str, lang: str
) -> list[str]:
    """Warn if the graded code is not what the kernel has run."""
    course = load_course()
    submission = load_submission(course, directory)
    if exercise in submission.conflicts:
        paths = ", ".join(path.name for path in submission.conflicts[exercise].paths)
        return [
            format_message(lang, "report.conflicting_files", file=f"{exercise}.py", paths=paths)
        ]
    saved_code = submission.sources.get(exercise, b"").decode(errors="replace")
    unsaved_names = [
        task.name
        for task in course.get_tasks([exercise])
        if _read_code(namespace.get(task.name)) not in saved_code
    ]
    if not unsaved_names:
        return []
    return [format_message(lang, "notebook.unsaved", functions=", ".join(unsaved_names))]


def _read_code(function: object) -> str:
    """Return the source of a function that a cell defined, or "" if it is not available."""
    if not (isinstance(function, FunctionType) and function.__module__ == "__main__"):
        return ""
    try:
        return inspect.getsource(function).strip()
    except OSError:  # such as under %%time
        return ""
