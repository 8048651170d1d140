"""The location of this installation: a checkout, a student handout or an installed wheel."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# A wheel stores the repository's top-level files inside the package.
_BUNDLE_DIRECTORY = PACKAGE_DIRECTORY / "bundle"
PROJECT_DIRECTORY = _BUNDLE_DIRECTORY if _BUNDLE_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parent
