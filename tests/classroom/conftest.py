import os
import shutil

import pytest

from grader.classroom import class_grader
from tests.classroom.in_process import invoke_command, open_shared_runner
from tests.classroom.support import ProjectCopy, write_download


@pytest.fixture
def project(sandbox_support, tmp_path):
    """A copy of the grader and the solutions, which the test may edit."""
    return ProjectCopy(tmp_path / "project")


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def class_arguments(tmp_path, output_directory):
    return tmp_path / "class", "attention", "--out", output_directory


@pytest.fixture
def run_command(sandbox_support, monkeypatch, tmp_path):
    """Run attnlab in this process, in `tmp_path`. Return its output, or its error's message."""
    monkeypatch.setattr(class_grader, "open_local_runner", open_shared_runner)
    monkeypatch.chdir(tmp_path)
    return invoke_command


@pytest.fixture
def run_class(run_command, tmp_path, output_directory):
    """Write `files` as the download `name`, unless there are none, and grade attention."""

    def run_class_command(name=None, files=None, *arguments, **options):
        if files:
            write_download(tmp_path / name, files)
        download_arguments = [name, "attention"] if name else []
        return run_command(
            "class", *download_arguments, "--out", output_directory, *arguments, **options
        )

    return run_class_command


@pytest.fixture(params=["download", "download.zip"])
def download_path(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def chromium_path():
    skip_or_fail = pytest.fail if os.environ.get("ATTNLAB_REQUIRE_BROWSER") else pytest.skip
    return shutil.which("chromium") or skip_or_fail("this test needs `chromium` on PATH")
