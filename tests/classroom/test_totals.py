"""attnlab totals"""

import pytest

from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    STUB_SOURCE,
    read_rows,
    read_table,
    write_download,
    write_text,
)

SOURCES = {15: CORRECT_SOURCE, 14: INCORRECT_SOURCE, 0: STUB_SOURCE, None: b"import helper"}


@pytest.fixture
def grade_week(run_command, tmp_path):
    def run_class_command(name, scores_by_prefix, *arguments):
        files = {f"{prefix}attention.py": SOURCES[n] for prefix, n in scores_by_prefix.items()}
        download_path = write_download(tmp_path / f"{name} download", files)
        run_command("class", download_path, "attention", "--out", name, *arguments)

    return run_class_command


def read_totals(directory):
    return {
        (name, id_): total for name, id_, *_, total, _ in read_table(directory / "totals.csv")[1:]
    }


def test_missing_work_is_zero_excusal_reweights_and_flag_blocks(run_command, grade_week, tmp_path):
    grade_week("w1", {"a_1_1_": 15, "b_2_2_": 14, "c_3_3_": 15, "d_4_4_": 15})
    grade_week("w2", {"renamed_1_5_": 0, "b_2_6_": 0, "d_4_7_": None})
    write_text(tmp_path / "w2/adjustments.csv", "student,excused\nb,yes\n")
    assert "No total for d: Flagged in w2" in run_command("totals", "w1=1", "w2=3")
    assert read_table(tmp_path / "totals.csv") == [
        ["student", "id", "w1", "w2", "total", "notes"],
        ["a", "1", "15", "0", "25", ""],
        ["b", "2", "14", "EX", "93.33", ""],
        ["c", "3", "15", "0", "25", "Nothing in w2."],
        ["d", "4", "15", "", "", "Flagged in w2."],
    ]
    assert "backed up as totals.1.csv" in run_command("totals", "w1", "w2")
    assert read_rows(tmp_path, "totals.csv")["a"]["total"] == "50"
    assert "every directory a weight" in run_command("totals", "w1=1", "w2", is_refused=True)
    assert "has no results" in run_command("totals", "w1", "w3", is_refused=True)


def test_member_of_unlisted_group_gets_no_zero(run_command, grade_week, tmp_path):
    grade_week("w1", {"a_51_901_": 15, "b_52_902_": 15})
    grade_week("w2", {"team_1_51_903_": 15})
    assert "No total for b: May be in a group of w2" in run_command("totals", "w1", "w2")
    gradebook = "Student,ID,Group,W (1)\nA,51,Team_1,\nB,52,Team_1,\n"
    run_command("class", "--out=w2", "--gradebook", write_text(tmp_path / "g.csv", gradebook))
    run_command("totals", "w1", "w2")
    assert read_totals(tmp_path) == {("a", "51"): "100", ("b", "52"): "100"}


def test_namesakes_are_matched_by_section(run_command, grade_week, tmp_path):
    grade_week("w1", {"A/Sam/": 15, "A/b/": 15, "B/Sam/": 0, "B/c/": 0})
    grade_week("w2", {"A/c/": 15, "A/b/": 15, "B/Sam/": 15})
    run_command("totals", "w1", "w2")
    expected_totals = {"b": "100", "c": "50", "Sam (a)": "50", "Sam (b)": "50"}
    assert read_totals(tmp_path) == {(name, ""): total for name, total in expected_totals.items()}


@pytest.mark.parametrize("has_worksheet", [False, True])
def test_moodle_namesakes_need_worksheet(run_command, grade_week, tmp_path, has_worksheet):
    for week, ids in {"w1": (1, 2, 3), "w2": (5, 4, 6)}.items():
        students = list(zip(ids, ["Sam", "Sam", "b"], [15, 0, 15], "xyz", strict=True))
        worksheet = "Identifier,Full name,Email address,Grade,Maximum Grade\n" + "".join(
            f"Participant {i},{name},{user}@example.com,,15\n" for i, name, _, user in students
        )
        arguments = ["--gradebook", write_text(tmp_path / "w.csv", worksheet)] * has_worksheet
        scores = {f"{name}_{i}_assignsubmission_file/": n for i, name, n, _ in students}
        grade_week(week, scores, *arguments)
    run_command("totals", "w1", "w2")
    expected_totals = ["100", "100", "0"] if has_worksheet else ["100", "", "", "", ""]
    assert list(read_totals(tmp_path).values()) == expected_totals


def test_ids_of_different_systems_are_not_confused(run_command, grade_week, tmp_path):
    grade_week("w1", {"a_1_1_": 15})
    metadata = "submission_1: {':submitters': [{':name': b, ':sid': '1'}]}"
    write_text(tmp_path / "w2 download/submission_metadata.yml", metadata)
    grade_week("w2", {"submission_1/": 15})
    run_command("totals", "w1", "w2")
    assert read_totals(tmp_path) == {("a", "1"): "50", ("b", "1"): "50"}
