"""Classroom 50 runs this in a student's checkout, from which nothing may be imported.

The service's interpreter is older than the grader's, so this file must be valid on Python 3.14.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUNDLE_DIRECTORY = Path(__file__).resolve().parent
PYTHON_VERSION = "3.15"


def run_command(*command: str | Path) -> None:
    subprocess.run(command, cwd=BUNDLE_DIRECTORY, check=True)


def install_uv(directory: Path) -> Path:
    """Install uv into a new virtual environment in `directory`, and return its executable."""
    run_command(sys.executable, "-I", "-m", "venv", directory)
    pip_options = ("--quiet", "--only-binary", ":all:")
    run_command(directory / "bin/python", "-I", "-m", "pip", "install", *pip_options, "uv>=0.14.1")
    return directory / "bin/uv"


def install_grader(directory: Path) -> Path:
    """Install the grader's requirements under `directory`, and return the interpreter."""
    # With --no-config and --no-project, uv reads no settings from a student's files.
    uv_command = (install_uv(directory / "uv"), "--quiet", "--no-config", "--no-cache")
    # uv uses an interpreter of this version from PATH, or else downloads one.
    os.environ["UV_PYTHON_INSTALL_DIR"] = str(directory / "python")
    run_command(*uv_command, "venv", "--no-project", "--python", PYTHON_VERSION, directory / "venv")
    python_path = directory / "venv/bin/python"
    requirement_options = ("--requirements", "requirements.txt")
    run_command(
        *uv_command,
        "pip",
        "install",
        "--compile-bytecode",
        "--python",
        python_path,
        *requirement_options,
    )
    return python_path


with tempfile.TemporaryDirectory() as temporary_directory:
    grader_python = install_grader(Path(temporary_directory))
    run_command(grader_python, "-E", "-m", "grader.publish.hosted.classroom50", Path.cwd())
