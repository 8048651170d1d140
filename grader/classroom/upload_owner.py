"""Verify that an upload has one owner, and is not the files of several students."""

import re
from collections import Counter
from itertools import combinations

from grader.classroom.lms.detection import parse_file_name
from grader.classroom.submitter import Submitter
from grader.course import Course
from grader.errors import ReviewRequiredError
from grader.submission.archive import is_zip
from grader.submission.file_selection import is_renamed_exercise
from grader.submission.module_names import get_module_name
from grader.submission.upload import SourceFile, Upload, read_upload

# Generic directory names, which do not identify a student.
GENERIC_NAME_PATTERN = re.compile(
    r"(exercises|solutions?|src|code|old|new|final|draft|backups?|copy|original|starter"
    r"|submission|attention.lab(.main)?)|(week|hw|v|version)[-_ ]?\d\d?"
)
# Narrower than COPY_AFFIX_PATTERN, since student-1 and student-2 are two students.
COPY_SUFFIX_PATTERN = re.compile(r"( ?\(\d\)|( -)? copy)+$")
FIX_HINT = "For multiple students, use one directory each. Otherwise, delete the duplicate."


def read_single_upload(course: Course, submitter: Submitter) -> Upload:
    """Raise ReviewRequiredError if the upload is unreadable, or may have several owners."""
    entries = [(submitter.get_upload_path(entry), entry) for entry in submitter.entries]
    upload = read_upload(course, entries)
    _reject_nested_download(upload)
    if submitter.download_format == "canvas":
        _reject_duplicate_attachments(course, submitter)
    if submitter.download_format in ("canvas", "directory"):  # other formats are unambiguous
        for exercise in course.exercises:
            _reject_sibling_submissions(course, upload, exercise)
    return upload


def normalize_owner_name(name: str) -> str:
    """hw, hw.zip and HW (2) all become hw."""
    return COPY_SUFFIX_PATTERN.sub("", name.casefold().removesuffix(".zip")[:255])


def _reject_nested_download(upload: Upload) -> None:
    parsed_names = (parse_file_name(part) for file in upload.files for part in file.path.parts)
    if len({parsed_name.student_id for parsed_name in parsed_names if parsed_name}) > 1:
        raise ReviewRequiredError(
            "The upload contains files of several students. Grade it as a separate class."
        )


def _reject_duplicate_attachments(course: Course, submitter: Submitter) -> None:
    """hw_1_401_work.zip and hw_1_402_work.zip parse as two files of the Canvas student "hw"."""
    name_counts = Counter(
        submitter.get_upload_path(entry)
        for entry in submitter.entries
        if is_zip(entry) or get_module_name(entry.name, course.exercises)
    )
    for name, count in name_counts.items():
        if count > 1:
            raise ReviewRequiredError(
                f"{count} files are named {name}, with different file ids. {FIX_HINT}"
            )


def _reject_sibling_submissions(course: Course, upload: Upload, exercise: str) -> None:
    """Reject two files for `exercise` whose paths diverge at names that could be students'."""
    files_with_parts = [
        (file, _list_owner_candidates(file, exercise))
        for file in upload.files
        if file.module == exercise or is_renamed_exercise(course, file, exercise)
    ]
    for (file_a, parts_a), (file_b, parts_b) in combinations(files_with_parts, 2):
        part_pairs = zip(parts_a, parts_b, strict=False)
        diverging_parts = next((pair for pair in part_pairs if pair[0] != pair[1]), ())
        if diverging_parts and not any(map(GENERIC_NAME_PATTERN.fullmatch, diverging_parts)):
            raise ReviewRequiredError(
                f"{exercise}.py has two paths: {file_a.path} and {file_b.path}. {FIX_HINT}"
            )


def _list_owner_candidates(file: SourceFile, exercise: str) -> list[str]:
    """Return the path parts that could name a student."""
    parts = [*file.path.parent.parts, *([] if file.module == exercise else [file.module])]
    return list(map(normalize_owner_name, parts))
