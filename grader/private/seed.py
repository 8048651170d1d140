"""The seed from which hidden inputs are generated."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

lazy import platformdirs

from grader.errors import GraderError, SeedStorageError

SEED_VARIABLE = "ATTNLAB_SEED"


def load_seed() -> str:
    """Return the seed in the environment, or else the stored seed, which is created if absent."""
    if SEED_VARIABLE in os.environ:
        # CI replaces a secret that was never set with an empty string.
        return _require_nonempty(os.environ[SEED_VARIABLE], SEED_VARIABLE)
    try:
        path = get_seed_path()
        if not path.exists():
            _create_seed_file(path)
    except (OSError, RuntimeError) as error:
        raise SeedStorageError(
            f"Cannot store the hidden seed: {error}. Set {SEED_VARIABLE}."
        ) from None
    try:
        return _require_nonempty(path.read_text(encoding="utf-8-sig"), str(path))
    except (OSError, UnicodeError) as error:
        raise GraderError(f"Cannot read {path}: {error}. Set {SEED_VARIABLE}.") from None


def get_seed_path() -> Path:
    """Return a path outside any repository. Raise RuntimeError if there is no home directory."""
    if sys.platform == "darwin":  # platformdirs would move it whenever XDG_CONFIG_HOME is set
        return Path.home() / "Library/Application Support/attnlab/seed"
    return platformdirs.user_config_path("attnlab", appauthor=False, roaming=True) / "seed"


def generate_seed() -> str:
    return os.urandom(16).hex()


def _create_seed_file(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
        print(generate_seed(), file=temporary_file, flush=True)
        # A hard link is atomic, and never replaces a seed that another process just created.
        with suppress(FileExistsError):
            os.link(temporary_file.name, path)


def _require_nonempty(seed: str, source_name: str) -> str:
    if not seed.strip():
        raise GraderError(f"{source_name} is empty. Set it to the hidden seed, or remove it.")
    return seed.strip()
