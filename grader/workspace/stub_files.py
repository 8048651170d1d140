"""Write stubs into a directory, without losing any of its contents."""

from itertools import count
from pathlib import Path

from grader.course import Course
from grader.course.stubs import load_stub
from grader.submission.cells import find_unreadable_kind
from grader.submission.file_selection import count_defined_tasks
from grader.submission.notebook import convert_notebook
from grader.workspace.notebook_template import build_notebook


def write_missing_stubs(course: Course, directory: Path) -> list[Path]:
    """Write the stubs that `directory` lacks. Return the files that differ from their stubs."""
    directory.mkdir(parents=True, exist_ok=True)
    modified_paths = []
    for exercise in course.exercises:
        for path, stub in _list_exercise_files(course, exercise, directory, "en").items():
            if not path.exists():
                _replace_file(path, stub)
            elif _is_modified(path, stub):
                modified_paths.append(path)
    return modified_paths


def restore_stub(
    course: Course, exercise: str, directory: Path, lang: str = "en"
) -> tuple[Path, list[Path]]:
    """Return the file that now has the stub, and the backups of the files that were modified.

    An exercise that is in a notebook gets a new notebook.
    """
    stubs = _list_exercise_files(course, exercise, directory, lang)
    backup_paths = [_replace_file(path, stub) for path, stub in stubs.items()]
    return find_file(next(iter(stubs))), list(filter(None, backup_paths))


def back_up_file(path: Path) -> Path:
    """Rename `path` to NAME.N.bak, with the first N that is free."""
    backup_paths = (path.with_name(f"{path.name.lower()}.{index}.bak") for index in count(1))
    return path.rename(next(name for name in backup_paths if not name.exists()))


def find_file(path: Path) -> Path:
    """Ignore letter case, as the loader does."""
    return path if path.exists() else next(path.parent.glob(path.name, case_sensitive=False), path)


def _list_exercise_files(
    course: Course, exercise: str, directory: Path, lang: str
) -> dict[Path, bytes]:
    """Map the exercise's notebook, its Python file, or both if both exist, to a stub."""
    stub = load_stub(course, exercise)
    python_path = find_file(directory / f"{exercise}.py")
    notebook_path = find_file(directory / f"{exercise}.ipynb")
    python_files = {python_path: stub.encode()}
    if not notebook_path.exists():
        return python_files
    notebook_files = {notebook_path: build_notebook(exercise, stub, lang)}
    if not python_path.exists():
        return notebook_files
    # A notebook that defines no task only tries out the Python file.
    source = convert_notebook(notebook_path.name, notebook_path.read_bytes())
    is_version = count_defined_tasks(course, source, exercise) or find_unreadable_kind(source)
    return (notebook_files if is_version else {}) | python_files


def _replace_file(path: Path, stub: bytes) -> Path | None:
    """Return the backup of the previous file, if it was modified."""
    if path.exists() and not _is_modified(path, stub):
        return None
    backup_path = back_up_file(path) if path.exists() else None
    with path.with_name(path.name.lower()).open("xb") as stream:
        stream.write(stub)
    return backup_path


def _is_modified(path: Path, stub: bytes) -> bool:
    return path.read_bytes().splitlines() != stub.splitlines()
