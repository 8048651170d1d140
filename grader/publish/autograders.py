"""Write an autograder for Gradescope or Classroom 50."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from grader.course import Course
from grader.private.seed import load_seed
from grader.publish.files import (
    Files,
    load_pyproject,
    read_matching_files,
    read_template,
    require_empty_directory,
    write_directory,
    write_zip,
)
from grader.publish.hosted.settings import SETTINGS_PATH, Settings, serialize_settings
from grader.publish.leak_detection import require_no_solution_code
lazy from grader.publish.handout import build_public_grader, read_grader_files

SHARED_HOSTED_MODULES = ("__init__", "deadline", "messages", "settings")
PRIVATE_PATTERNS = (
    "solutions/*.py",
    *(f"grader/private/*.{suffix}" for suffix in ("py", "toml", "txt")),
)


def write_gradescope_autograder(course: Course, settings: Settings, output_path: Path) -> None:
    """Write a zip archive that contains the solutions, the hidden inputs and the seed."""
    files = read_grader_files(course) | read_matching_files(PRIVATE_PATTERNS)
    files |= _build_hosted_files(replace(settings, seed=load_seed()), "gradescope", "confinement")
    files |= {name: read_template(name) for name in ("setup.sh", "run_autograder")}
    write_zip(files, output_path)


def write_classroom50_autograder(course: Course, settings: Settings, output_path: Path) -> None:
    """Write a directory with only the public checks: anyone with its URL can download it."""
    require_empty_directory(output_path)
    files = build_public_grader(course, settings.exercises)
    files |= _build_hosted_files(replace(settings, seed=None), "classroom50")
    files["autograder.py"] = read_template("autograder.py")
    require_no_solution_code(course, files)
    write_directory(files, output_path)


def _build_hosted_files(settings: Settings, *service_modules: str) -> Files:
    modules = (*SHARED_HOSTED_MODULES, *service_modules)
    module_paths = [f"grader/publish/hosted/{module}.py" for module in modules]
    requirements = load_pyproject()["project"]["dependencies"]
    return read_matching_files(["grader/publish/__init__.py", *module_paths]) | {
        SETTINGS_PATH.name: json.dumps(serialize_settings(settings), indent=2).encode(),
        "requirements.txt": "".join(f"{line}\n" for line in requirements).encode(),
    }


@dataclass(frozen=True)
class Service:
    write_autograder: Callable[[Course, Settings, Path], None]
    default_output_path: Path
    default_timeout_minutes: int
    notice: str


SERVICES = frozendict(
    gradescope=Service(
        write_gradescope_autograder,
        Path("dist/gradescope.zip"),
        default_timeout_minutes=9,  # the service's default timeout is 10
        notice="It contains the solutions and the hidden seed, so do not give it to students.",
    ),
    classroom50=Service(
        write_classroom50_autograder,
        Path("dist/classroom50"),
        default_timeout_minutes=12,  # the service's timeout is 15
        notice="It runs the public checks only.",
    ),
)
