"""Read project files into memory, and write a set of files atomically."""

import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from grader.errors import GraderError
from grader.paths import PACKAGE_DIRECTORY, PROJECT_DIRECTORY
from grader.workspace.manifest import Files

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
ZIP_UNIX_SYSTEM = 3  # unzip ignores the file mode of an entry from any other system


def read_matching_files(patterns: Iterable[str]) -> Files:
    """`patterns` are relative to the repository root. One without a wildcard must match a file."""
    files = {}
    for pattern in patterns:
        root = PACKAGE_DIRECTORY.parent if pattern.startswith("grader/") else PROJECT_DIRECTORY
        if "*" not in pattern:
            files[pattern] = (root / pattern).read_bytes()
            continue
        for path in sorted(root.glob(pattern)):
            # Editors and file managers name their copies ".#x.py", "x copy.py" or "x.old.py".
            if path.stem.replace("-", "_").isidentifier():
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    return files


def read_template(name: str) -> bytes:
    # Text mode removes the carriage returns that git adds on Windows, which break a shell script.
    return (TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8").encode()


def load_pyproject() -> dict[str, Any]:
    return tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text(encoding="utf-8"))


def require_empty_directory(path: Path) -> None:
    """Raise GraderError unless `path` is an empty directory or does not exist."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise GraderError(f"{path} is not an empty directory. Specify a new or empty directory.")


def write_directory(files: Files, output_directory: Path) -> None:
    require_empty_directory(output_directory)
    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    # An existing directory is not replaced, since it may be a shell's working directory.
    is_existing = output_directory.exists()
    staging_parent = output_directory if is_existing else output_directory.parent
    with tempfile.TemporaryDirectory(prefix=".", dir=staging_parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "staging")
        for name, content in files.items():
            (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging_directory / name).write_bytes(content)
        if is_existing:
            for entry in list(staging_directory.iterdir()):
                entry.rename(output_directory / entry.name)
        else:
            staging_directory.rename(output_directory)


def write_zip(files: Files, output_path: Path) -> None:
    """Only the owner can read the archive. An entry that starts with a shebang is executable."""
    if output_path.exists():
        raise GraderError(
            f"{output_path} exists already. Remove it, or specify another path with --out."
        )
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=output_path.parent) as temporary_directory:
        staging_path = Path(temporary_directory, "staging")
        staging_path.touch(0o600)
        with zipfile.ZipFile(staging_path, "w") as archive:
            for name, content in files.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system = ZIP_UNIX_SYSTEM
                entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        staging_path.rename(output_path)
