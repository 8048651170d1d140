"""Bring a handout directory to a newer release, without changing a file that was edited."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from grader.workspace.manifest import (
    MANIFEST_NAME,
    Files,
    Manifest,
    compute_digest,
    serialize_manifest,
)


@dataclass
class SyncPlan:
    manifest: Manifest  # of the newer release
    written_files: Files = field(default_factory=dict)
    removed_paths: list[str] = field(default_factory=list)
    edited_paths: list[str] = field(default_factory=list)  # these stay as they are


def plan_sync(directory: Path, installed: Manifest, incoming: Manifest, files: Files) -> SyncPlan:
    """A file is replaced or removed only if it equals a version that was published at its path."""
    plan = SyncPlan(incoming)
    for name in sorted(installed.published_paths | incoming.published_paths):
        path = directory / name
        if not path.exists(follow_symlinks=False):
            if name in files:
                plan.written_files[name] = files[name]
            continue
        is_regular_file = path.is_file(follow_symlinks=False)
        digest = compute_digest(path.read_bytes()) if is_regular_file else None
        if name in files and digest == compute_digest(files[name]):
            continue
        if not any(digest in each.get_published_digests(name) for each in (installed, incoming)):
            plan.edited_paths.append(name)
        elif name in files:
            plan.written_files[name] = files[name]
        elif name not in incoming.digests:
            plan.removed_paths.append(name)
    return plan


def apply_sync(directory: Path, plan: SyncPlan) -> None:
    """The next run completes an interrupted one, since both releases' files count as unedited."""
    replace_files(
        directory, plan.written_files | {MANIFEST_NAME: serialize_manifest(plan.manifest)}
    )
    for name in plan.removed_paths:
        (directory / name).unlink()


def replace_files(directory: Path, files: Files) -> None:
    """Write every file before renaming any, so that a full disk leaves the old files intact."""
    with ExitStack() as stack:
        staging_paths = {}
        for name, content in files.items():
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            staging_paths[path] = path.with_name(f".{path.name}.staging")
            stack.callback(staging_paths[path].unlink, missing_ok=True)
            staging_paths[path].write_bytes(content)
        for path, staging_path in staging_paths.items():
            staging_path.replace(path)
