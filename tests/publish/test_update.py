"""`attnlab update` works for a clone, a template and a zip archive, and loses nothing."""

import json
import shutil
import zipfile
from types import SimpleNamespace

import pytest

from grader.errors import GraderError
from grader.i18n import LANGUAGES
from grader.workspace.file_sync import SyncPlan, apply_sync
from grader.workspace.manifest import Manifest
from grader.workspace.update import update_handout
from tests.publish.helpers import (
    commit_all,
    copy_project,
    read_directory,
    run_process,
    run_project_cli,
)
from tests.support import SOLUTIONS, get_task

CHECK_PATH = "grader/checks/test_attention.py"
WORK_PATH = "exercises/attention.py"


def replace_text(path, original, replacement):
    text = path.read_text("utf-8")
    assert original in text
    path.write_text(text.replace(original, replacement), "utf-8")


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Two releases. The second adds mqa, corrects a check and a docstring, and removes a file."""
    root = tmp_path_factory.mktemp("releases")
    project, repository = copy_project(root / "project"), root / "repository"
    (project / "grader/engine/obsolete.py").write_text("# Removed in the second release.\n")
    run_project_cli(project, "handout", repository, "attention")
    first = shutil.copytree(repository, root / "first")
    commit_all(repository)
    clone = root / "clone"
    run_process("git", "clone", "--quiet", "--config", "core.autocrlf=true", repository, clone)

    (project / "grader/engine/obsolete.py").unlink()
    replace_text(project / CHECK_PATH, "softmax_supports_axis_argument", "softmax_uses_axis")
    replace_text(
        project / "grader/course/course.toml", "supports_axis_argument = 1", "uses_axis = 2"
    )
    replace_text(project / "solutions/attention.py", "import math\n", "import math  # corrected\n")
    run_project_cli(project, "handout", repository, "mqa")
    second = shutil.copytree(repository, root / "second", ignore=shutil.ignore_patterns(".git"))
    commit_all(repository)
    archive = shutil.make_archive(root / "course (1)", "zip", root, "second")
    url = repository.as_uri()
    return SimpleNamespace(first=first, second=second, clone=clone, archive=archive, url=url)


@pytest.fixture
def student_directory(releases, tmp_path, monkeypatch):
    directory = shutil.copytree(releases.first, tmp_path / "student")
    monkeypatch.chdir(directory)
    return directory


def test_clone_with_crlf_updates_from_origin_and_grades(releases, tmp_path):
    clone = shutil.copytree(releases.clone, tmp_path / "clone")
    (clone / WORK_PATH).write_bytes(SOLUTIONS["attention"])
    output = run_project_cli(clone, "update").stdout
    assert "New exercises: `exercises/mqa.py`" in output
    assert f"The stub of `{WORK_PATH}` has changed" in output and "was edited" not in output
    assert (clone / WORK_PATH).read_bytes() == SOLUTIONS["attention"]
    result = json.loads(run_project_cli(clone, "grade", "--json", "-").stdout)
    assert get_task(result, "softmax")["score"] == 4
    assert get_task(result, "decode_step")["status"] == "todo"


@pytest.mark.parametrize("source_kind", ["archive", "url", "second"])
def test_unedited_copy_becomes_new_release(releases, student_directory, source_kind):
    source = str(getattr(releases, source_kind))
    update_handout(source, "en")
    assert read_directory(student_directory) == read_directory(releases.second)
    assert update_handout(source, "en") == "There is nothing new in this release."


def test_template_repository_uses_instructor_url_not_origin(releases, student_directory, tmp_path):
    commit_all(student_directory)
    run_process("git", "clone", "--quiet", "--bare", student_directory, tmp_path / "own.git")
    run_process("git", "remote", "add", "origin", tmp_path / "own.git", cwd=student_directory)
    assert "pass your instructor's" in update_handout(None, "en")
    replace_text(student_directory / "release.json", '"url": ""', f'"url": "{releases.url}"')
    assert "exercises/mqa.py" in update_handout(None, "en")


@pytest.mark.parametrize("lang", LANGUAGES)
def test_edited_files_and_own_files_are_never_touched(releases, student_directory, lang):
    names = (WORK_PATH, CHECK_PATH, "grader/engine/obsolete.py", "exercises/mqa.py", "notes.md")
    edited_files = {name: f"# My {name}\n".encode() for name in names}
    for name, content in edited_files.items():
        (student_directory / name).write_bytes(content)
    assert CHECK_PATH in update_handout(releases.archive, lang)
    expected_files = read_directory(releases.second)
    assert read_directory(student_directory) == expected_files | edited_files

    # A file that is reverted to an earlier release, or moved away, is updated by the next run.
    shutil.copy(releases.first / WORK_PATH, student_directory / WORK_PATH)
    (student_directory / CHECK_PATH).unlink()
    update_handout(releases.archive, lang)
    for name in (WORK_PATH, CHECK_PATH):
        assert (student_directory / name).read_bytes() == expected_files[name]


def test_invalid_source_changes_nothing(releases, student_directory, tmp_path):
    update_handout(releases.archive, "en")
    (tmp_path / "truncated.zip").write_bytes(b"PK\x03\x04")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    with zipfile.ZipFile(tmp_path / "incomplete.zip", "w") as archive:
        archive.write(releases.second / "release.json", "release.json")
    with zipfile.ZipFile(tmp_path / "escaping.zip", "w") as archive:
        manifest_text = (releases.second / "release.json").read_text()
        archive.writestr("release.json", manifest_text.replace('"LICENSE"', '"../LICENSE"'))
    original_files = read_directory(student_directory)
    for source, message in {
        None: "Pass the zip archive",
        str(releases.first): "older than your copy",
        str(tmp_path / "missing.zip"): "Cannot read",
        str(tmp_path / "truncated.zip"): "Cannot read",
        str(tmp_path / "other.zip"): "not a release",
        str(tmp_path / "incomplete.zip"): "lacks `exercises/__init__.py`",
        str(tmp_path / "escaping.zip"): "not a path inside a handout",
        (tmp_path / "missing.git").as_uri(): "Cannot clone",
        (tmp_path / "remote.zip").as_uri(): "Download the zip archive first",
    }.items():
        with pytest.raises(GraderError, match=message):
            update_handout(source, "en")
    assert read_directory(student_directory) == original_files


def test_instructor_edition_refuses_update(releases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GraderError, match="in a student's copy"):
        update_handout(releases.archive, "en")


def test_failed_write_leaves_old_release(tmp_path):
    (tmp_path / "first").write_bytes(b"old")
    with pytest.raises(OSError, match="too long"):
        apply_sync(tmp_path, SyncPlan(Manifest(), {"first": b"new", "x" * 5000: b""}))
    assert read_directory(tmp_path) == {"first": b"old"}
