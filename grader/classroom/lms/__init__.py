"""The file formats of learning management systems (LMS): downloads and gradebooks."""

from typing import Literal, NamedTuple

# A result of release 1 does not record its format.
type DownloadFormat = Literal["canvas", "moodle", "gradescope", "directory", "unknown"]


class ParsedFileName(NamedTuple):
    """The fields that an LMS encodes in the name of a downloaded file."""

    download_format: DownloadFormat
    student_name: str
    student_id: str
    original_name: str  # the name that the student gave the file; empty for a directory
    is_late: bool = False
    attachment_id: str = ""  # only Canvas has one


class Lateness(NamedTuple):
    """What the LMS says about an upload. A field is None where it says nothing."""

    is_late: bool | None = None
    seconds: int | None = None
