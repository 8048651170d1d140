"""One student, or one group, in a download or in the output directory."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from grader.classroom.lms import DownloadFormat, ParsedFileName
from grader.classroom.names import sanitize_text, strip_common_ends
from grader.submission.archive import Entry

MAX_STEM_LENGTH = 48


@dataclass(slots=True)
class Submitter:
    download_format: DownloadFormat
    name: str
    id: str  # the LMS's id, or the name of the student's directory
    entries: list[Entry] = field(default_factory=list, compare=False)
    parsed_names: dict[str, ParsedFileName] = field(default_factory=dict, compare=False)
    email: str = ""
    group: str = ""
    source: str = ""  # without an LMS id, the parent of the student's entry, relative to --out
    # These two are unique in the class.
    display_name: str = field(default="", compare=False)
    file_stem: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies this submitter in every run on one assignment."""
        lms_id = "" if self.source else self.email.casefold() or self.id
        return self.download_format, self.source, lms_id or self.name

    @property
    def is_late(self) -> bool:
        return any(parsed_name.is_late for parsed_name in self.parsed_names.values())

    def get_upload_path(self, entry: Entry) -> str:
        """Return the path of one of `entries` within the upload, without the LMS's prefix."""
        if parsed_name := self.parsed_names.get(entry.name):
            return parsed_name.original_name
        return "" if entry.kind == "directory" else entry.name


def assign_unique_names(submitters: list[Submitter]) -> None:
    """Set each `display_name`, and each empty `file_stem`. Stems differ in more than case."""
    display_names: set[str] = set()
    for namesakes in group_namesakes(submitters):
        sections = strip_common_ends([submitter.source.split("/") for submitter in namesakes])
        for submitter, section in zip(namesakes, sections, strict=True):
            name = sanitize_text(submitter.name)
            if len(namesakes) > 1:
                name += f" ({sanitize_text('/'.join(section) or submitter.id)})"
            candidates = (f"{name} #{number}" if number > 1 else name for number in count(1))
            submitter.display_name = next(name for name in candidates if name not in display_names)
            display_names.add(submitter.display_name)
    stems = {submitter.file_stem.casefold() for submitter in submitters if submitter.file_stem}
    for submitter in submitters:
        if not submitter.file_stem:
            stem = derive_file_stem(
                submitter.display_name
                if submitter.download_format == "directory"
                else sanitize_text(f"{submitter.name}_{submitter.id}")
            )
            candidates = (f"{stem}.{number}" if number > 1 else stem for number in count(1))
            submitter.file_stem = next(stem for stem in candidates if stem.casefold() not in stems)
            stems.add(submitter.file_stem.casefold())


def group_namesakes(submitters: list[Submitter]) -> list[list[Submitter]]:
    submitters_by_name = defaultdict(list)
    for submitter in submitters:
        submitters_by_name[sanitize_text(submitter.name).casefold()].append(submitter)
    return list(submitters_by_name.values())


def derive_file_stem(name: str) -> str:
    stem = re.sub(r"[^\w-]", "_", name)[:MAX_STEM_LENGTH]
    if stem and stem == name.replace(" ", "_"):
        return stem
    return f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
