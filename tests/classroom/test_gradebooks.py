import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.classroom.adjustments.final_score import FinalScore
from grader.classroom.gradebook_export import GradebookFiller
from grader.classroom.grades import GradeRow
from grader.classroom.lms.detection import read_gradebook
from grader.classroom.submitter import Submitter
from grader.errors import GraderError

CANVAS_GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (70),Week 1 (71),Current Score,Final Grade
,,,,,,Manual Posting,,
    Points Possible,,,,,5.00,15.00,(read only),(read only)
"One, Student",11,s001,one@example.com,A,4.00,,80.00,B
"Two, Student",12,s002,two@example.com,A,3.00,EX,60.00,C
"Three, Student",13,s003,three@example.com,A,,9.00,,
"Four, Student",14,s004,four@example.com,A,,7.00,,
"Five, Student",15,s005,five@example.com,A,,,,
"""
MOODLE_FORMATS = {
    "en": (
        "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed",
        "Participant ",
        "100.00",
    ),
    "de": (
        "ID,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Änderbar",
        "Teilnehmer/in",
        "100,00",
    ),
    "fa": ("شناسه,نام کامل,رایانامه,وضعیت,نمره,بیشترین نمره,قابل تغییر", "شرکت‌کننده ", "100٫00"),
}


def create_row(download_format, name, student_id, score, email=""):
    submitter = Submitter(
        download_format, name, student_id, [], email=email, display_name=name, file_stem=student_id
    )
    return GradeRow(submitter, submitter, 15, final_score=FinalScore(score and Decimal(score)))


def fill_csv(directory, text, rows, column=None, written_entries=None, **options):
    (directory / "gradebook.csv").write_bytes(text.encode())
    gradebook = read_gradebook(directory / "gradebook.csv", column)
    filler = GradebookFiller(
        gradebook, {} if written_entries is None else written_entries, **options
    )
    content, notices = filler.fill_rows(rows, 15)
    return parse_csv(content.decode("utf-8-sig")), "\n".join(notices)


def parse_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def format_csv(table, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(table)
    return stream.getvalue()


def create_worksheet(lang, names):
    header, participant, max_grade_title = MOODLE_FORMATS[lang]
    rows = [
        [f"{participant}{i}", name, f"s{i}@example.com", "-", "", max_grade_title, "-"]
        for i, name in enumerate(names, 1)
    ]
    return [header.split(","), *rows]


def test_canvas_gradebook_is_filled_by_id(tmp_path):
    scores = {"11": 15, "12": 3, "13": 0, "14": None, "99": 5}
    rows = [
        create_row("canvas", f"s{student_id}", student_id, score)
        for student_id, score in scores.items()
    ]
    table, notices = fill_csv(tmp_path, CANVAS_GRADEBOOK, rows, "week 1", allow_overwrite=True)
    expected = parse_csv(CANVAS_GRADEBOOK)
    expected[3][6], expected[5][6] = "15", "0"
    assert table == expected
    for expected_notice in ("gradebook row matches (1): s99", "no submission (1): Five, Student"):
        assert expected_notice in notices
    for expected_notice in (
        "s13 (was 9.00)",
        "Excused, so left unchanged (1): s12",
        "Flagged, so left unchanged (1): s14",
    ):
        assert expected_notice in notices


def test_ambiguous_column_is_refused(tmp_path):
    with pytest.raises(GraderError, match=r"--column .*: Quiz \(70\); Week 1 \(71\)$"):
        fill_csv(tmp_path, CANVAS_GRADEBOOK, [])


def test_other_formats_match_by_unique_account_or_name(tmp_path):
    rows = [
        create_row("gradescope", "x", "none", 1, "ONE@example.com"),
        create_row("directory", "student_three", "student_three", 2),
        create_row("directory", "s004", "s004", 3),
        create_row("directory", "Student Four", "Student Four", 4),
        create_row("moodle", "Five, Student", "15", 5),
    ]
    table, notices = fill_csv(tmp_path, CANVAS_GRADEBOOK, rows, "71", allow_overwrite=True)
    assert [cells[6] for cells in table[3:]] == ["1", "EX", "2", "7.00", ""]
    assert "submissions match (2): s004; Student Four" in notices


@pytest.mark.parametrize(("lang", "grade"), [("en", "93.33"), ("de", "93,33"), ("fa", "93٫33")])
def test_moodle_worksheet_is_filled_in_any_language(tmp_path, lang, grade):
    input_table = create_worksheet(lang, ["Student One", "دانشجو دو", "Student Three"])
    rows = [
        create_row("moodle", "Student One", "1", 14),
        create_row("moodle", "دانشجو دو", "2", 15),
    ]
    rows.append(create_row("moodle", "Group A", "3", 15))  # a group's id is not a participant's
    table, notices = fill_csv(tmp_path, format_csv(input_table), rows)
    assert [cells[4] for cells in table[1:]] == [grade, "100", ""]
    assert "out of 15 scaled to 100" in notices


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither Canvas"),
        ("name,grade\na,1\n", "neither Canvas"),
        ("Student,ID,Section\nA,1,x\n", "no assignment column"),
        ("Student,ID,Section,W (1)\nA,1.2E+15,x,\n", "not an integer"),
        ("Student,ID,Section,W (1)\nOne, Student,1,x,3\n", "more cells"),
        ("Student,ID,Section,W (1)\nPoints Possible,,,1.000\n", "plain number"),
        ("Identifier,Full name,Grade,Scale\nParticipant 1,A,,Pass\n", "in points"),
    ],
)
def test_malformed_gradebook_is_refused_with_cause(tmp_path, text, cause):
    with pytest.raises(GraderError, match=cause):
        fill_csv(tmp_path, text, [])


name_strategy = st.text('abیژ ,;"=\n', max_size=8).map(lambda name: f"n{name}")


@given(
    st.lists(st.tuples(name_strategy, st.none() | st.integers(0, 15)), min_size=1, max_size=5),
    st.sampled_from(["canvas", *MOODLE_FORMATS]),
    st.sampled_from(",;\t"),
    st.sampled_from(["", "\ufeff", "Week 1\n\n"]),
)
def test_round_trip_changes_only_grade_column(
    tmp_path_factory, roster, gradebook_format, delimiter, preamble
):
    if gradebook_format == "canvas":
        input_table = [["Student", "ID", "SIS Login ID", "Section", "Week 1 (7)"]]
        input_table += [[name, str(i), f"s{i}", "A", ""] for i, (name, _) in enumerate(roster, 1)]
    else:
        input_table = create_worksheet(gradebook_format, [name for name, _ in roster])
        for cells in input_table[1:]:
            cells[5] = "15"
    download_format = "canvas" if gradebook_format == "canvas" else "moodle"
    rows = [
        create_row(download_format, name, str(i), score)
        for i, (name, score) in enumerate(roster, 1)
    ]
    directory = tmp_path_factory.getbasetemp()
    table, _ = fill_csv(directory, preamble + format_csv(input_table, delimiter=delimiter), rows)
    for cells, (_, score) in zip(input_table[1:], roster, strict=True):
        cells[4] = "" if score is None else str(score)
    assert table == input_table
    assert fill_csv(directory, format_csv(table), rows)[0] == input_table


def test_only_cells_that_command_wrote_are_replaced(tmp_path):
    written_entries = {}

    def fill_cell(cell, score, **options):
        text = f"Student,ID,W (1)\nPoints Possible,,30\nA,1,{cell}\n"
        rows = [create_row("canvas", "a", "1", score)]
        table, notices = fill_csv(tmp_path, text, rows, None, written_entries, **options)
        return table[2][2], "did not write them" in notices

    assert fill_cell("24", 12) == ("24", False)  # typed by hand, and equal by chance
    assert fill_cell("24", 13) == ("24", True)
    assert fill_cell("N/A", 13) == ("N/A", True)
    assert fill_cell("", 13) == ("26", False)
    assert fill_cell("26.00", 14) == ("28", False)
    assert fill_cell("26.00", 15) == ("30", False)  # the last file was never imported
    assert fill_cell("30.000", 10) == ("20", False)
    assert fill_cell("26", 10) == ("26", True)  # the LMS had moved on from 26
    assert fill_cell("26", 10, allow_overwrite=True) == ("20", False)
