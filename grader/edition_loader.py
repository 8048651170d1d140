"""Load the edition of a course: the instructor's, or a handout."""

from grader.course import Course
from grader.engine.edition import Edition
from grader.engine.recorded_reference import RecordedReference
from grader.submission.loader import load_submission


def load_edition(course: Course) -> Edition:
    if course.is_handout:
        return Edition(RecordedReference(course.recorded_directory))
    # A handout lacks these modules.
    from grader.private.hidden_inputs import HiddenInputGenerator
    from grader.private.live_reference import LiveReference

    solutions = load_submission(course, course.solutions_directory)
    return Edition(LiveReference(solutions.sources), HiddenInputGenerator)
