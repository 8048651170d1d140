"""release.json: what a handout contains, and which versions of its files were ever published."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from grader.errors import GraderError

type Files = dict[str, bytes]  # by relative POSIX path

MANIFEST_NAME = "release.json"
MANIFEST_FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    exercises: list[str] = field(default_factory=list)
    solutions: list[str] = field(default_factory=list)  # exercises whose solutions are published
    url: str = ""  # the git repository that students update from
    release_ids: list[str] = field(default_factory=list)  # oldest first; the last is this release
    digests: dict[str, str] = field(default_factory=dict)  # by path
    # By path, including removed files. A student may skip any number of releases.
    earlier_digests: dict[str, list[str]] = field(default_factory=dict)

    def get_published_digests(self, path: str) -> set[str]:
        current_digests = [self.digests[path]] if path in self.digests else []
        return {*current_digests, *self.earlier_digests.get(path, [])}

    @property
    def published_paths(self) -> set[str]:
        return self.digests.keys() | self.earlier_digests.keys()


def compute_digest(content: bytes) -> str:
    """Ignore CRLF line endings, which git adds on Windows."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def build_next_manifest(
    previous: Manifest, files: Files, exercises: list[str], solutions: list[str], url: str
) -> Manifest:
    digests = {path: compute_digest(content) for path, content in sorted(files.items())}
    release_ids = previous.release_ids
    if digests != previous.digests:
        release_ids = [*release_ids, compute_digest(json.dumps([release_ids, digests]).encode())]
    earlier_digests = {
        path: sorted(path_digests)
        for path in sorted(previous.published_paths)
        if (path_digests := previous.get_published_digests(path) - {digests.get(path)})
    }
    return Manifest(exercises, solutions, url, release_ids, digests, earlier_digests)


def serialize_manifest(manifest: Manifest) -> bytes:
    json_object = {
        "format": MANIFEST_FORMAT,
        "exercises": manifest.exercises,
        "solutions": manifest.solutions,
        "url": manifest.url,
        "releases": manifest.release_ids,
        "files": manifest.digests,
        "earlier_files": manifest.earlier_digests,
    }
    return (json.dumps(json_object, indent=1) + "\n").encode()


def deserialize_manifest(content: bytes, location: object) -> Manifest:
    """Raise GraderError, naming `location`, unless `content` is a manifest with safe paths."""
    try:
        json_object = json.loads(content)
        if json_object["format"] != MANIFEST_FORMAT:
            raise ValueError(f"format is {json_object['format']!r}, not {MANIFEST_FORMAT}")
        manifest = Manifest(
            exercises=list(json_object["exercises"]),
            solutions=list(json_object["solutions"]),
            url=str(json_object["url"]),
            release_ids=list(json_object["releases"]),
            digests=dict(json_object["files"]),
            earlier_digests=dict(json_object["earlier_files"]),
        )
        if not manifest.release_ids:
            raise ValueError("releases is empty")
        for path in manifest.published_paths:
            parts = PurePosixPath(path.lower()).parts
            if not parts or {"/", "//", "..", ".git"} & set(parts) or re.search(r"[\\:]", path):
                raise ValueError(f"{path!r} is not a path inside a handout")
    except (ValueError, LookupError, TypeError) as error:
        raise GraderError(f"{MANIFEST_NAME} in {location} is invalid: {error}") from None
    return manifest
