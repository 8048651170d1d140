"""The checks under a plain `pytest`."""

import os
import subprocess
import sys

import pytest

from tests.submission.notebooks import build_notebook
from tests.support import COURSE, apply_mistake, write_sources


def run_pytest(directory, *arguments, **env):
    command = [sys.executable, "-I", "-m", "pytest", COURSE.checks_directory, "-pno:cacheprovider"]
    return subprocess.run(
        [*command, *arguments],
        env=os.environ | {"ATTNLAB_DIR": str(directory)} | env,
        cwd=directory.parent,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


@pytest.mark.parametrize(("reveal_option", "call_count"), [("", 2), ("1", 4)])
def test_pytest_runs_checks_on_directory(tmp_path, reveal_option, call_count):
    directory = write_sources(tmp_path / "work", apply_mistake("softmax-axis-ignored"))
    for parent in (tmp_path, directory):
        (parent / "conftest.py").write_text("raise SystemExit('loaded')")
    junit_path = tmp_path / "junit.xml"
    arguments = ("-k", "softmax", "-rN", f"--junitxml={junit_path}")
    output = run_pytest(directory, *arguments, ATTNLAB_REVEAL=reveal_option).stdout
    assert "4 failed, 2 passed" in output
    assert junit_path.read_text().count("<failure") == 4
    assert output.count("    softmax(x, axis=") == call_count
    assert output.count("This hidden case fails.") == 4 - call_count
    assert "passes the public cases" not in output


def test_pytest_locates_error_in_notebook(tmp_path):
    directory = write_sources(tmp_path / "work", {})
    (directory / "attention.ipynb").write_bytes(build_notebook(["def softmax(x, axis=0):\n 1 / 0"]))
    output = run_pytest(directory, "-x", "-k", "softmax").stdout
    assert "attention.ipynb, cell 2, line 2  1 / 0" in output


def test_pytest_reports_missing_directory(tmp_path):
    process = run_pytest(tmp_path / "absent")
    assert (process.returncode, "absent is not a directory" in process.stderr) == (2, True)
