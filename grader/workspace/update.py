"""Update a student's handout from the instructor's repository, zip archive or directory."""

import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path

from grader.errors import GraderError
from grader.i18n import escape_nonprintable, format_message
from grader.paths import PROJECT_DIRECTORY
from grader.report.terminal import format_command
from grader.workspace.file_sync import SyncPlan, apply_sync, plan_sync
from grader.workspace.manifest import MANIFEST_NAME, Files, Manifest, deserialize_manifest


def update_handout(source: str | None, lang: str) -> str:
    """Return the report. `source` defaults to the manifest's URL, and then to git's `origin`."""
    directory = _find_handout_directory(lang)
    installed = deserialize_manifest((directory / MANIFEST_NAME).read_bytes(), directory)
    is_source_known = bool(source or installed.url)
    source = source or installed.url or _get_origin_url(directory, lang)
    incoming, files = _read_release(source, lang)
    if not is_source_known and incoming.release_ids[-1] in installed.release_ids:
        # In a repository made from a template, `origin` is the student's own.
        return _format_line(lang, "origin_unchanged", source=source)
    if incoming.release_ids[-1] in installed.release_ids[:-1]:
        raise GraderError(_format_line(lang, "older_release", source=source))
    plan = plan_sync(directory, installed, incoming, files)
    report = _format_report(installed, plan, lang)  # before this program's own files change
    apply_sync(directory, plan)
    return report


def _find_handout_directory(lang: str) -> Path:
    for directory in (Path.cwd(), *Path.cwd().parents, PROJECT_DIRECTORY):
        if (directory / MANIFEST_NAME).is_file() and (directory / "grader/recorded").is_dir():
            return directory
    raise GraderError(_format_line(lang, "not_in_handout"))


def _get_origin_url(directory: Path, lang: str) -> str:
    if (directory / ".git").exists():
        process = _run_git(lang, "-C", str(directory), "remote", "get-url", "origin")
        if process.returncode == 0:
            return process.stdout.strip()
    raise GraderError(_format_line(lang, "no_source"))


def _read_release(source: str, lang: str) -> tuple[Manifest, Files]:
    try:
        with _open_source(source, lang) as root:
            # A downloaded archive usually has the handout in a directory of its own.
            candidates = [root, *(entry for entry in root.iterdir() if entry.is_dir())]
            if not (root / MANIFEST_NAME).is_file():
                candidates = [entry for entry in candidates if (entry / MANIFEST_NAME).is_file()]
                if len(candidates) != 1:
                    raise GraderError(_format_line(lang, "not_a_release", source=source))
            root = candidates[0]
            manifest = deserialize_manifest((root / MANIFEST_NAME).read_bytes(), source)
            # An instructor may delete a file, and a file manager may omit the hidden ones.
            names = [name for name in manifest.digests if (root / name).is_file()]
            for name in sorted(manifest.digests.keys() - names):
                if name.startswith(("grader/", "exercises/")):
                    raise GraderError(_format_line(lang, "incomplete", source=source, file=name))
            return manifest, {name: (root / name).read_bytes() for name in names}
    except (zipfile.BadZipFile, zlib.error, OSError) as error:
        raise GraderError(_format_line(lang, "read_error", source=source, cause=error)) from None


@contextmanager
def _open_source(source: str, lang: str) -> Iterator[Traversable]:
    path = Path(source).expanduser()
    if path.is_file() or source.lower().endswith(".zip"):
        if "://" in source:
            raise GraderError(_format_line(lang, "download_first"))
        with zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive)
    elif path.is_dir() and not (path / "HEAD").is_file():  # a bare repository has HEAD
        yield path
    else:
        with tempfile.TemporaryDirectory() as clone_directory:
            options = ("--quiet", "--depth=1", "--config=core.autocrlf=false")
            process = _run_git(lang, "clone", *options, "--", source, clone_directory)
            if process.returncode:
                cause = " ".join(process.stderr.split())
                raise GraderError(_format_line(lang, "clone_error", source=source, cause=cause))
            yield Path(clone_directory)


def _run_git(lang: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", *arguments], capture_output=True, encoding="utf-8", errors="replace"
        )
    except FileNotFoundError:
        raise GraderError(_format_line(lang, "no_git")) from None


def _format_report(installed: Manifest, plan: SyncPlan, lang: str) -> str:
    incoming = plan.manifest
    changed_count = len(plan.written_files) + len(plan.removed_paths)
    lines = [_format_line(lang, "updated" if changed_count else "unchanged", count=changed_count)]
    for key, directory_name, old_names, new_names in (
        ("new_exercises", "exercises", installed.exercises, incoming.exercises),
        ("new_solutions", "solutions", installed.solutions, incoming.solutions),
    ):
        if paths := [f"{directory_name}/{name}.py" for name in new_names if name not in old_names]:
            lines.append(_format_line(lang, key, files=", ".join(paths)))
    for name in plan.edited_paths:
        if name not in incoming.digests:
            continue
        is_changed = incoming.digests[name] != installed.digests.get(name)
        if name.startswith("exercises/"):
            if is_changed and Path(name).stem in incoming.exercises:
                stub_path = f"grader/recorded/{Path(name).stem}.stub"
                lines.append(_format_line(lang, "stub_changed", file=name, stub=stub_path))
        elif is_changed or name.startswith("grader/"):  # an edited grader can misstate a score
            lines.append(_format_line(lang, "kept", file=name))
    return "\n".join(lines)


def _format_line(lang: str, key: str, **values: object) -> str:
    command = format_command("update")
    source_command = command + (" FROM=" if command.startswith("make") else " ")
    message = format_message(
        lang, f"update.{key}", command=command, source_command=source_command, **values
    )
    return escape_nonprintable(message)
