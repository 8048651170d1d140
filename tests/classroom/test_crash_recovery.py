"""Signals, dead processes, a full disk and exceptions in the grader."""

import json
import os
import resource
import signal

import psutil
import pytest

from benchmarks.make_class import make_class
from grader.report.json import serialize_result
from grader.submission.loader import load_submission
from tests.classroom.support import (
    BLOCKING_SOURCE,
    CORRECT_SOURCE,
    count_results,
    find_fork_servers,
    is_running,
    list_descendants,
    parse_reused_count,
    read_rows,
    read_scores,
    wait_for_output,
    write_download,
)
from tests.support import COURSE, grade_sources, wait_until

CLASS_SIZE = int(os.environ.get("ATTNLAB_TEST_CLASS", "15"))
SEED = os.environ["ATTNLAB_SEED"]


def strip_evidence(json_result):
    """The line at which a timeout interrupts a loop varies."""
    return [task | {"failure": None} for task in json_result["tasks"]]


@pytest.fixture
def scratch_root(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def blocked_process(project, tmp_path, class_arguments, output_directory, scratch_root):
    """A class run that has stored the result of student a, and is blocked in the code of b."""
    project.disable_timeout()
    write_download(
        tmp_path / "class", {"a/attention.py": CORRECT_SOURCE, "b/attention.py": BLOCKING_SOURCE}
    )
    with project.start_class(
        *class_arguments,
        env={"TMPDIR": str(scratch_root)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: count_results(output_directory) == 1)
            wait_until(lambda: list(scratch_root.rglob("blocked")))
            yield process
        finally:
            process.kill()


@pytest.mark.timeout(3600)
def test_class_results_equal_individual_results_after_kill(
    project, tmp_path, class_arguments, output_directory
):
    download_path = tmp_path / "class"
    students = make_class(download_path, CLASS_SIZE, ["attention"])
    assert len({path.read_bytes() for path in download_path.glob("*/*.py")}) == CLASS_SIZE
    expected_results = {
        student: grade_sources(
            load_submission(COURSE, download_path / student).sources, ["attention"], SEED
        )
        for student in students
    }
    assert sum(result.score < 15 for result in expected_results.values()) == CLASS_SIZE // 5

    project.run_class(download_path, "attention", "--out", tmp_path / "complete", "--jobs", 2)
    with project.start_class(*class_arguments) as process:
        wait_until(lambda: count_results(output_directory) >= CLASS_SIZE // 3)
        process.kill()
    stored_count = count_results(output_directory)
    assert stored_count < CLASS_SIZE
    assert parse_reused_count(project.run_class(*class_arguments)) == stored_count
    for directory in (tmp_path / "complete", output_directory):
        assert read_scores(directory) == {
            student: str(result.score) for student, result in expected_results.items()
        }
        for student, result in expected_results.items():
            stored_result = json.loads((directory / "results" / f"{student}.json").read_bytes())
            assert strip_evidence(stored_result) == strip_evidence(serialize_result(result, "en"))


@pytest.mark.parametrize(
    ("send_signal", "signal_number"),
    [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGKILL)]
    + [(os.kill, signal.SIGKILL)],
)
def test_signal_leaves_no_process_or_scratch_directory(
    project, tmp_path, class_arguments, scratch_root, blocked_process, send_signal, signal_number
):
    descendants = list_descendants(blocked_process)
    assert len(find_fork_servers(blocked_process)) == 2  # the fork server and one worker
    assert not any(SEED in " ".join(process.cmdline()) for process in descendants)
    send_signal(blocked_process.pid, signal_number)
    if signal_number == signal.SIGINT:
        assert "same command" in wait_for_output(blocked_process, expected_status=130)
    else:
        wait_for_output(blocked_process, expected_status=-signal_number)
    wait_until(lambda: not any(map(is_running, descendants)))
    assert not list(scratch_root.iterdir())
    write_download(tmp_path / "class", {"b/attention.py": CORRECT_SOURCE})
    assert parse_reused_count(project.run_class(*class_arguments)) == 1


def test_concurrent_run_is_refused(project, class_arguments, blocked_process):
    assert "Another class run" in project.run_class(*class_arguments, expected_status=2)


def test_killed_grader_process_loses_no_grade(
    project, tmp_path, class_arguments, output_directory, scratch_root
):
    slow_source = CORRECT_SOURCE + b"\nimport time\ntime.sleep(0.3)\n"
    write_download(
        tmp_path / "class",
        {f"{name}/attention.py": slow_source + b"#" * i for i, name in enumerate("abcd")},
    )
    process = project.start_class(*class_arguments, "--jobs", 2, env={"TMPDIR": str(scratch_root)})
    fork_server = wait_until(lambda: find_fork_servers(process))[0]
    grader_process = fork_server.parent()
    assert grader_process.parent() == psutil.Process(process.pid)
    wait_until(fork_server.children)  # it is running a job
    grader_process.kill()
    wait_for_output(process)
    assert read_scores(output_directory) == dict.fromkeys("abcd", "15")
    assert not list(scratch_root.iterdir())


def test_full_disk_keeps_stored_results(project, tmp_path, class_arguments, output_directory):
    download_path = write_download(tmp_path / "class", {"a/attention.py": CORRECT_SOURCE})
    project.run_class(*class_arguments)
    max_file_size = max(
        path.stat().st_size
        for path in output_directory.rglob("*")
        if path.is_file() and not path.name.startswith("similarity")  # these are written last
    )
    max_file_size += 1000
    verbose_source = b"print('x' * 2000)\nraise ValueError"  # its record exceeds max_file_size
    write_download(
        download_path, {"b/attention.py": CORRECT_SOURCE + b"#", "c/attention.py": verbose_source}
    )
    output = project.run_class(
        *class_arguments,
        expected_status=2,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size,) * 2),
    )
    assert "Cannot write" in output and read_scores(output_directory) == {"a": "15"}
    assert parse_reused_count(project.run_class(*class_arguments)) == 2
    assert read_scores(output_directory) == {"a": "15", "b": "15", "c": "0"}


@pytest.mark.parametrize(
    ("statement", "expected_reason"),
    [("raise GraderError(options.seed)", "GraderError: …"), ("os._exit(1)", "died twice")],
)
def test_grader_failure_is_flagged_and_not_stored(
    project, tmp_path, class_arguments, output_directory, statement, expected_reason
):
    condition = "'INJECT_FAILURE' in os.environ and b'#b!' in submission.sources['attention']"
    injected_code = f"    import os\n    if {condition}: {statement}\n"
    project.replace_text(
        "grader/api.py", r"(?s)def grade_submission.*?\"\"\"\n", r"\g<0>" + injected_code
    )
    files = {f"{name}/attention.py": CORRECT_SOURCE + f"#{name}!".encode() for name in "abc"}
    write_download(tmp_path / "class", files)
    project.run_class(*class_arguments, env={"INJECT_FAILURE": "1"}, expected_status=2)
    assert read_scores(output_directory) == {"a": "15", "b": "", "c": "15"}
    notes = read_rows(output_directory)["b"]["notes"]
    assert "The grader failed" in notes and expected_reason in notes
    assert parse_reused_count(project.run_class(*class_arguments)) == 2
    assert read_scores(output_directory)["b"] == "15"


def test_unloadable_checks_stop_run(project, tmp_path, class_arguments, output_directory):
    project.replace_text("grader/checks/test_attention.py", "\ndef ", "\n1 / 0\ndef ")
    write_download(tmp_path / "class", {"a/attention.py": CORRECT_SOURCE})
    assert "cannot be loaded" in project.run_class(*class_arguments, expected_status=2)
    assert not (output_directory / "grades.csv").exists()
