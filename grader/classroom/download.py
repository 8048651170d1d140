"""List the students in a directory or an LMS download, with the entries of each."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from grader.classroom import download_layout as layout
from grader.classroom.lms import ParsedFileName, canvas, gradescope
from grader.classroom.names import sanitize_text
from grader.classroom.submitter import Submitter, assign_unique_names
from grader.course import Course
from grader.errors import GraderError
from grader.submission.archive import (
    READ_ERRORS,
    DiskEntry,
    Entry,
    decode_file_name,
    list_archive,
    list_directory,
)
from grader.submission.module_names import get_module_name

SURROGATE_ESCAPE_PATTERN = re.compile("[\udc80-\udcff]")


@dataclass
class Download:
    origin: str  # its path, relative to the output directory
    submitters: list[Submitter] = field(default_factory=list)
    ignored_names: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[str]:
        notices = [f"Not a submission: {sanitize_text(name)}" for name in self.ignored_names]
        names = (submitter.name for submitter in self.submitters)
        if undecodable_names := list(filter(SURROGATE_ESCAPE_PATTERN.search, names)):
            notices.append(
                f"Names that are not UTF-8 ({len(undecodable_names)}) are shown as escape "
                "sequences, and match no gradebook. Windows can zip names in a local code page. "
                "Extract the zip on the machine that created it, and grade the directory or zip it "
                "again with UTF-8 names."
            )
        return notices


@contextmanager
def open_download(
    course: Course,
    path: Path,
    output_directory: Path,
    canvas_names: Mapping[str, str] = frozendict(),
) -> Iterator[Download]:
    """Open a directory or a zip archive. `output_directory` is skipped if it is inside `path`.

    `canvas_names` has the names of the Canvas user ids that are already known.
    """
    download = Download(_get_origin(path, output_directory))
    name, parent = decode_file_name(path.resolve().name), path.resolve().parent
    entry = DiskEntry(name, "directory" if path.is_dir() else "file", str(parent))
    if _is_single_upload(course, entry):
        yield _parse_download(course, download, [entry], path, canvas_names)
        return
    if path.is_dir():
        entries = list_directory(path)
        if output_directory.resolve().parent == path.resolve():
            entries = [entry for entry in entries if entry.name != output_directory.name]
        yield _parse_download(course, download, entries, path, canvas_names)
        return
    try:
        archive = zipfile.ZipFile(path)
    except READ_ERRORS as error:
        raise GraderError(f"{path} is neither a directory nor a valid zip ({error}).") from None
    with archive:
        yield _parse_download(course, download, list_archive(archive), path, canvas_names)


def _is_single_upload(course: Course, entry: Entry) -> bool:
    """Whether `entry` was taken out of an LMS's download. week_1_2027_all.zip was not."""
    if not (parsed_name := layout.parse_entry_name(entry)):
        return False
    if parsed_name.download_format == "moodle":
        return True
    is_code = bool(get_module_name(entry.name, course.exercises))
    return entry.kind == "file" and (is_code or parsed_name.is_late)


def _get_origin(path: Path, output_directory: Path) -> str:
    """A relative path stays the same when a directory that has both is moved or shared."""
    path = path.resolve()
    with suppress(ValueError):  # on Windows, the two may be on different drives
        path = path.relative_to(output_directory.resolve(), walk_up=True)
    return decode_file_name(path.as_posix())


def _parse_download(
    course: Course,
    download: Download,
    entries: list[Entry],
    path: Path,
    canvas_names: Mapping[str, str],
) -> Download:
    for section_path, children in layout.find_sections(course, entries, download.ignored_names):
        if layout.is_single_submission(course, children):
            raise GraderError(
                f"{path} contains one student's files. Pass its parent, with a directory for each "
                "student, or use `attnlab grade --dir`."
            )
        source = _format_source([*download.origin.split("/"), *section_path])
        _parse_section(course, download, children, source, canvas_names)
    if not download.submitters:
        raise GraderError(f"{path} contains no submissions.")
    assign_unique_names(download.submitters)
    download.submitters.sort(key=lambda submitter: submitter.display_name.casefold())
    return download


def _format_source(path_parts: list[str]) -> str:
    """A zip, the directory that it is extracted into and a wrapper of that name are one source."""
    names = (re.sub(r"(?i)\.zip$", "", part) for part in path_parts)
    return "/".join(*(parts if name == ".." else [name]) for name, parts in groupby(names))


def _parse_section(
    course: Course,
    download: Download,
    entries: list[Entry],
    source: str,
    canvas_names: Mapping[str, str],
) -> None:
    submitters = download.submitters
    parsed_names = _parse_entry_names(course, entries, canvas_names)
    groups = _read_gradescope_groups(entries)
    lms_submitters: dict[tuple[str, str, str], Submitter] = {}
    for entry in entries:
        if entry.name in groups:
            submitters += _create_group_submitters(entry.name, groups.pop(entry.name), [entry])
        elif parsed_name := parsed_names.get(entry.name):
            submitter = lms_submitters.setdefault(parsed_name[:3], Submitter(*parsed_name[:3]))
            submitter.entries.append(entry)
            submitter.parsed_names[entry.name] = parsed_name
        elif layout.is_submission_candidate(course, entry):
            name = entry.name if entry.kind == "directory" else Path(entry.name).stem
            submitters.append(Submitter("directory", name, entry.name, [entry], source=source))
        elif entry.name != gradescope.METADATA_FILE_NAME and not layout.is_system_entry(entry):
            download.ignored_names.append(entry.name)
    submitters += lms_submitters.values()
    for directory_name, members in groups.items():
        submitters += _create_group_submitters(directory_name, members, [])


def _parse_entry_names(
    course: Course, entries: list[Entry], canvas_names: Mapping[str, str]
) -> dict[str, ParsedFileName]:
    """Parse the names that an LMS generated."""
    parsed_names = {
        entry.name: parsed_name
        for entry in entries
        if (parsed_name := layout.parse_entry_name(entry))
    }
    canvas_keys = [key for key, name in parsed_names.items() if name.download_format == "canvas"]
    resolved_names = canvas.resolve_groups([parsed_names[key] for key in canvas_keys], canvas_names)
    parsed_names |= zip(canvas_keys, resolved_names, strict=True)
    # In a partly extracted download, a directory may have the name of a Canvas file.
    file_keys = {entry.name for entry in entries if entry.kind == "file"}
    parsed_files = [name for key, name in parsed_names.items() if key in file_keys]
    if _is_canvas_download(course, parsed_files, canvas_names):
        return parsed_names
    return {key: name for key, name in parsed_names.items() if name.download_format == "moodle"}


def _is_canvas_download(
    course: Course, parsed_files: list[ParsedFileName], canvas_names: Mapping[str, str]
) -> bool:
    students = {(parsed_name.student_name, parsed_name.student_id) for parsed_name in parsed_files}
    if len(students) != 1 or parsed_files[0].student_id in canvas_names:
        return bool(students)
    # hw_1_401_one.zip and hw_1_402_two.zip are two students, not two files of a class of one.
    file_names = [parsed_name.original_name for parsed_name in parsed_files]
    code_file_count = sum(
        name.lower().endswith(".zip") or bool(get_module_name(name, course.exercises))
        for name in file_names
    )
    return code_file_count < 2 or any(layout.is_exercise_name(course, name) for name in file_names)


def _read_gradescope_groups(entries: list[Entry]) -> dict[str, list[gradescope.GroupMember]]:
    for entry in entries:
        if entry.name == gradescope.METADATA_FILE_NAME and entry.kind == "file":
            return gradescope.read_groups(entry)
    return {}


def _create_group_submitters(
    directory_name: str, members: list[gradescope.GroupMember], entries: list[Entry]
) -> list[Submitter]:
    return [
        Submitter(
            "gradescope",
            member.get(":name") or directory_name,
            member.get(":sid") or member.get(":email") or directory_name,
            entries,
            email=member.get(":email", ""),
            group=directory_name if len(members) > 1 else "",
        )
        for member in members
    ]
