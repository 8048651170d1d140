"""Find the directories of a download whose entries are students: under wrappers, in sections."""

from contextlib import suppress
from pathlib import Path

from grader.classroom.lms import ParsedFileName, gradescope
from grader.classroom.lms.detection import parse_file_name
from grader.classroom.upload_owner import GENERIC_NAME_PATTERN, normalize_owner_name
from grader.course import Course
from grader.errors import ReviewRequiredError
from grader.submission.archive import (
    MAX_DIRECTORY_DEPTH,
    READ_ERRORS,
    Entry,
    TreeWalker,
    is_system_file,
    is_zip,
)
from grader.submission.file_selection import is_renamed_exercise
from grader.submission.module_names import get_module_name
from grader.submission.upload import read_upload

# A top-level file with any other suffix gets a row, since it may be a submission.
IGNORED_SUFFIXES = ("", ".csv", ".html", ".json", ".log", ".md", ".txt", ".xlsx", ".yml")

type Section = tuple[tuple[str, ...], list[Entry]]  # its path in the download, and its entries


def find_sections(course: Course, entries: list[Entry], ignored_names: list[str]) -> list[Section]:
    """Return one section, unless every entry of the class is itself a class."""
    path, entries = _unwrap_class(course, entries, ignored_names) or ((), entries)
    if not (sections := _list_sections(course, entries)):
        return [(path, entries)]
    ignored_names += [
        entry.name for entry in entries if entry.name not in sections and not is_system_entry(entry)
    ]
    return [((*path, name, *subpath), children) for name, (subpath, children) in sections.items()]


def parse_entry_name(entry: Entry) -> ParsedFileName | None:
    is_apple_double = entry.name.startswith("._")
    return None if is_apple_double else parse_file_name(entry.name)


def is_single_submission(course: Course, entries: list[Entry]) -> bool:
    candidate_entries = _filter_candidates(course, entries)
    if any(entry.name == "exercises" for entry in candidate_entries):
        return True
    has_exercise = any(is_exercise_name(course, entry.name) for entry in candidate_entries)
    return has_exercise and not any(map(_is_container, candidate_entries))


def is_submission_candidate(course: Course, entry: Entry) -> bool:
    if parse_entry_name(entry):
        return True
    return not is_system_file(entry.name) and (
        entry.kind != "file"
        or Path(entry.name).suffix.lower() not in IGNORED_SUFFIXES
        or bool(get_module_name(entry.name, course.exercises))
    )


def is_system_entry(entry: Entry) -> bool:
    """A hidden directory other than .git may be a student's, so it is not skipped silently."""
    is_hidden_directory = entry.kind == "directory" and entry.name.startswith(".")
    return is_system_file(entry.name) and (entry.name == ".git" or not is_hidden_directory)


def is_exercise_name(course: Course, file_name: str) -> bool:
    return get_module_name(file_name, course.exercises) in course.exercises


def _unwrap_class(
    course: Course, entries: list[Entry], ignored_names: list[str], path: tuple[str, ...] = ()
) -> Section | None:
    """Descend into a sole directory or zip. Return None if it contains just one student's files."""
    if _has_lms_entries(entries):
        return path, entries
    if path and _has_student_files(course, entries):
        return None
    candidate_entries = [
        entry for entry in _filter_candidates(course, entries) if entry.name != ".."
    ]
    container_entries = list(filter(_is_container, candidate_entries))
    if len(container_entries) > 1:
        return path, entries
    if len(candidate_entries) > 1 or not container_entries or len(path) == MAX_DIRECTORY_DEPTH:
        return None
    [wrapper_entry] = container_entries
    # An unreadable wrapper counts as one student's upload, which is flagged later.
    with suppress(ReviewRequiredError, *READ_ERRORS):
        children, child_path = _list_children(wrapper_entry), (*path, wrapper_entry.name)
        if section := _unwrap_class(course, children, ignored_names, child_path):
            ignored_names += [
                entry.name
                for entry in entries
                if entry is not wrapper_entry and not is_system_entry(entry)
            ]
            return section
    return None


def _list_sections(course: Course, entries: list[Entry]) -> dict[str, Section]:
    """No entry may look like a student's upload, and at least half must have several students."""
    if _has_lms_entries(entries):
        return {}
    sections: dict[str, Section] = {}
    for entry in _filter_candidates(course, entries):
        try:
            children = _list_children(entry) if _is_container(entry) else []
        except (ReviewRequiredError, *READ_ERRORS):
            return {}
        if not _filter_candidates(course, children) or _has_student_files(course, children):
            return {}
        sections[entry.name] = _unwrap_class(course, children, []) or ((), children)
    class_count = sum(_has_several_students(course, children) for _, children in sections.values())
    return sections if 2 * class_count >= len(sections) else {}


def _has_several_students(course: Course, entries: list[Entry]) -> bool:
    """Whether an LMS names several, or entries that could be students' have the same exercise."""
    parsed_names = filter(None, map(parse_entry_name, entries))
    student_ids = {parsed_name.student_id for parsed_name in parsed_names}
    if len(student_ids) > 1 or _has_gradescope_metadata(entries):
        return True
    entries_by_owner = {
        owner: entry
        for entry in _filter_candidates(course, entries)
        if not GENERIC_NAME_PATTERN.fullmatch(owner := normalize_owner_name(entry.name))
    }
    found_exercises: set[str] = set()
    for entry in entries_by_owner.values() if len(entries_by_owner) > 1 else []:
        with suppress(ReviewRequiredError):
            files = read_upload(course, [(entry.name, entry)]).files
            exercises = {
                exercise
                for exercise in course.exercises
                for file in files
                if file.module == exercise or is_renamed_exercise(course, file, exercise)
            }
            if exercises & found_exercises:
                return True
            found_exercises |= exercises
    return False


def _has_lms_entries(entries: list[Entry]) -> bool:
    return any(map(parse_entry_name, entries)) or _has_gradescope_metadata(entries)


def _has_gradescope_metadata(entries: list[Entry]) -> bool:
    return any(entry.name == gradescope.METADATA_FILE_NAME for entry in entries)


def _has_student_files(course: Course, entries: list[Entry]) -> bool:
    return any(
        entry.name in ("exercises", ".git") or is_exercise_name(course, entry.name)
        for entry in entries
    )


def _filter_candidates(course: Course, entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if is_submission_candidate(course, entry)]


def _list_children(entry: Entry) -> list[Entry]:
    return TreeWalker().list_contents(entry) if is_zip(entry) else entry.list_children()


def _is_container(entry: Entry) -> bool:
    return entry.kind == "directory" or is_zip(entry)
