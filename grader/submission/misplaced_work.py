"""Recognize the files that are never graded, but may have the work that an exercise lacks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from grader.course import Course
from grader.errors import ReviewRequiredError
from grader.submission import MAX_SOURCE_BYTES
from grader.submission.archive import READ_ERRORS, Entry, TreeWalker, read_entry
from grader.submission.module_names import get_module_name
from grader.submission.stub_detection import is_stub_module

# Whatever its name, such a file is searched for the functions of each exercise.
TEXT_SUFFIXES = ("", ".bak", ".md", ".old", ".orig", ".py~", ".save", ".text", ".txt")
DOCUMENT_SUFFIXES = (".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf")


def find_possible_exercises(course: Course, file_name: str, entry: Entry) -> list[str]:
    """Return the exercises that the file `entry` is named after or defines a function of.

    A copy of an exercise's stub is not work.
    """
    name_words = re.sub(r"[\W\d_]+", "_", f"_{file_name.lower()}_")
    name_words = name_words.replace("_attention_lab_", "_")  # the course, not the exercise
    named_exercises = [name for name in course.exercises if f"_{name}_" in name_words]
    content = b""
    if named_exercises or PurePosixPath(file_name).suffix.lower() in TEXT_SUFFIXES:
        with suppress(ReviewRequiredError, *READ_ERRORS):
            content = read_entry(entry, MAX_SOURCE_BYTES)
            if not content.strip():
                return []
    defined_names = {name.decode() for name in re.findall(rb"\bdef (\w+)", content)}
    exercises = []
    for exercise in course.exercises:
        task_names = {task.name for task in course.get_tasks([exercise])}
        is_related = exercise in named_exercises or task_names & defined_names
        if is_related and not (task_names & defined_names and is_stub_module(content, task_names)):
            exercises.append(exercise)
    return exercises


def find_clone_exercise_files(
    course: Course, path: PurePosixPath, directory: Entry
) -> Iterator[tuple[PurePosixPath, Entry]]:
    """Yield the exercise files that a student added to `directory`, which is beside exercises/.

    The course has no build/, and owns the subdirectories of every other such directory.
    """
    is_build = directory.name.lower() == "build"
    tree_walker, pending_directories = TreeWalker(), [(path, directory)]
    with suppress(ReviewRequiredError, *READ_ERRORS):
        for parent_path, parent in pending_directories:
            for entry in tree_walker.list_contents(parent):
                module = get_module_name(entry.name, course.exercises)
                if entry.kind == "directory" and is_build and entry.name != "grader":
                    pending_directories.append((parent_path / entry.name, entry))
                if entry.kind != "file" or module not in course.exercises:
                    continue
                if not (parent.name == "solutions" and _is_solution(course, entry)):
                    yield parent_path / entry.name, entry


def _is_solution(course: Course, entry: Entry) -> bool:
    path = course.solutions_directory / entry.name
    lines = read_entry(entry, MAX_SOURCE_BYTES).splitlines()
    return path.is_file() and path.read_bytes().splitlines() == lines
