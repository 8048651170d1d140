"""Load a student's files into a Submission, by the same rules for one student and for a class."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from grader.errors import GraderError

type Sources = dict[str, bytes]  # by module name

MAX_SOURCE_BYTES = 1 << 20
MAX_MODULE_COUNT = 25


@dataclass(frozen=True)
class Conflict:
    """Files with different contents that could each be the same module."""

    paths: list[PurePosixPath]
    reason: str  # in English, for the instructor


@dataclass
class Submission:
    """The modules to grade. The other fields record how they were selected from an upload."""

    sources: Sources = field(default_factory=dict)
    paths: dict[str, PurePosixPath] = field(default_factory=dict)  # by module name
    conflicts: dict[str, Conflict] = field(default_factory=dict)  # by module name
    notes: list[str] = field(default_factory=list)
    review_reason: str = ""  # if set, a score for this submission must not be recorded


def require_directory(path: Path) -> None:
    if not path.is_dir():
        raise GraderError(f"{path} is not a directory. Name the one that has the exercise files.")
