"""The features of each source, stored so that a rerun parses only new sources."""

import hashlib
import sys
import zipfile
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np

from grader.classroom.similarity import features
from grader.workspace.file_sync import replace_files

NO_FEATURES = np.empty(0, np.uint32)


class FeatureCache:
    def __init__(self, task_names: Collection[str], path: Path | None = None) -> None:
        self._task_names, self._path = task_names, path
        # Every key depends on all that determines a feature, so a stale entry is never found.
        settings = [sys.version, np.__version__, sorted(task_names)]
        self._hasher = hashlib.sha256(Path(features.__file__).read_bytes() + str(settings).encode())
        self._stored_features: dict[bytes, np.ndarray] = {}
        self._used_features: dict[bytes, np.ndarray] = {}
        # A missing or damaged cache is rebuilt.
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            if path:
                self._stored_features = _read_features(path)

    def get_features(self, source: bytes) -> np.ndarray | None:
        """Return the distinct features in ascending order, or None if `source` does not parse."""
        hasher = self._hasher.copy()
        hasher.update(source)
        key = hasher.digest()
        if key not in self._used_features:
            if key in self._stored_features:
                self._used_features[key] = self._stored_features[key]
            elif tree := features.parse_source(source):
                all_features, _ = features.extract_features(tree, self._task_names)
                self._used_features[key] = merge_features([all_features])
        return self._used_features.get(key)

    def save_features(self) -> None:
        """Store only the entries that this run used."""
        if self._path and self._used_features.keys() != self._stored_features.keys():
            arrays, stream = list(self._used_features.values()), BytesIO()
            np.savez(
                stream,
                keys=np.array([list(key) for key in self._used_features], np.uint8),
                ends=np.cumsum(list(map(len, arrays))),
                features=np.concatenate([NO_FEATURES, *arrays]),
            )
            replace_files(self._path.parent, {self._path.name: stream.getvalue()})


def merge_features(arrays: Collection[np.ndarray]) -> np.ndarray:
    """Return the sorted union. For arrays this small, np.unique is several times slower."""
    merged = np.sort(np.concatenate([NO_FEATURES, *arrays]))
    return np.concatenate([merged[:1], merged[1:][merged[1:] != merged[:-1]]])


def _read_features(path: Path) -> dict[bytes, np.ndarray]:
    with path.open("rb") as stream, np.load(stream) as archive:
        arrays = np.split(archive["features"], archive["ends"][:-1])
        return dict(zip(map(bytes, archive["keys"]), arrays, strict=True))
