"""Write similarity.html for the submissions that an output directory stores."""

from grader.classroom.class_summary import ClassSummary, list_source_loaders
from grader.classroom.names import sanitize_text
from grader.classroom.similarity.comparison import Author
from grader.classroom.similarity.page import render_similarity_page
from grader.classroom.store.directory import STATE_DIRECTORY, ResultStore
from grader.course import Course
from grader.errors import GraderError

SIMILARITY_FILE, CACHE_FILE = "similarity.html", "similarity-features.npz"


def write_similarity_page(course: Course, summary: ClassSummary, store: ResultStore) -> None:
    """A failure is recorded in `summary.errors`, since the grades do not depend on this page."""
    authors = [
        Author(sanitize_text(row.owner.group) or row.owner.display_name, loader, row.report_path)
        for row, loader in list_source_loaders(store, summary.grades.rows)
        if row.owner
    ]
    cache_path = store.directory / STATE_DIRECTORY / CACHE_FILE
    notice_count = len(store.backup_notices)
    try:
        page = render_similarity_page(course, summary.grades.exercises, authors, cache_path)
        summary.written_paths.append(store.write_summary(SIMILARITY_FILE, page))
    except (GraderError, OSError) as error:
        summary.errors.append(f"{SIMILARITY_FILE} is not updated: {error}")
    summary.notices += store.backup_notices[notice_count:]
