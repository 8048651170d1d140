"""Create, repair or extend the virtual environment that the Makefile uses.

Usage: python -I -S grader/bootstrap.py VENV COMPONENT[,COMPONENT...]

A component is `core`, or the name of an extra or a dependency group in pyproject.toml. This script
runs before every make target, so it imports only the standard library, and most of that lazily.
"""

import os
import sys
import zlib
from pathlib import Path
lazy import fcntl
lazy import re
lazy import shutil
lazy import subprocess
lazy import tomllib
lazy import venv

PROJECT_ROOT = Path(__file__).resolve().parent.parent
PYPROJECT_PATH = PROJECT_ROOT / "pyproject.toml"
INTERPRETER_PATH = Path(sys.executable).resolve()
# What an interrupted `python -m venv` can leave in a directory that has no pyvenv.cfg.
PARTIAL_VENV_PATTERN = (
    r"\.gitignore|lib64|bin/(python|pip|[Aa]ctivate)[^/]*"
    r"|lib/python[^/]+/site-packages/(pip|setuptools|pkg_resources|_?distutils).*"
)
# The two forms in which pip and uv write the interpreter's absolute path into a script.
ABSOLUTE_SHEBANG_PATTERN = rb"#!/.*/python[\d.]*\n|#!/bin/sh\n'''exec' .*\n' '''\n"
# The second line is a command for sh and a string literal for Python.
RELATIVE_SHEBANG = b"""#!/bin/sh
''':'; file=$0; [ -L "$0" ] && file=$(realpath "$0"); exec "${file%/*}/python" "$0" "$@" #'''
"""


class VirtualEnvironment:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.python = self.directory / "bin/python"
        self.config_file = self.directory / "pyvenv.cfg"
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        abi_suffix = "t" if "t" in sys.abiflags else ""
        self.site_packages = self.directory / f"lib/python{version}{abi_suffix}/site-packages"
        self.state_directory = self.directory / "attnlab-state"
        self.location_file = self.state_directory / "location"
        # Exists while pip runs, and stores the mtime that site-packages had before it started.
        self.pending_file = self.state_directory / "pending"

    def is_ready(self, components: list[str]) -> bool:
        return (
            self.is_usable()
            and not self.pending_file.exists()
            and all(map(self.is_installed, components))
            and read_state(self.location_file) == f"{PROJECT_ROOT}\n{self.directory}"
        )

    def is_usable(self) -> bool:
        """Whether it belongs to this interpreter, and no installation was interrupted."""
        return (
            self.config_file.is_file()
            and self.python.resolve() == INTERPRETER_PATH
            and self.site_packages.is_dir()
            and read_state(self.pending_file) in (None, self.get_mtime())
        )

    def is_installed(self, component: str) -> bool:
        """Whether pyproject.toml is unchanged and no package was removed, as by `uv sync`."""
        stored_manifest = read_state(self.state_directory / f"{component}.txt")
        return stored_manifest is not None and set(stored_manifest.split()) <= self.get_manifest()

    def get_manifest(self) -> set[str]:
        """Return the checksum of pyproject.toml and the names of the installed distributions."""
        names = (path.name.partition("-")[0] for path in self.site_packages.glob("*.dist-info"))
        return {str(zlib.crc32(PYPROJECT_PATH.read_bytes())), *names}

    def get_mtime(self) -> str:
        return str(self.site_packages.stat().st_mtime_ns)

    def prepare_components(self, components: list[str]) -> None:
        self.validate_directory()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config_file.touch()
        self.state_directory.mkdir(exist_ok=True)
        self.acquire_lock()
        if not self.is_usable():
            self.recreate_environment()
        if missing_components := [name for name in components if not self.is_installed(name)]:
            self.install_components(missing_components)
        self.pending_file.unlink(missing_ok=True)
        self.relocate_scripts()

    def validate_directory(self) -> None:
        if self.config_file.is_file() or not self.directory.exists():
            return
        names = (
            (parent_path / name).relative_to(self.directory).as_posix()
            for parent_path, _, file_names in self.directory.walk()
            for name in file_names
        )
        if self.directory.is_file() or not all(
            re.fullmatch(PARTIAL_VENV_PATTERN, name) for name in names
        ):
            sys.exit(f"{self.directory} is not a virtual environment. Move it, or set VENV=PATH.")

    def acquire_lock(self) -> None:
        """Wait for other installers. Child processes inherit the lock, released on exit."""
        lock_fd = os.open(self.directory / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        os.set_inheritable(lock_fd, True)
        fcntl.flock(lock_fd, fcntl.LOCK_EX)

    def recreate_environment(self) -> None:
        """Replace what `python -m venv` and pip write. Other files in the directory are kept."""
        self.pending_file.write_text("")
        for manifest_file in self.state_directory.glob("*.txt"):
            manifest_file.unlink()
        for name in ("bin", "include", "lib64", "lib"):
            path = self.directory / name
            if path.is_symlink():
                path.unlink()
            elif path.exists():
                shutil.rmtree(path)
        run_module(INTERPRETER_PATH, "venv", "--without-pip", str(self.directory))

    def install_components(self, components: list[str]) -> None:
        names = ", ".join(components)
        print(f"Installing the {names} packages into {self.directory.name}.", file=sys.stderr)
        pyproject = tomllib.loads(PYPROJECT_PATH.read_text(encoding="utf-8"))
        dependency_groups = [
            name for name in components if name in pyproject.get("dependency-groups", ())
        ]
        extras = [name for name in components if name not in ("core", *dependency_groups)]
        options = [f"--group={name}" for name in dependency_groups]
        options += ["--editable", f".[{','.join(extras)}]" if extras else "."]
        if not os.path.isdir(os.path.expanduser("~")):  # noqa: PTH111, PTH112
            options.append("--no-cache-dir")  # or pip creates ./~/.cache

        self.location_file.unlink(missing_ok=True)
        if not (self.site_packages / "pip").is_dir():  # a new environment, or one made by uv
            self.pending_file.write_text(self.get_mtime())
            run_module(self.python, "ensurepip", "--default-pip")
        self.pending_file.write_text(self.get_mtime())
        run_module(self.python, "pip", "install", "-q", "--disable-pip-version-check", *options)
        manifest = "\n".join(sorted(self.get_manifest()))
        for name in {"core", *components}:
            replace_file(self.state_directory / f"{name}.txt", manifest.encode())

    def relocate_scripts(self) -> None:
        """Make paths relative, so that a moved or copied checkout runs its own code."""
        for path_file in self.site_packages.glob("*attention_lab.pth"):
            relative_root = PROJECT_ROOT.relative_to(self.site_packages, walk_up=True)
            replace_file(path_file, bytes(relative_root) + b"\n")
        for script_path in self.python.parent.iterdir():
            if script_path.is_file(follow_symlinks=False):
                content = script_path.read_bytes()
                if shebang_match := re.match(ABSOLUTE_SHEBANG_PATTERN, content):
                    replace_file(script_path, RELATIVE_SHEBANG + content[shebang_match.end() :])
        # The activation scripts need an absolute path, so they are generated again.
        env_builder = venv.EnvBuilder()
        env_builder.setup_scripts(env_builder.ensure_directories(str(self.directory)))
        self.location_file.write_bytes(os.fsencode(f"{PROJECT_ROOT}\n{self.directory}"))


def read_state(path: Path) -> str | None:
    try:
        return os.fsdecode(path.read_bytes())
    except FileNotFoundError:
        return None


def replace_file(path: Path, content: bytes) -> None:
    """Write atomically, and never through a hard link into uv's cache."""
    temporary_path = path.with_name(f"{path.name}.tmp")
    temporary_path.write_bytes(content)
    if path.exists():
        shutil.copymode(path, temporary_path)
    temporary_path.replace(path)


def run_module(python: Path, module: str, *arguments: str) -> None:
    command = [str(python), "-I", "-m", module, *arguments]
    process = subprocess.run(command, cwd=PROJECT_ROOT, stdout=subprocess.DEVNULL, close_fds=False)
    if process.returncode:
        apt_hint = " On Debian or Ubuntu, install python3.15-venv." if module == "ensurepip" else ""
        sys.exit(f"`python -m {module}` failed with exit status {process.returncode}.{apt_hint}")


def main() -> None:
    environment = VirtualEnvironment(Path(sys.argv[1]))
    components = sys.argv[2].split(",")
    try:
        if not environment.is_ready(components):
            environment.prepare_components(components)
    except OSError as error:
        sys.exit(f"Cannot set up {environment.directory}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
