"""What `attnlab class` writes."""

import json
import os
import subprocess
import sys

import pytest

from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    STUB_SOURCE,
    parse_reused_count,
    read_files,
    read_rows,
    read_scores,
    write_download,
)
from tests.support import SOLUTIONS, STUBS

TWO_STUDENTS = {"a/attention.py": CORRECT_SOURCE, "b/attention.py": INCORRECT_SOURCE}


def test_outputs_are_complete_escaped_and_free_of_seed(project, tmp_path, output_directory):
    files = {
        "دانشجو یک_1_assignsubmission_file/attention.py": CORRECT_SOURCE,
        "=1+1;@x_2_assignsubmission_file/attention.py": INCORRECT_SOURCE,
        "<script>\x1b[2J_3_assignsubmission_file/essay.pdf": b"",
    }
    worksheet = "Identifier,Full name,Grade,Maximum Grade\nParticipant 1,دانشجو یک,,15\n"
    worksheet += "Participant 4,Student Four,,15\n"
    worksheet_path = tmp_path / "worksheet.csv"
    worksheet_path.write_bytes(worksheet.encode())
    download_path = write_download(tmp_path / "download.zip", files)
    output = project.run_class(
        download_path, "attention", "--out", output_directory, "--gradebook", worksheet_path
    )
    file_texts = {
        name: content.decode(errors="replace")
        for name, content in read_files(output_directory).items()
    }
    assert file_texts["grades.csv"].startswith("\ufeffstudent,")
    expected_scores = {"دانشجو یک": "15", "'=1+1;'@x": "14", "<script>\\x1b[2J": ""}
    assert read_scores(output_directory) == expected_scores
    assert "\x1b" not in output and "no submission (1): Student Four" in output
    assert "دانشجو یک,15,15" in file_texts["gradebook-filled.csv"]
    assert worksheet_path.read_bytes() == worksheet.encode()
    page = file_texts["index.html"]
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "attention.causal_mask" in page and "mask-not-offset" in page
    assert "15/15" in file_texts[read_rows(output_directory)["دانشجو یک"]["report"]]
    result = json.loads(file_texts["results/دانشجو_یک_1.json"])
    assert (result["format"], result["score"], result["confined"]) == (1, 15, True)
    assert result["seed_fingerprint"]
    assert not any(os.environ["ATTNLAB_SEED"] in text for text in [output, *file_texts.values()])


def test_missing_helper_is_flagged_or_taken_from_earlier_download(
    project, tmp_path, output_directory
):
    # Task functions come from the reference. A student's own helper in an earlier file cannot.
    source = SOLUTIONS["mla"].replace(b"return x @ w_down", b"return project(x, w_down)")
    source += b"from .attention import project"
    files = {"a/mla.py": source, "b/mla.py": source, "c/mla.py": SOLUTIONS["mla"]}
    files |= {"d/mla.py": SOLUTIONS["mla"], "d/attention.py": STUBS["attention"]}
    arguments = (write_download(tmp_path / "class", files), "mla", "--out", output_directory)
    project.run_class(*arguments)
    assert read_scores(output_directory) == {"a": "", "b": "", "c": "20", "d": "20"}
    assert "needs attention.py" in read_rows(output_directory)["a"]["notes"]
    week_1_path = write_download(
        tmp_path / "week1.zip", {"a/attention.py": CORRECT_SOURCE + b"project = np.matmul"}
    )
    week_3_path = write_download(tmp_path / "week3", {"a/head_sweep.py": SOLUTIONS["head_sweep"]})
    project.run_class(*arguments, "--earlier", week_1_path, "--earlier", week_3_path)
    assert read_scores(output_directory) == {"a": "20", "b": "", "c": "20", "d": "20"}
    assert "attention.py is taken from" in read_rows(output_directory)["a"]["notes"]


def test_unknown_import_is_flagged_and_known_package_is_scored(
    project, tmp_path, class_arguments, output_directory
):
    files = {"a/attention.py": b"import my_helpers", "b/attention.py": b"import torch"}
    files |= {"c/attention.py": b"import util", "c/old/util.py": b"x=1", "c/new/util.py": b"x=2"}
    files["d/attention.py"] = STUBS["attention"] + b"from my_helpers import softmax"
    files["e/attention.py"] = CORRECT_SOURCE + b"import my_helpers"
    write_download(tmp_path / "class", files)
    project.run_class(*class_arguments)
    rows = read_rows(output_directory)
    assert read_scores(output_directory) == {"a": "", "b": "0", "c": "", "d": "", "e": "15"}
    assert "imports `my_helpers`, which is neither an allowed" in rows["a"]["notes"]
    assert "--earlier" not in rows["a"]["notes"]
    assert "needs util.py" in rows["c"]["notes"] and "Different files" in rows["c"]["notes"]


def test_rerun_grades_only_changed_inputs(project, tmp_path, class_arguments, output_directory):
    download_path = write_download(tmp_path / "class", TWO_STUDENTS)

    def count_reused(*arguments, **options):
        return parse_reused_count(project.run_class(*class_arguments, *arguments, **options))

    assert [count_reused(), count_reused()] == [0, 2]
    (output_directory / "reports" / "a.html").unlink()
    assert count_reused("--lang", "fa") == 2
    for name in "ab":
        assert b'dir="rtl"' in (output_directory / "reports" / f"{name}.html").read_bytes()
    (output_directory / "results" / "a.json").write_bytes(b'{"format": 1, "sco')
    assert count_reused() == 2
    assert json.loads((output_directory / "results" / "a.json").read_bytes())["score"] == 15
    write_download(download_path, {"b/attention.py": CORRECT_SOURCE})
    assert (count_reused(), read_scores(output_directory)) == (1, {"a": "15", "b": "15"})
    project.replace_text("grader/result.py", r"return sum\(task.score", "return sum(0 * task.score")
    assert count_reused() == 0
    assert json.loads((output_directory / "results" / "a.json").read_bytes())["score"] == 0
    project.add_two_points()
    assert (count_reused(), read_scores(output_directory)) == (0, {"a": "17", "b": "17"})


def test_user_files_are_never_overwritten(project, tmp_path):
    download_path = write_download(tmp_path / "class", TWO_STUDENTS)
    user_directory = write_download(tmp_path / "user", {"grades.csv": b"original"})
    output = project.run_class(
        download_path, "attention", "--out", user_directory, expected_status=2
    )
    assert "would be overwritten" in output
    assert list(user_directory.iterdir()) == [user_directory / "grades.csv"]
    output = project.run_class(download_path, "--out", download_path, expected_status=2)
    assert "overlaps the submission path" in output
    output_directory = download_path / "out"
    arguments = (download_path, "attention", "--out", output_directory)
    project.run_class(*arguments)
    grades_path = output_directory / "grades.csv"
    grades_path.write_bytes(b"edited")
    assert "backed up as grades.1.csv" in project.run_class(*arguments)
    assert "backed up as" not in project.run_class(*arguments)
    assert (output_directory / "grades.1.csv").read_bytes() == b"edited"
    assert read_scores(output_directory) == {"a": "15", "b": "14"}
    output = project.run_class(*arguments, "--gradebook", grades_path, expected_status=2)
    assert "grades.csv would be overwritten" in output


def test_machine_without_sandbox_requires_unconfined_option(
    project, tmp_path, class_arguments, output_directory
):
    write_download(tmp_path / "class", TWO_STUDENTS)
    project.disable_landlock()
    assert "--unconfined" in project.run_class(*class_arguments, expected_status=2)
    assert not output_directory.exists()
    project.run_class(*class_arguments, "--unconfined")
    assert read_scores(output_directory) == {"a": "15", "b": "14"}


@pytest.mark.parametrize("interpreter_flags", [[], ["-E"]], ids=["default", "as pipx runs it"])
def test_current_directory_is_not_imported_from(
    project, tmp_path, output_directory, interpreter_flags
):
    module_names = ("pickle", "signal", "multiprocessing", "numpy", "pytest", "conftest")
    files = {f"{name}.py": b"open('imported', 'w')" for name in module_names}
    download_path = write_download(tmp_path / "class", TWO_STUDENTS | files)
    script_path = project.root / "attnlab"  # like the installed command, it runs without -P
    script_path.write_text("from grader.cli import main\nif __name__ == '__main__': main()\n")
    command = [sys.executable, *interpreter_flags, script_path, "class", ".", "attention"]
    subprocess.run([*command, "--out", output_directory, "--jobs=1"], cwd=download_path, check=True)
    assert read_scores(output_directory)["a"] == "15"
    assert not (download_path / "imported").exists()


def test_names_are_preserved_in_ascii_locale(project, tmp_path, class_arguments, output_directory):
    write_download(tmp_path / "class", {"دانشجو/تمرین.py": CORRECT_SOURCE})
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.run_class(*class_arguments, "--lang", "ar", env=ascii_locale)
    assert read_scores(output_directory) == {"دانشجو": "15"}
    assert (output_directory / "reports" / "دانشجو.html").exists()


def test_stub_dependency_costs_no_points_and_is_not_flagged(project, tmp_path, output_directory):
    mqa_source = SOLUTIONS["mqa"]
    standalone_source = CORRECT_SOURCE + mqa_source.replace(b"from .attention import", b"_ =")
    uploads = {
        "stub": (mqa_source, STUB_SOURCE),
        "empty": (mqa_source, b""),
        "standalone": (standalone_source, STUB_SOURCE),
        "standalone_incorrect": (standalone_source.replace(b"np.exp(", b"np.exp2("), STUB_SOURCE),
        "unstarted": (STUBS["mqa"], STUB_SOURCE),
    }
    for name, (source, dependency) in uploads.items():
        write_download(tmp_path / "class" / name, {"mqa.py": source, "attention.py": dependency})
    project.run_class(tmp_path / "class", "mqa", "--out", output_directory)
    scores = read_scores(output_directory)
    assert 0 < int(scores.pop("standalone_incorrect")) < 16
    assert scores == {"stub": "16", "empty": "16", "standalone": "16", "unstarted": "0"}
    assert "is still a stub" in read_rows(output_directory)["stub"]["notes"]


def test_flagged_student_has_no_report_and_no_stored_score(project, tmp_path, output_directory):
    source = (
        SOLUTIONS["mqa"].replace(b"groups.mean(", b"mean(groups, ") + b"from .helper import mean"
    )
    files = {"a/mqa.py": source}
    arguments = (write_download(tmp_path / "class", files), "mqa", "--out", output_directory)
    result_path = output_directory / "results" / "a.json"
    for expected_reused_count in (0, 1):
        assert parse_reused_count(project.run_class(*arguments)) == expected_reused_count
        stored_result = json.loads(result_path.read_bytes())
        assert stored_result["score"] is None and "needs helper.py" in stored_result["flagged"]
        assert not list((output_directory / "reports").iterdir())
        assert not read_rows(output_directory)["a"]["report"]
    earlier_files = {"a/helper.py": b"from numpy import mean", "a/helper-1.py": b"mean = None"}
    earlier_path = write_download(tmp_path / "earlier", earlier_files)
    project.run_class(*arguments, "--earlier", earlier_path)
    assert f"in {earlier_path}: Different files" in read_rows(output_directory)["a"]["notes"]
    (earlier_path / "a" / "helper-1.py").unlink()
    project.run_class(*arguments, "--earlier", earlier_path)
    assert "flagged" not in json.loads(result_path.read_bytes())
    assert (output_directory / read_rows(output_directory)["a"]["report"]).is_file()


def test_later_run_preserves_earlier_outputs(project, tmp_path, class_arguments, output_directory):
    download_path = write_download(tmp_path / "class", {"a_1_5_attention.py": CORRECT_SOURCE})
    gradebooks = {
        "canvas.csv": "Student,ID,Section,W (1)\nA,1,x,\nدانشجو دو,2,x,\nطالب,3,x,\n".encode(),
        "moodle.csv": b"Identifier,Full name,Grade,Maximum Grade\nParticipant 1,A,,15\n",
    }
    write_download(tmp_path, gradebooks)
    filled_path = output_directory / "gradebook-filled.csv"
    output = project.run_class(
        *class_arguments, "--gradebook", tmp_path / "moodle.csv", expected_status=2
    )
    assert "a Moodle worksheet, but the submissions are from Canvas" in output
    assert read_scores(output_directory) == {"a": "15"} and not filled_path.exists()
    project.run_class(*class_arguments, "--gradebook", tmp_path / "canvas.csv")
    page = (output_directory / "index.html").read_text(encoding="utf-8")
    assert "<bdi>دانشجو دو</bdi>; <bdi>طالب</bdi>" in page
    assert "from an earlier run" in project.run_class(*class_arguments)
    assert b"A,1,x,15" in filled_path.read_bytes()
    original_files = read_files(output_directory)
    output = project.run_class(download_path, "mqa", "--out", output_directory, expected_status=2)
    assert "Specify another directory" in output
    assert read_files(output_directory) == original_files
