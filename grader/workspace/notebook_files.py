"""Move an exercise from its Python file into a notebook."""

from importlib.util import decode_source
from pathlib import Path

from grader.course import Course
from grader.course.stubs import load_stub
from grader.errors import GraderError
from grader.i18n import format_message
from grader.report.messages import format_problem
from grader.result import Problem
from grader.submission import MAX_SOURCE_BYTES, require_directory
from grader.submission.cells import get_notebook_name
from grader.submission.loader import load_submission, resolve_upload_path
from grader.submission.upload import format_paths
from grader.workspace.notebook_template import build_notebook
from grader.workspace.stub_files import back_up_file, find_file


def move_to_notebook(course: Course, exercise: str, directory: Path, lang: str) -> str:
    """Return the report. Every file that the notebook replaces is kept as a numbered backup."""
    require_directory(directory)
    submission = load_submission(course, directory)
    if conflict := submission.conflicts.get(exercise):
        paths = format_paths(resolve_upload_path(directory, path) for path in conflict.paths)
        raise GraderError(
            format_message(lang, "report.conflicting_files", file=f"{exercise}.py", paths=paths)
        )
    code, replaced_paths = load_stub(course, exercise), []
    if exercise in submission.sources:
        source = submission.sources[exercise]
        path = resolve_upload_path(directory, submission.paths[exercise])
        if get_notebook_name(source):
            return format_message(lang, "notebook.exists", file=path)
        code, directory = _decode_code(source, path, lang), path.parent
        # A file that also has other exercises must still be graded for those.
        if list(submission.paths.values()).count(submission.paths[exercise]) == 1:
            replaced_paths.append(path)
    notebook_path = directory / f"{exercise}.ipynb"
    replaced_paths += filter(Path.exists, [find_file(notebook_path)])
    content = build_notebook(exercise, code, lang)
    backup_paths = list(map(back_up_file, replaced_paths))
    with notebook_path.open("xb") as stream:
        stream.write(content)
    return "\n".join(
        [
            format_message(lang, "notebook.created", file=notebook_path),
            *(format_message(lang, "report.backup_created", file=path) for path in backup_paths),
        ]
    )


def _decode_code(source: bytes, path: Path, lang: str) -> str:
    problem_kind = "large_file" if len(source) > MAX_SOURCE_BYTES else "encoding"
    try:
        if problem_kind == "encoding" and b"\0" not in source:
            return decode_source(source)
    except SyntaxError, UnicodeError, LookupError:
        pass
    raise GraderError(format_problem(Problem(problem_kind, {"file": str(path)}), lang))
