"""Run the `make` that is on PATH."""

import shutil

from tests.interpreters import UV_VARIABLES
from tests.publish.helpers import run_process

MAKE_EXECUTABLE = shutil.which("make")
INSTALL_VARIABLES = UV_VARIABLES | {"PIP_NO_COMPILE": "0"}  # pip reads 0 as --no-compile


def run_make(project, *arguments, env=None, check=True):
    return run_process(
        MAKE_EXECUTABLE, *arguments, cwd=project, env=INSTALL_VARIABLES | (env or {}), check=check
    )


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
