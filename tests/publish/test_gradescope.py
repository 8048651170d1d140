"""The Gradescope zip, run as the service runs it, in a directory with the layout of /autograder."""

import compileall
import io
import json
import os
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from grader.api import compute_seed_fingerprint
from grader.paths import PROJECT_DIRECTORY
from grader.report.diagnoses import format_task_details
from tests.interpreters import create_python_mirror
from tests.publish.helpers import build_read_probe, run_process, run_project_cli
from tests.submission.notebooks import build_notebook
from tests.support import (
    SOLUTIONS,
    STUBS,
    apply_mistake,
    extend_solutions,
    grade_sources,
    override_function,
    write_sources,
)

# As root and without Landlock, the autograder would change the modes of system directories.
pytestmark = pytest.mark.usefixtures("sandbox_support")
SEED = "the seed in the archive"
MAX_SCORE = 31


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    output_path = tmp_path_factory.mktemp("gradescope") / "autograder.zip"
    arguments = ("autograder", "gradescope", "attention", "mqa", "--out", output_path)
    process = run_project_cli(PROJECT_DIRECTORY, *arguments, env={"ATTNLAB_SEED": SEED})
    assert f"worth {MAX_SCORE} points" in process.stdout
    return output_path


@pytest.fixture(scope="module")
def autograder_template(archive_path, tmp_path_factory):
    autograder_root = tmp_path_factory.mktemp("template") / "autograder"
    with zipfile.ZipFile(archive_path) as archive:
        for member in archive.infolist():
            Path(archive.extract(member, autograder_root / "source")).chmod(
                member.external_attr >> 16
            )
    shutil.copy(autograder_root / "source/run_autograder", autograder_root)
    for name in ("submission", "results"):
        (autograder_root / name).mkdir()
    assert compileall.compile_dir(autograder_root / "source/grader", quiet=1)
    return autograder_root


@pytest.fixture
def autograder_root(autograder_template, tmp_path):
    return shutil.copytree(autograder_template, tmp_path / "autograder")


def run_autograder(autograder_root, **options):
    """Use this interpreter instead of the one that setup.sh installs."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return run_process(
        autograder_root / "run_autograder",
        cwd=autograder_root,
        env={"PATH": search_path},
        **options,
    )


def parse_valid_results(text):
    """Parse results.json, and assert that the service would accept it."""
    results = json.loads(text)
    assert results["output_format"] == results["test_output_format"] == "text"
    assert type(results["output"]) is str
    for test_entry in results["tests"]:
        assert test_entry["name"] and 0 <= test_entry["score"] <= test_entry["max_score"]
        assert test_entry["status"] == (
            "passed" if test_entry["score"] == test_entry["max_score"] else "failed"
        )
    assert results["score"] == sum(test_entry["score"] for test_entry in results["tests"])
    assert sum(test_entry["max_score"] for test_entry in results["tests"]) == MAX_SCORE
    return results


def submit_files(autograder_root, files):
    for name, content in files.items():
        (autograder_root / "submission" / name).parent.mkdir(parents=True, exist_ok=True)
        (autograder_root / "submission" / name).write_bytes(content)
    run_autograder(autograder_root)
    return parse_valid_results((autograder_root / "results/results.json").read_bytes())


def convert_to_files(sources, prefix=""):
    return {f"{prefix}{module}.py": source for module, source in sources.items()}


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        convert_to_files(SOLUTIONS),
        {"work/Attention-1.py": SOLUTIONS["attention"], "work/MQA (2).py": SOLUTIONS["mqa"]},
        {"تمرین.zip": create_zip(convert_to_files(SOLUTIONS, "a/exercises/"))},
        convert_to_files(SOLUTIONS)
        | {"__MACOSX/._mqa.py": b"\0", "grader/__main__.py": b"", "json.py": b"1/0"},
    ],
    ids=["flat", "renamed", "zipped", "unrelated files"],
)
def test_solutions_get_full_score_with_archived_seed(autograder_root, files):
    results = submit_files(autograder_root, files)
    assert results["score"] == MAX_SCORE
    assert results["extra_data"]["seed_fingerprint"] == compute_seed_fingerprint(SEED)


@pytest.mark.parametrize(
    "sources",
    [
        STUBS,
        apply_mistake("scale-omitted"),
        extend_solutions(mqa="\0"),
        extend_solutions(mqa=override_function("average_heads", "import os; os._exit(0)")),
        extend_solutions(mqa=override_function("average_heads", "import time; time.sleep(60)")),
    ],
    ids=["stubs", "mistake", "binary", "exit", "hang"],
)
def test_incorrect_code_gets_same_result_as_local_grading(autograder_root, sources):
    # Both runs wait for the call timeout of a hang, so they overlap.
    with ThreadPoolExecutor() as pool:
        future = pool.submit(submit_files, autograder_root, convert_to_files(sources))
        expected_result = grade_sources(sources, ["attention", "mqa"], SEED)
    results = future.result()
    assert results["score"] < MAX_SCORE
    assert [
        (test_entry["name"], test_entry["score"], test_entry["output"])
        for test_entry in results["tests"]
    ] == [(task.id, task.score, format_task_details(task, "en")) for task in expected_result.tasks]


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({}, "Not handed in: attention.py, mqa.py"),
        ({"work.zip": b"not a zip"}, "work.zip cannot be opened"),
        ({"a/mqa.py": SOLUTIONS["mqa"], "b/mqa.py": b"x = 1"}, "Different files could be mqa.py"),
        ({"mqa.py": b"from .helper import *"}, "Your code needs `helper.py`, which is missing"),
        (
            {"mqa.py": SOLUTIONS["mqa"], "a/attention.py": b"x = 1", "b/attention.py": b"x = 2"},
            "Different files could be attention.py",
        ),
    ],
    ids=["empty", "damaged", "ambiguous", "missing import", "ambiguous import"],
)
def test_invalid_upload_is_explained(autograder_root, files, expected_message):
    results = submit_files(autograder_root, files)
    assert results["score"] == 0 and expected_message in results["output"]
    assert "Submit again" in results["output"]


def test_notebook_is_graded_and_located(autograder_root):
    cells = [SOLUTIONS["mqa"].decode(), "%matplotlib inline\n1 / 0"]
    files = {"attention.py": SOLUTIONS["attention"], "mqa.py": STUBS["mqa"]}
    results = submit_files(autograder_root, files | {"mqa (1).ipynb": build_notebook(cells)})
    assert results["score"] == MAX_SCORE
    assert "Line 2 of cell 3 of `mqa (1).ipynb` was skipped" in results["output"]


def test_helper_with_name_above_file_system_limit_is_imported(autograder_root):
    module = "ه" * 200
    files = convert_to_files(extend_solutions(mqa=f"import {module}") | {module: b""})
    assert submit_files(autograder_root, {"work.zip": create_zip(files)})["score"] == MAX_SCORE


def test_symlink_to_solutions_scores_zero(autograder_root):
    (autograder_root / "submission/exercises").symlink_to(autograder_root / "source/solutions")
    (autograder_root / "submission/attention.py").symlink_to(
        autograder_root / "source/solutions/attention.py"
    )
    results = submit_files(autograder_root, {})
    assert results["score"] == 0 and "Not opened: attention.py (a link)" in results["output"]


def test_student_code_cannot_read_seed_or_solutions(autograder_root):
    secret_names = ("settings.json", "solutions/mqa.py", "grader/private/hidden_inputs.py")
    secret_paths = [autograder_root / "source" / name for name in secret_names]
    assert all(path.is_file() for path in secret_paths)
    sources = extend_solutions(attention=build_read_probe(*secret_paths))
    results = submit_files(autograder_root, convert_to_files(sources))
    assert (results["score"], results["output"]) == (MAX_SCORE, "")  # no statement was skipped


def test_grader_error_fails_job_and_removes_stale_result(autograder_root):
    write_sources(autograder_root / "submission", SOLUTIONS)
    (autograder_root / "results/results.json").write_text('{"score": 0}')
    (autograder_root / "source/grader/checks/test_mqa.py").write_text("def (")
    process = run_autograder(autograder_root, check=False)
    assert process.returncode and "The checks cannot be loaded" in process.stderr
    assert not (autograder_root / "results/results.json").exists()


def test_archive_is_owner_only_and_never_overwritten(run_attnlab, archive_path):
    original_bytes = archive_path.read_bytes()
    process = run_attnlab("autograder", "gradescope", "--out", archive_path)
    assert process.returncode == 2 and "exists already" in process.stderr
    assert archive_path.read_bytes() == original_bytes
    assert archive_path.stat().st_mode & 0o077 == 0


def test_archive_has_settings_and_no_class_grader(autograder_root):
    settings = json.loads((autograder_root / "source/settings.json").read_bytes())
    exercises = ["attention", "mqa"]
    assert settings == {"exercises": exercises, "lang": "en", "seconds": 540, "seed": SEED}
    assert not (autograder_root / "source/grader/classroom").exists()


# Runs the script $2 in an overlay of the root file system, with the directory $1 as /autograder.
CHROOT_SCRIPT = """
set -e
autograder_root=$1 script=$2
cd "$autograder_root/.."
mkdir layers root
mount -t tmpfs none layers
mkdir layers/upper layers/work
mount -t overlay none -o lowerdir=/,upperdir=layers/upper,workdir=layers/work root
mount -t proc none root/proc
mount -t tmpfs -o mode=755 none root/dev
mknod -m 666 root/dev/null c 1 3
mkdir -m 1777 root/dev/shm
cp -r "$autograder_root" root/autograder
chroot root bash -ec "$script"
"""
# The image has the required Python in /opt/image, a directory with the mode $IMAGE_PYTHON_MODE.
SERVICE_SCRIPT = """
cd /autograder
mkdir -m "$IMAGE_PYTHON_MODE" /opt/image
tar -xf mirror/python.tar.gz -C /opt/image
export PATH=/opt/image/python/bin:/usr/sbin:/usr/bin:/sbin:/bin
bash source/setup.sh >&2
realpath venv/bin/python
./run_autograder
cat results/results.json
echo "--- without Landlock"
echo 'get_landlock_version = lambda: 0' >> source/grader/execution/sandbox/landlock.py
check='from grader.execution.sandbox import landlock; assert not landlock.get_landlock_version()'
(cd source; ../venv/bin/python -c "$check")
./run_autograder
cat results/results.json
test "$(stat -c %a /tmp)" = 1777
"""
FORBIDDEN_ACCESS_SOURCE = """
import os, socket, fractions
assert os.getuid() != 0
open("notes", "w").close()
for attempt in (
    lambda: open("/autograder/results/results.json", "w"),
    lambda: open("/tmp/kept-for-later", "w"),
    lambda: open("/var/tmp/kept-for-later", "w"),
    lambda: open("/dev/shm/kept-for-later", "w"),
    socket.socket,
):
    try:
        attempt()
    except PermissionError:
        continue
    raise RuntimeError("allowed")
"""


@pytest.mark.install
@pytest.mark.parametrize(
    "image_python_mode, expected_prefix",
    [("755", "/opt/image/"), ("700", "/autograder/python/")],
    ids=["readable-python", "downloaded-python"],
)
def test_setup_and_grading_as_root_with_and_without_landlock(
    autograder_root, image_python_mode, expected_prefix
):
    if (
        not shutil.which("apt-get")
        or run_process("unshare", "--mount", "true", check=False).returncode
    ):
        pytest.skip("needs root on Debian or Ubuntu, to mount an overlay of the root file system")
    secret_paths = (f"/autograder/source/{name}" for name in ("settings.json", "solutions/mqa.py"))
    write_sources(
        autograder_root / "submission",
        extend_solutions(attention=build_read_probe(*secret_paths) + FORBIDDEN_ACCESS_SOURCE),
    )
    variables = create_python_mirror(autograder_root / "mirror", mount_point="/autograder/mirror")
    variables["IMAGE_PYTHON_MODE"] = image_python_mode
    command = (
        "unshare",
        "--mount",
        "bash",
        "-c",
        CHROOT_SCRIPT,
        "chroot",
        autograder_root,
        SERVICE_SCRIPT,
    )
    interpreter, _, output = run_process(*command, env=variables).stdout.partition("\n")
    assert interpreter.startswith(expected_prefix)
    results = [parse_valid_results(text) for text in output.split("--- without Landlock")]
    assert [(result["score"], result["output"]) for result in results] == [(31, ""), (31, "")]
