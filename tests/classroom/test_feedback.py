"""feedback.zip, read by the rules of each LMS's importer, and groups."""

import ast
import io
import json

import nbformat
import pytest

from grader.classroom.lms import canvas
from grader.classroom.lms.detection import parse_file_name
from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    create_zip,
    read_rows,
    read_scores,
    read_table,
    read_zip,
    write_download,
    write_text,
)

GROUP_WORKSHEET = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed
Participant 1,A,Submitted for grading,Team_1,,15,Yes
Participant 2,B_b,Submitted for grading,Team_1,,15,No
Participant 3,C,Submitted for grading,Default group,,15,Yes
Participant 4,D,No submission,Team 2,,15,Yes
"""


def read_canvas_feedback(output_directory):
    """Canvas takes the first two numbers between underscores as the user and the attachment."""
    return {
        tuple(part for part in name.split("_") if part.isdigit())[:2]: content
        for name, content in read_zip(output_directory / "feedback.zip").items()
    }


def read_moodle_feedback(output_directory):
    feedback = {}
    for name, content in read_zip(output_directory / "feedback.zip").items():
        _, participant_id, *plugin = name.removesuffix("/report.html").split("_")
        assert plugin == ["assignsubmission", "file"]
        feedback[participant_id] = content.decode()
    return feedback


def test_canvas_feedback_has_type_of_attachment(run_class, output_directory):
    cell = {"cell_type": "code", "source": CORRECT_SOURCE.decode()}
    files = {
        "a_1_100_notes.pdf": b"",
        "a_1_101_attention-1.py": INCORRECT_SOURCE,
        "b_LATE_2_102_work.zip": create_zip({"hw/attention.py": CORRECT_SOURCE}),
        "c_3_103_attention.ipynb": json.dumps({"cells": [cell]}).encode(),
        "d_4_104_attention.py": b"# coding: cp1256\n" + CORRECT_SOURCE + "#س".encode("cp1256"),
        "e_5_105_essay.pdf": b"",
    }
    write_text(output_directory / "adjustments.csv", 'id,comment\n1,"one\nraise\rtwo"\n')
    run_class("class", files)
    feedback = read_canvas_feedback(output_directory)
    assert list(feedback) == [("1", "101"), ("2", "102"), ("3", "103"), ("4", "104")]
    code = feedback["1", "101"]
    assert ast.dump(ast.parse(code)) == ast.dump(ast.parse(INCORRECT_SOURCE))
    assert b"# 14/15" in code and b"# raise" in code and b"attention.causal_mask  1/2" in code
    assert b"15/15" in read_zip(io.BytesIO(feedback["2", "102"]))["report.html"]
    notebook = nbformat.reads(feedback["3", "103"].decode(), as_version=4)
    nbformat.validate(notebook)
    assert "# 15/15" in notebook.cells[0].source and "def softmax" in notebook.cells[0].source
    assert ast.parse(feedback["4", "104"]) and feedback["4", "104"].endswith("#س".encode())


def test_report_names_file_from_earlier_download(run_class, tmp_path, output_directory):
    write_download(tmp_path / "week1", {"a/mine.py": CORRECT_SOURCE})
    run_class("class", {"a/attention.py": b"from .mine import *"}, "--earlier", "week1")
    run_class("class")
    [(name, report)] = read_zip(output_directory / "feedback.zip").items()
    assert name == "a.html" and b"<code>mine.py</code> was taken from your submission" in report
    assert "flagged" not in read_rows(output_directory)["a"]["notes"]


def test_moodle_group_members_get_grade_and_feedback(run_class, tmp_path, output_directory):
    files = {
        "Team 1_3_assignsubmission_file/attention.py": INCORRECT_SOURCE,
        "Default group_assignsubmission_file/attention.py": CORRECT_SOURCE,
        "Renamed team_4_assignsubmission_file/attention.py": CORRECT_SOURCE,
    }
    assert "tells a group from a student" in run_class("class", files)
    assert not read_moodle_feedback(output_directory)
    write_text(output_directory / "adjustments.csv", "student,penalty\nTeam 1,1\nA,2\n")
    output = run_class(None, None, "--gradebook", write_text(tmp_path / "w.csv", GROUP_WORKSHEET))
    assert "members are not known (1): Renamed team" in output and "skips them (1): B_b" in output
    filled_table = read_table(output_directory / "gradebook-filled.csv")
    assert [cells[4] for cells in filled_table[1:]] == ["11", "13", "15", ""]
    run_class("class")
    assert read_scores(output_directory) == {
        "A": "11",
        "B_b": "13",
        "C": "15",
        "Renamed team": "15",
    }
    feedback = read_moodle_feedback(output_directory)
    assert list(feedback) == ["1", "2", "3"]
    assert "11/15" in feedback["1"] and "13/15" in feedback["2"] and "15/15" in feedback["3"]
    assert len(list(output_directory.glob("reports/*"))) == 4


@pytest.mark.parametrize(
    ("names", "expected_ids"),
    [
        (["Group A", "Transformers"], []),
        (["گروه ۱", "گروه ۲"], []),
        (["Team 1-Student One", "Student 2"], ["0", "1"]),
    ],
)
def test_moodle_group_id_is_not_participant_id(run_class, output_directory, names, expected_ids):
    paths = (f"{name}_{i}_assignsubmission_file/attention.py" for i, name in enumerate(names))
    output = run_class("class", dict.fromkeys(paths, CORRECT_SOURCE))
    assert sorted(read_moodle_feedback(output_directory)) == expected_ids
    assert ("members are not known (2)" in output) == (not expected_ids)


def test_group_name_in_two_sections_gives_no_member_two_grades(
    run_class, tmp_path, output_directory
):
    gradebook = write_text(tmp_path / "g.csv", "Student,ID,Group,W (1)\nA,1,Team 1,\nB,2,Team 1,\n")
    run_class("a", {"Team 1/attention.py": CORRECT_SOURCE}, "--gradebook", gradebook)
    output = run_class("b", {"Team 1/attention.py": CORRECT_SOURCE})
    assert "members are not known (2)" in output
    assert read_scores(output_directory) == {"Team 1 (a)": "15", "Team 1 (b)": "15"}
    assert len(read_zip(output_directory / "feedback.zip")) == 2
    page = (output_directory / "similarity.html").read_text("utf-8")
    assert "Team 1 (a)" in page and "Team 1 (b)" in page


def test_moodle_names_lost_by_excel_match_by_id(run_class, tmp_path, output_directory):
    worksheet = "Identifier,Full name,Grade,Maximum Grade\n"
    worksheet += "Participant 1,???? ?????,,15\nParticipant 2,????,,15\n"
    names = ("طالب ممتاز_1", "Team_2")
    files = {f"{name}_assignsubmission_file/attention.py": CORRECT_SOURCE for name in names}
    run_class("class", files, "--gradebook", write_text(tmp_path / "w.csv", worksheet))
    filled_table = read_table(output_directory / "gradebook-filled.csv")
    assert [cells[2] for cells in filled_table[1:]] == ["15", ""]
    assert list(read_moodle_feedback(output_directory)) == ["1"]


def test_canvas_group_is_listed_until_gradebook_has_members(run_class, tmp_path, output_directory):
    gradebook = "Student,ID,Group,W (1)\nOther,1,,\nA,52,{0},\nB,53,{0},\n"
    files = {"team_1_52_901_attention.py": INCORRECT_SOURCE}
    path = write_text(tmp_path / "gradebook.csv", gradebook.format(""))
    assert "members are not known (1): team_1" in run_class("class", files, "--gradebook", path)
    write_text(output_directory / "adjustments.csv", "student,comment\nA,Only for A\n")
    run_class("class", None, "--gradebook", write_text(path, gradebook.format("Team_1")))
    filled_table = read_table(output_directory / "gradebook-filled.csv")
    assert [cells[3] for cells in filled_table[1:]] == ["", "14", "14"]
    # Canvas gives one member's feedback file to the whole group.
    [(ids, code)] = read_canvas_feedback(output_directory).items()
    assert ids == ("52", "901") and b"checks: `14/15`" in code and b"Only for A" not in code


@pytest.mark.parametrize(
    ("file_names", "known_names", "expected_ids"),
    [
        (["team_1_52_901_mla.py"], {}, ["52"]),
        (["team_1_LATE_52_901_mla.py"], {}, ["52"]),
        (["team_1_520_text.html"], {}, ["520"]),
        (["lab_101_52_901_mla.py", "lab_102_53_902_mla.py"], {}, ["52", "53"]),
        (["lab_101_52_901_mla.py", "lab_101_52_902_mqa.py"], {}, ["52", "52"]),
        (["lab_101_52_901_mla.py"], {"52": "A", "101": "B"}, ["52"]),
        (["one_512_901_40012345_mla.py"], {}, ["512"]),
        (["one_LATE_5_901_40012345_mla.py"], {}, ["5"]),
        (["one_5_901_40012345_mla.py", "one_5_902_mqa.py"], {}, ["5", "5"]),
        (["onestudent_5_901_40012345_mla.py"], {"5": "One, Student", "901": "B"}, ["5"]),
    ],
)
def test_number_in_canvas_group_name_is_not_user_id(file_names, known_names, expected_ids):
    parsed_names = canvas.resolve_groups(list(map(parse_file_name, file_names)), known_names)
    assert [parsed_name.student_id for parsed_name in parsed_names] == expected_ids
