"""Match the submitters of a download with those that the output directory already has."""

from collections import Counter
from dataclasses import replace

from grader.classroom.submitter import Submitter, assign_unique_names


def merge_submitters(
    stored_submitters: list[Submitter], new_submitters: list[Submitter]
) -> list[tuple[Submitter, list[Submitter]]]:
    """Return each owner of a record, with its submitters in the download.

    An owner keeps its file stem, and takes the download's name.
    """
    stored_by_stem = {submitter.file_stem: submitter for submitter in stored_submitters}
    # a/ and a.zip have one key, but in one download they are two students.
    distinct_submitters = {(each.key, each.name, each.id) for each in new_submitters}
    new_counts = Counter(key for key, _, _ in distinct_submitters)
    stored_counts = Counter(submitter.key for submitter in stored_submitters)

    def get_identity(submitter: Submitter) -> tuple[str, ...]:
        is_shared = max(new_counts[submitter.key], stored_counts[submitter.key]) > 1
        return (*submitter.key, submitter.name, submitter.id) if is_shared else submitter.key

    stored_by_identity = {get_identity(each): each for each in stored_submitters}
    new_by_identity: dict[tuple[str, ...], list[Submitter]] = {}
    for submitter in new_submitters:  # a student may be in the downloads of two sections
        new_by_identity.setdefault(get_identity(submitter), []).append(submitter)
    release_1_stems = _match_release_1_stems(stored_submitters, new_submitters)
    owners = []
    for identity, submitters in new_by_identity.items():
        stored_submitter = stored_by_identity.get(identity)
        if not stored_submitter and submitters[0].file_stem in release_1_stems:
            stored_submitter = stored_by_stem.get(submitters[0].file_stem)
        file_stem = stored_submitter.file_stem if stored_submitter else ""
        stored_by_stem.pop(file_stem, None)
        owner = replace(submitters[0], entries=[], parsed_names={}, file_stem=file_stem)
        owners.append((owner, submitters))
    owners += [(submitter, []) for submitter in stored_by_stem.values()]
    assign_unique_names([owner for owner, _ in owners])
    return sorted(owners, key=lambda pair: pair[0].display_name.casefold())


def _match_release_1_stems(
    stored_submitters: list[Submitter], new_submitters: list[Submitter]
) -> set[str]:
    """Return the file stems of the results of release 1 whose students are in the download.

    Release 1 stored no path. A section is one that it graded if most of the names match, and
    a single match among several stored rows may be a namesake.
    """
    stems = {each.file_stem for each in stored_submitters if _is_from_release_1(each)}
    matches = [each for each in new_submitters if each.file_stem in stems]
    match_counts = Counter(each.source for each in matches)
    section_sizes = Counter(each.source for each in new_submitters)

    def is_graded_section(source: str) -> bool:
        match_count, stored_count = match_counts[source], len(stored_submitters)
        has_majority = 2 * match_count > min(section_sizes[source], stored_count)
        return has_majority and match_count >= min(2, stored_count)

    return {each.file_stem for each in matches if not each.source or is_graded_section(each.source)}


def _is_from_release_1(submitter: Submitter) -> bool:
    """Release 1 identified a student only by the file stem."""
    download_format = submitter.download_format
    return download_format == "unknown" or (download_format == "directory" and not submitter.source)
