"""The list of submitters in a Gradescope export."""

from collections.abc import Iterator
from typing import Any

lazy import yaml

from grader.errors import GraderError, ReviewRequiredError
from grader.submission.archive import READ_ERRORS, Entry

METADATA_FILE_NAME = "submission_metadata.yml"
type GroupMember = dict[str, str]  # may have the keys ":name", ":sid" and ":email"


def read_groups(metadata_file: Entry) -> dict[str, list[GroupMember]]:
    """Return the members of each submission's group, by directory name."""
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    groups: dict[str, dict[int, GroupMember]] = {}
    try:
        with metadata_file.open_stream() as stream:
            for key_path, value in _iterate_scalars(yaml.parse(stream, loader)):
                match key_path:
                    case [str(directory), ":submitters", int(index), str(key)]:
                        groups.setdefault(directory, {}).setdefault(index, {})[key] = value.strip()
    except (yaml.YAMLError, ReviewRequiredError, *READ_ERRORS) as error:
        raise GraderError(f"{metadata_file.name} cannot be read: {error}") from None
    if not groups:
        raise GraderError(
            f"{metadata_file.name} names no :submitters:. Export the submissions again."
        )
    return {directory: list(members.values()) for directory, members in groups.items()}


def _iterate_scalars(events: Iterator[Any]) -> Iterator[tuple[list[str | int | None], str]]:
    """Yield each scalar with the keys and indices that lead to it.

    The file also contains every attempt's result, and loading it would take 100 times its size.
    """
    key_path: list[str | int | None] = []  # None where a mapping's next event is a key
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            key_path.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            key_path.pop()
        elif isinstance(event, yaml.ScalarEvent) and key_path:
            if key_path[-1] is None:
                key_path[-1] = event.value
                continue
            yield key_path, event.value
        if key_path:
            key_path[-1] = key_path[-1] + 1 if isinstance(key_path[-1], int) else None
