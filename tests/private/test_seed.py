import subprocess
import sys

import pytest

from tests.support import COURSE

# A container's user may have neither HOME nor an entry in the password database.
NO_HOME_SCRIPT = """
import os, pwd
for name in ("HOME", "XDG_CONFIG_HOME", "ATTNLAB_SEED"):
    os.environ.pop(name, None)
pwd.getpwuid = {}.__getitem__
from grader.cli import main
main()
"""


def test_seed_is_created_once_in_user_config_directory(grade_directory, tmp_path, monkeypatch):
    def get_fingerprint(**env):
        return grade_directory(COURSE.solutions_directory, "sizing", env=env)["seed_fingerprint"]

    monkeypatch.delenv("ATTNLAB_SEED")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    first_fingerprint, repeated_fingerprint, other_fingerprint = (
        get_fingerprint(HOME=str(tmp_path / name)) for name in "aab"
    )
    assert first_fingerprint == repeated_fingerprint != other_fingerprint
    (seed_path,) = (tmp_path / "a").rglob("seed")
    assert seed_path.stat().st_mode & 0o077 == 0
    assert get_fingerprint(ATTNLAB_SEED=seed_path.read_text()) == first_fingerprint


def test_empty_seed_is_rejected(run_attnlab):
    process = run_attnlab("grade", "--dir", COURSE.solutions_directory, env={"ATTNLAB_SEED": ""})
    assert (process.returncode, "ATTNLAB_SEED is empty" in process.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "exit_status", "output", "message"),
    [
        (["grade", "sizing", "--dir", COURSE.solutions_directory], 0, "10/10", "a temporary one"),
        (["seed"], 2, "", "Set ATTNLAB_SEED"),
    ],
)
def test_no_seed_is_stored_without_home_directory(
    tmp_path, arguments, exit_status, output, message
):
    process = subprocess.run(
        [sys.executable, "-I", "-c", NO_HOME_SCRIPT, *arguments],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert process.returncode == exit_status
    assert output in process.stdout
    assert message in process.stderr
    assert list(tmp_path.iterdir()) == []
