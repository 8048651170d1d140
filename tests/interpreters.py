"""Other Python interpreters, and a local source of Python downloads for uv."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

# With these, uv uses the interpreter that runs the tests, and downloads none.
UV_VARIABLES = {
    "UV_PYTHON_DOWNLOADS": "never",
    "PATH": f"{Path(sys.executable).resolve().parent}{os.pathsep}{os.environ['PATH']}",
}


def find_older_python(minor_versions=(14, 13, 12, 11)):
    """Return the path of the first of these Python 3 versions that runs, or None."""
    for minor_version in minor_versions:
        for directory in os.get_exec_path():
            if python_path := shutil.which(f"python3.{minor_version}", path=directory):
                # A version manager's shim can fail, and depends on the working directory.
                command = [python_path, "-c", "import sys; print(sys.executable)"]
                process = subprocess.run(command, capture_output=True, text=True)
                if process.returncode == 0:
                    return process.stdout.strip()
    return None


def create_python_mirror(directory, mount_point=None):
    """Archive this interpreter in `directory`, and return variables that make uv download it.

    `mount_point` is the path at which uv will see `directory`.
    """
    if sys.platform != "linux" or sys.base_prefix in ("/usr", "/usr/local"):
        pytest.skip("needs a Linux interpreter that is installed in a prefix of its own")

    def filter_member(member):
        is_package = Path(member.name).parent.name == "site-packages"
        is_absolute_symlink = member.linkname.startswith("/")  # uv rejects these
        return None if is_package or is_absolute_symlink else member

    directory.mkdir()
    with tarfile.open(directory / "python.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(Path(sys.base_prefix).resolve(), "python", filter=filter_member)
    base_url = Path(mount_point or directory).as_uri()
    download_metadata = {
        "name": "cpython",
        "os": "linux",
        "libc": "gnu",
        "arch": {"family": platform.machine()},
        **dict(zip(("major", "minor", "patch"), sys.version_info, strict=False)),
        "url": f"{base_url}/python.tar.gz",
    }
    (directory / "downloads.json").write_text(json.dumps({"cpython": download_metadata}))
    return {"UV_PYTHON_DOWNLOADS_JSON_URL": f"{base_url}/downloads.json"}
