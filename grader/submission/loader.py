"""Build a Submission from an upload: the graded exercises, and the modules that they import."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from grader.course import Course
from grader.submission import MAX_MODULE_COUNT, Submission, require_directory
from grader.submission.archive import DiskEntry, Entry, decode_file_name, list_directory
from grader.submission.cells import find_unreadable_kind
from grader.submission.file_selection import (
    Selection,
    is_stub_file,
    normalize_source,
    select_exercise_file,
    select_helper_file,
)
from grader.submission.module_names import find_imported_names, get_import_name, get_module_name
from grader.submission.packages import find_package_names, qualify_package_files
from grader.submission.upload import SourceFile, Upload, format_paths, read_upload

OVER_LIMIT_SOURCE = f"raise ImportError('past the limit of {MAX_MODULE_COUNT} files')".encode()


def load_submission(course: Course, path: Path) -> Submission:
    """Load every exercise from the directory or zip archive at `path`.

    If a file at the top level is named after an exercise, only imported subdirectories are read.
    """
    resolved_path = path.resolve()
    root_name = decode_file_name(resolved_path.name)
    if path.suffix.lower() == ".zip" and path.is_file():
        archive = DiskEntry(root_name, "file", str(resolved_path.parent))
        upload = read_upload(course, [(root_name, archive)])
    else:
        require_directory(path)
        upload = _read_directory(course, resolved_path, root_name)
    upload = replace(upload, preferred_directory=PurePosixPath(root_name))
    return build_submission(course, course.exercises, upload)


def resolve_upload_path(directory: Path, upload_path: PurePosixPath) -> Path:
    """Return where a file is that load_submission read from `directory`."""
    return directory.joinpath(*upload_path.parts[1:])


def build_submission(
    course: Course, exercises: Sequence[str], upload: Upload, earlier_uploads: Sequence[Upload] = ()
) -> Submission:
    """Select `exercises` from `upload`. Their dependencies may come from `earlier_uploads`."""
    upload, *earlier_uploads = (
        qualify_package_files(course, each_upload) for each_upload in (upload, *earlier_uploads)
    )
    submission = Submission()
    files: dict[str, SourceFile] = {}

    def add_selection(module: str, selection: Selection) -> None:
        if selection.file:
            files[module] = selection.file
        if selection.note:
            submission.notes.append(selection.note)
        if selection.conflict:
            submission.conflicts[module] = selection.conflict

    for exercise in exercises:
        add_selection(exercise, select_exercise_file(course, upload, exercise))
    stub_files = [file for module, file in files.items() if is_stub_file(course, file, module)]
    _review_exercises(submission, exercises, upload, files, stub_files)

    uploads = [upload, *earlier_uploads]
    prerequisites = set(course.get_required_exercises(files))
    available_modules = {file.module for upload in uploads for file in upload.files}
    available_modules = {
        module for module in available_modules if all(map(str.isidentifier, module.split(".")))
    }
    available_modules = available_modules.union(course.exercises) - set(exercises)
    pending_files = list(files.values())
    # The list grows, since a helper module may import another.
    for importing_file in pending_files:
        if not available_modules:
            break
        imported_names = {"__init__", *prerequisites, *find_imported_names(importing_file.source)}
        for module in sorted(
            name for name in available_modules if get_import_name(name) in imported_names
        ):
            available_modules.remove(module)
            selection = _select_dependency(course, uploads, module, importing_file)
            add_selection(module, selection)
            if selection.file and len(files) <= MAX_MODULE_COUNT:
                pending_files.append(selection.file)

    for index, (module, file) in enumerate(files.items()):
        submission.sources[module] = file.source if index < MAX_MODULE_COUNT else OVER_LIMIT_SOURCE
        submission.paths[module] = file.path
    if len(files) > MAX_MODULE_COUNT and not submission.review_reason:
        submission.review_reason = f"The code exceeds the limit of {MAX_MODULE_COUNT} modules."
    return submission


def _read_directory(course: Course, directory: Path, root_name: str) -> Upload:
    entries = _list_python_files(course, directory)
    if not any(get_module_name(name, course.exercises) in course.exercises for name in entries):
        return read_upload(course, [(root_name, DiskEntry("", "directory", str(directory)))])
    subdirectories = {
        entry.name: entry for entry in list_directory(directory) if entry.kind == "directory"
    }
    while True:  # a package may import another
        upload = read_upload(
            course, [(f"{root_name}/{name}", entry) for name, entry in entries.items()]
        )
        names = find_package_names(course, upload, PurePosixPath(root_name))
        if not (new_names := sorted(names & subdirectories.keys())):
            return upload
        entries |= {name: subdirectories.pop(name) for name in new_names}


def _list_python_files(course: Course, directory: Path) -> dict[str, Entry]:
    """List the top level. A symlink counts only if its target is a file inside `directory`."""
    files: dict[str, Entry] = {}
    for entry in list_directory(directory):
        assert isinstance(entry, DiskEntry)
        if not entry.name.startswith(".") and get_module_name(entry.name, course.exercises):
            target = entry.path.resolve() if entry.kind == "link" else entry.path
            if target.is_file() and target.is_relative_to(directory):
                target_name = decode_file_name(target.name)
                files[entry.name] = DiskEntry(target_name, "file", str(target.parent))
    return files


def _review_exercises(
    submission: Submission,
    exercises: Sequence[str],
    upload: Upload,
    files: dict[str, SourceFile],
    stub_files: list[SourceFile],
) -> None:
    """Note missing exercises and stubs. Request a review if the code may be in another file."""
    missing_names = ", ".join(f"{exercise}.py" for exercise in exercises if exercise not in files)
    notes = [f"Not handed in: {missing_names}."] if missing_names else []
    for file in stub_files:
        notes.append(
            f"{file.path} is {'still a stub' if normalize_source(file.source) else 'empty'}."
        )
    notes += [
        f"{file.path} is damaged or too large."
        for file in files.values()
        if find_unreadable_kind(file.source)
    ]
    lacking_exercises = [
        name for name in exercises if name not in files or files[name] in stub_files
    ]
    misplaced_paths = [
        path for name in lacking_exercises for path in upload.misplaced_paths.get(name, [])
    ]
    if files and len(lacking_exercises) == len(exercises):  # any document may have the work
        misplaced_paths += upload.document_paths
    if submission.conflicts:
        submission.review_reason = next(iter(submission.conflicts.values())).reason
    elif notes and upload.unread_paths:
        unread_paths = format_paths(upload.unread_paths)
        submission.review_reason = f"{' '.join(notes)} Not opened: {unread_paths}."
    elif files and misplaced_paths:
        paths = format_paths(dict.fromkeys(misplaced_paths))
        submission.review_reason = f"{' '.join(notes)} The work may be in: {paths}."
    elif not files:
        sample_paths = format_paths(upload.sample_paths) or "no files"
        submission.review_reason = f"{' '.join(notes)} Found: {sample_paths}."
    if len({file.path.parent for file in files.values()}) > 1:
        paths = ", ".join(str(file.path) for file in files.values())
        notes.append(f"The files come from different directories: {paths}.")
    submission.notes += notes


def _select_dependency(
    course: Course, uploads: list[Upload], module: str, importing_file: SourceFile
) -> Selection:
    """Select an ungraded module from the first of `uploads` in which it is not a stub."""
    stub_file = None
    for upload in uploads:
        if module in course.exercises:
            selection = select_exercise_file(course, upload, module)
        else:
            selection = select_helper_file(upload, module, importing_file)
        if selection.conflict:
            return selection
        if selection.file and not is_stub_file(course, selection.file, module):
            origin_note = f"{module}.py is taken from {upload.origin}." if upload.origin else ""
            return replace(selection, note=f"{selection.note} {origin_note}".strip())
        stub_file = stub_file or selection.file
    note = f"{module}.py, which the graded code depends on, is still a stub." if stub_file else ""
    return Selection(stub_file, note)
