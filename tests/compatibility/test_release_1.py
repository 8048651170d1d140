"""Files that release 1 (commit 0900520) wrote, or that its manual had users write, still work.

Never regenerate release_1/. Its results were graded with the seed in release_1/config/.
"""

import json
import shutil
from pathlib import Path

import pytest

from grader.classroom import class_grader
from grader.classroom.store.result_file import deserialize_stored_result, serialize_stored_result
from grader.i18n import get_message
from grader.report.json import deserialize_result, serialize_result
from tests.classroom.in_process import invoke_command, open_shared_runner
from tests.classroom.support import (
    ProjectCopy,
    parse_reused_count,
    read_files,
    read_rows,
    wait_for_output,
)
from tests.support import COURSE

RELEASE_DIRECTORY = Path(__file__).with_name("release_1")
SEED = (RELEASE_DIRECTORY / "config/attnlab/seed").read_text().strip()


def read_json(relative_path):
    return json.loads((RELEASE_DIRECTORY / relative_path).read_bytes())


def normalize_result(json_result):
    """A message comes from the current catalogue, so only its presence is compared.

    Fields that release 1 lacks get their defaults.
    """
    added_task_fields = {"substituted": [], "provisional_points": 0}
    added_task_fields |= {"notebook": None, "blocking_notebook": None, "diagnoses": []}
    return (
        {"provisional_points": 0, "warnings": [], "course_version": ""}
        | json_result
        | {
            key: [
                added_task_fields | task | {"message": bool(task["message"])}
                for task in json_result[key]
            ]
            for key in ("tasks", "roots")
        }
    )


def list_task_scores(content):
    tasks = json.loads(content)["tasks"]
    statuses = [task["status"].replace("blocked", "failed") for task in tasks]  # only in a handout
    return [
        (task["task"], status, task["score"], task["mistake"])
        for task, status in zip(tasks, statuses, strict=True)
    ]


def test_json_results_round_trip():
    json_results = [read_json("grade/attention.json"), read_json("grade/mqa.json")]
    results = list(map(deserialize_result, json_results))
    for json_result, result in zip(json_results, results, strict=True):
        assert normalize_result(serialize_result(result, "en")) == normalize_result(json_result)
    attention_result, mqa_result = results
    assert {task.status for task in attention_result.tasks} == {"passed", "failed", "blocked"}
    assert attention_result.next_task.failure.expected_matrix
    assert [task.id for task in mqa_result.roots] == ["attention.softmax"]


@pytest.mark.parametrize("file_stem", ["onestudent_11", "twostudent_12", "threestudent_13"])
def test_stored_class_result_round_trips(file_stem):
    content = (RELEASE_DIRECTORY / f"class/out/results/{file_stem}.json").read_bytes()
    stored_result = deserialize_stored_result(content)
    assert bool(stored_result.review_reason) == (file_stem == "threestudent_13")
    serialized_result = serialize_stored_result(stored_result, "en")
    assert normalize_result(json.loads(serialized_result)) == normalize_result(json.loads(content))


def test_class_rerun_preserves_output_directory(sandbox_support, run_attnlab, tmp_path):
    directory = shutil.copytree(RELEASE_DIRECTORY / "class", tmp_path / "class")
    old_files = read_files(directory / "out")
    assert b'"One, Student",11,A,6' in old_files["gradebook-filled.csv"]

    def run_class(exercise):
        arguments = ("download", exercise, "--out=out", "--gradebook=gradebook.csv", "--jobs=1")
        return run_attnlab("class", *arguments, env={"ATTNLAB_SEED": SEED}, cwd=directory)

    assert "contains the results of attention" in run_class("mqa").stderr
    assert read_files(directory / "out") == old_files
    process = run_class("attention")
    assert process.returncode == 0, process.stderr
    assert parse_reused_count(process.stdout) == 0  # the grader has changed
    new_files = read_files(directory / "out")
    # Nothing is deleted, or mistaken for an edit.
    assert new_files.keys() >= old_files.keys() and "backed up" not in process.stdout
    assert (
        new_files["gradebook-filled.csv"].splitlines()
        == old_files["gradebook-filled.csv"].splitlines()
    )
    new_rows = read_rows(directory / "out")
    for student, old_row in read_rows(RELEASE_DIRECTORY / "class/out").items():
        new_row = new_rows.pop(student)
        assert list(new_row)[: len(old_row)] == list(old_row)
        assert new_row["notes"].startswith(old_row.pop("notes"))
        assert new_row.items() >= old_row.items()
    assert not new_rows
    result_names = [name for name in old_files if name.startswith("results/")]
    assert len(result_names) == 3
    for name in result_names:
        assert list_task_scores(new_files[name]) == list_task_scores(old_files[name])


def test_results_outside_download_are_kept_and_marked(sandbox_support, monkeypatch, tmp_path):
    monkeypatch.setattr(class_grader, "open_local_runner", open_shared_runner)
    monkeypatch.chdir(shutil.copytree(RELEASE_DIRECTORY / "class", tmp_path / "class"))
    Path("download/twostudent_LATE_12_902_attention-1.py").unlink()
    Path("download/fourstudent_14_904_notes.txt").unlink()
    old_files = read_files(Path("out"))
    assert "another seed" in invoke_command("class", "download", "--out=out", is_refused=True)
    assert read_files(Path("out")) == old_files
    # The instructor imported what release 1 wrote, and now adds a bonus.
    shutil.copy("out/gradebook-filled.csv", "gradebook.csv")
    Path("out/adjustments.csv").write_text("student,bonus\ntwostudent,1\n")
    arguments = ("class", "download", "--out=out", "--gradebook=gradebook.csv")
    invoke_command(*arguments, env={"ATTNLAB_SEED": SEED})
    rows = read_rows(Path("out"))
    assert [
        (row["score"], row["late"], "not regraded" in row["notes"]) for row in rows.values()
    ] == [
        ("", "", True),
        ("3", "", False),
        ("", "", False),
        ("3", "late", True),
    ]
    assert b'"Two, Student",12,A,6' in Path("out/gradebook-filled.csv").read_bytes()


def test_stored_seed_has_same_fingerprint(grade_directory, monkeypatch, tmp_path):
    monkeypatch.delenv("ATTNLAB_SEED")
    for config_path in (".config", "Library/Application Support"):  # Linux and macOS
        shutil.copytree(RELEASE_DIRECTORY / "config", tmp_path / config_path)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    result = grade_directory(COURSE.solutions_directory, "attention", env={"HOME": str(tmp_path)})
    assert result["seed_fingerprint"] == read_json("grade/attention.json")["seed_fingerprint"]


def test_guide_exercise_is_graded_and_diagnosed(tmp_path):
    project = ProjectCopy(tmp_path / "project")
    for relative_path, content in read_files(RELEASE_DIRECTORY / "guide").items():
        with (project.root / relative_path).open("ab") as stream:
            stream.write(content)

    def grade_rms(source):
        (tmp_path / "rms.py").write_text(source)
        arguments = ("grade", "rms", "--dir", tmp_path, "--json", tmp_path / "result.json")
        wait_for_output(project.start_module("grader", *arguments))
        return list_task_scores((tmp_path / "result.json").read_bytes())

    solution = (project.root / "solutions/rms.py").read_text()
    assert grade_rms(solution) == [("rms_norm", "passed", 2, None)]
    incorrect_source = solution.replace(".mean(", ".sum(")
    assert grade_rms(incorrect_source) == [("rms_norm", "failed", 0, "rms-summed")]


def test_stubs_are_recognized_as_unstarted(grade_directory):
    result = grade_directory(RELEASE_DIRECTORY / "exercises")
    assert [task["status"] for task in result["tasks"]] == ["todo"] * 38


def test_hint_markers_are_counted(run_attnlab, tmp_path):
    directory = shutil.copytree(RELEASE_DIRECTORY / "exercises", tmp_path / "exercises")
    hint_count = len(get_message("en", "hints.attention.softmax"))
    output = run_attnlab("hint", "softmax", "--dir", directory).stdout
    assert f"2/{hint_count}" in output and f"3/{hint_count}" not in output
