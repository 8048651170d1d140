"""Select the file of an upload that provides a module. docs/manual/class.md states the rules."""

import re
from dataclasses import dataclass

from grader.course import Course
from grader.submission import Conflict
from grader.submission.module_names import find_imported_names, get_file_names
from grader.submission.stub_detection import is_stub_module
from grader.submission.upload import SourceFile, Upload, format_paths


@dataclass(frozen=True)
class Selection:
    file: SourceFile | None
    note: str = ""
    conflict: Conflict | None = None


def select_exercise_file(course: Course, upload: Upload, exercise: str) -> Selection:
    named_files = [file for file in upload.files if file.module == exercise]
    renamed_files = [file for file in upload.files if is_renamed_exercise(course, file, exercise)]
    candidates = named_files + renamed_files
    if len(named_files) != 1 or renamed_files:  # a sole candidate need not be parsed
        candidates = _filter_candidates(course, exercise, named_files, renamed_files)
    if selection := _detect_conflict(upload, exercise, candidates):
        return selection
    if not candidates:
        return Selection(None)
    file = candidates[0]
    if ignored_paths := [
        other_file.path for other_file in named_files + renamed_files if other_file is not file
    ]:
        return Selection(file, f"{file.path} is used, not {format_paths(ignored_paths)}.")
    if file.path.name not in get_file_names(exercise):
        return Selection(file, f"{file.path} is used as {exercise}.py.")
    return Selection(file)


def select_helper_file(upload: Upload, module: str, importing_file: SourceFile) -> Selection:
    named_files = [file for file in upload.files if file.module == module]
    # Python imports helper.py, even where there is a helper.ipynb.
    named_files = [file for file in named_files if not file.is_notebook] or named_files
    sibling_files = [file for file in named_files if file.path.parent == importing_file.path.parent]
    candidates = sibling_files or named_files
    return _detect_conflict(upload, module, candidates) or Selection(next(iter(candidates), None))


def is_renamed_exercise(course: Course, file: SourceFile, exercise: str) -> bool:
    """Whether `file` has no exercise's name, and defines most of the functions of `exercise`."""
    if file.module in course.exercises or file.is_in_package:
        return False
    return 2 * count_defined_tasks(course, file.source, exercise) > len(
        course.get_tasks([exercise])
    )


def is_stub_file(course: Course, file: SourceFile, module: str) -> bool:
    task_names = [task.name for task in course.get_tasks([module])]
    return bool(task_names) and is_stub_module(file.source, task_names)


def normalize_source(source: bytes) -> bytes:
    """Remove the differences between editors: a byte order mark and line endings."""
    return b"\n".join(source.removeprefix(b"\xef\xbb\xbf").rstrip().splitlines())


def count_defined_tasks(course: Course, source: bytes, exercise: str) -> int:
    defined_names = set(re.findall(rb"^(?:#\|)?def (\w+)", source, re.MULTILINE))
    return sum(task.name.encode() in defined_names for task in course.get_tasks([exercise]))


def _extract_code(file: SourceFile) -> bytes:
    """Drop comment lines and empty lines, by which a notebook differs from its exported file."""
    return re.sub(rb"(?m)^(?:#(?!\|).*|[ \t]*)\n", b"", normalize_source(file.source) + b"\n")


def _filter_candidates(
    course: Course, exercise: str, named_files: list[SourceFile], renamed_files: list[SourceFile]
) -> list[SourceFile]:
    """Return the files with the highest precedence. They conflict unless they are identical."""
    edited_files = _filter_edited_files(course, exercise, named_files)
    # `make grade` reads exercises/, so a file there is the one that the student tested.
    if tested_files := _filter_exercises_directory(edited_files):
        return tested_files
    imported_names = {name for file in edited_files for name in find_imported_names(file.source)}
    edited_renamed_files = [
        file
        for file in renamed_files
        if file.module not in imported_names and not is_stub_file(course, file, exercise)
    ]
    if not edited_files and (tested_files := _filter_exercises_directory(edited_renamed_files)):
        return tested_files
    candidates = edited_files + edited_renamed_files
    if not candidates:
        # Of two stubs, the notebook is the one that the student chose to work in.
        return sorted(
            named_files,
            key=lambda file: (
                not count_defined_tasks(course, file.source, exercise),
                not file.is_notebook,
            ),
        )[:1]
    # Code beside a stub in exercises/, or in a solutions directory, may not be the student's own.
    is_possible_copy = any(
        "solution" in str(file.path.parent).lower() for file in edited_files or candidates
    )
    stub_files = named_files if is_possible_copy else _filter_exercises_directory(named_files)
    return candidates + [file for file in stub_files if file not in candidates]


def _filter_edited_files(
    course: Course, exercise: str, files: list[SourceFile]
) -> list[SourceFile]:
    """Drop the stubs, and a notebook that defines no task and only tries out another file."""
    edited_files = [file for file in files if not is_stub_file(course, file, exercise)]
    return [
        file
        for file in edited_files
        if not file.is_notebook or count_defined_tasks(course, file.source, exercise)
    ] or [file for file in edited_files if exercise not in find_imported_names(file.source)]


def _filter_exercises_directory(files: list[SourceFile]) -> list[SourceFile]:
    return [file for file in files if file.path.parent.name.lower() == "exercises"]


def _detect_conflict(upload: Upload, module: str, candidates: list[SourceFile]) -> Selection | None:
    if len(candidates) < 2 or len(set(map(_extract_code, candidates))) == 1:
        return None
    paths, file_name = [file.path for file in candidates], f"{module}.py"
    reason = f"Different files could be {file_name}: {format_paths(paths)}. Keep one of them."
    preferred_files = [
        file
        for file in upload.files
        if file.path.parent == upload.preferred_directory
        and file.path.name.lower() in get_file_names(module.lower())
    ]
    preferred_files.sort(
        key=lambda file: (file not in candidates, file.is_notebook, file.path.name != file_name)
    )
    return Selection(
        next(iter(preferred_files), None),
        conflict=Conflict(paths, f"In {upload.origin}: {reason}" if upload.origin else reason),
    )
