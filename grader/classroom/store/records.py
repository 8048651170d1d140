"""What the output directory stores about an assignment, and about each submitter."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from grader.classroom.lms import Lateness
from grader.classroom.lms.gradebook import GradebookStudent
from grader.classroom.review_flags import format_notes, get_review_reason
from grader.classroom.submitter import Submitter
from grader.report.json import JsonObject
from grader.result import Result

# Why an upload does not count.
type Disposition = Literal["replaced", "older", "flagged"]


@dataclass(frozen=True)
class Grading:
    result: Result
    score_key: str = ""  # a digest of everything that the score depends on
    course_version: str = ""
    previous_score: str = ""  # such as "14 of 15", if a regrade changed it
    # `result` as it was read. Its messages may be gone from the catalogues, so it is written back.
    stored_result: JsonObject | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class StoredUpload:
    """The files that were selected from one upload. Each dict is by module name."""

    origin: str = ""  # the download, relative to the output directory
    revision: int = 0  # greater in a later upload of the same submitter
    source_digests: dict[str, str] | None = None  # None for a result of release 1
    selection_key: str = ""  # a digest of everything that the selection depends on
    paths: dict[str, str] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)
    earlier_modules: tuple[str, ...] = ()  # those that came from --earlier
    notes: tuple[str, ...] = ()
    missing_file_advice: str = ""
    attachment: tuple[str, str] | None = None  # the id and the name of a Canvas file, for feedback
    lateness: Lateness = Lateness()
    rejection: str = ""  # why the files cannot be graded
    failure: str = ""  # why the grader's last attempt failed
    grading: Grading | None = None

    @property
    def review_reason(self) -> str:
        """Why this upload has no score, or "" if its result is the grade."""
        if self.rejection or not self.grading:
            return format_notes([self.rejection or self.failure or "Not graded yet."])
        if self.source_digests is None:
            return ""
        return get_review_reason(self.grading.result, self.conflicts, self.missing_file_advice)

    @property
    def score_text(self) -> str:
        """Such as "14 of 15", or "" if the upload is flagged."""
        if self.review_reason or not self.grading:
            return ""
        return f"{self.grading.result.score} of {self.grading.result.max_score}"


@dataclass(frozen=True)
class StudentRecord:
    submitter: Submitter
    upload: StoredUpload  # the one that counts
    history: tuple[tuple[Disposition, StoredUpload], ...] = ()  # in the order of arrival
    is_removed: bool = False


class GradebookEntry(NamedTuple):
    """What a run wrote into a gradebook for one student, before scaling."""

    score: Decimal | None  # None stands for an excusal
    max_score: int
    comment: str = ""


@dataclass
class ClassState:
    """Each dict is by file stem."""

    exercises: tuple[str, ...]
    seed_fingerprint: str | None
    lang: str = "en"
    late_penalty: str = ""
    is_complete: bool = False  # whether the last run reached its end
    roster: list[GradebookStudent] = field(default_factory=list)
    published_scores: dict[str, str] = field(default_factory=dict)
    gradebook_entries: dict[str, list[GradebookEntry]] = field(default_factory=dict)  # oldest first
