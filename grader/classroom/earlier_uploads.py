"""Find a student's uploads in the downloads of earlier weeks."""

from collections import Counter
from collections.abc import Iterable

from grader.classroom.download import Download
from grader.classroom.names import normalize_name, sanitize_text
from grader.classroom.submitter import Submitter
from grader.classroom.upload_owner import read_single_upload
from grader.course import Course
from grader.errors import ReviewRequiredError
from grader.submission.upload import Upload


class EarlierUploadIndex:
    def __init__(
        self,
        course: Course,
        earlier_downloads: dict[str, Download],
        current_download: Download,
        enrolled_names: Iterable[str],
    ) -> None:
        """`earlier_downloads` is by path, oldest first. `enrolled_names` is from the gradebook."""
        self._course = course
        self._submitters_by_origin = {
            origin: {_get_identity(submitter): submitter for submitter in download.submitters}
            for origin, download in reversed(earlier_downloads.items())
        }
        # An identity that two students share in any roster is never matched.
        self._ambiguous_identities: set[str] = set()
        if earlier_downloads:
            downloads = [current_download, *earlier_downloads.values()]
            rosters = [list(map(_get_identity, download.submitters)) for download in downloads]
            for roster in [*rosters, [f"name {name}" for name in enrolled_names]]:
                identity_counts = Counter(map(normalize_name, roster))
                self._ambiguous_identities |= {
                    key for key, count in identity_counts.items() if count > 1
                }

    def read_uploads(self, submitter: Submitter) -> tuple[list[Upload], str]:
        """Return the earlier uploads, newest first, and the advice for a file that they lack."""
        if not self._submitters_by_origin:
            return [], "Pass the earlier submissions with --earlier."
        identity = _get_identity(submitter)
        if not identity or normalize_name(identity) in self._ambiguous_identities:
            return [], "Earlier submissions are not used: the student's name is not unique."
        uploads: list[Upload] = []
        for origin, submitters in self._submitters_by_origin.items():
            if earlier_submitter := submitters.get(identity):
                try:
                    upload = read_single_upload(self._course, earlier_submitter)
                except ReviewRequiredError as error:  # an older upload must not replace this one
                    return uploads, f"In {origin}: {error}"
                upload.origin = f"{earlier_submitter.file_stem} in {origin}"
                uploads.append(upload)
        return uploads, "No earlier submission of this student contains the file."


def _get_identity(submitter: Submitter) -> str:
    """Return a key that is the same in every assignment, or "" for an anonymous submitter."""
    if submitter.download_format == "canvas":
        return "" if submitter.id.startswith("anon_") else f"canvas {submitter.id}"
    if submitter.download_format == "gradescope":
        return f"gradescope {submitter.email.casefold() or submitter.id}"
    # Moodle's participant ids differ between assignments, so only the name is stable.
    name = sanitize_text(submitter.name)
    return "" if name == "Participant" else f"name {name}"
