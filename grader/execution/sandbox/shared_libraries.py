"""Find the shared libraries that the standard library's extension modules link."""

import os
import re
import subprocess
import sys
from pathlib import Path

LOADER_CACHE_PATH = Path("/etc/ld.so.cache")


def find_shared_libraries() -> list[Path]:
    """Return the files that the dynamic loader reads to import those modules, as `ldd` would."""
    directory = next((Path(entry) for entry in sys.path if entry.endswith("lib-dynload")), None)
    if directory is None or not directory.is_dir():
        return []
    # The paths are relative because LD_PRELOAD cannot escape a space.
    module_paths = " ".join(f"./{path.name}" for path in directory.glob("*.so"))
    # With this variable, glibc's loader prints the dependencies and exits without running Python.
    environment = os.environ | {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": module_paths}
    process = subprocess.run(
        [sys.executable, "-V"], cwd=directory, env=environment, capture_output=True, check=False
    )
    if process.returncode < 0:
        raise OSError(f"The dynamic loader was terminated by signal {-process.returncode}.")
    library_paths = re.findall(r" => (/.*) \(0x", os.fsdecode(process.stdout))
    return [*filter(Path.is_file, [LOADER_CACHE_PATH, *map(Path, library_paths)])]
