"""adjustments.csv and the late policy."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.classroom.adjustments.final_score import compute_final_score
from grader.classroom.adjustments.table import read_adjustments
from grader.classroom.adjustments.values import parse_late_policy
from grader.classroom.lms import Lateness
from grader.classroom.lms.gradebook import GradebookStudent
from grader.classroom.lms.moodle import parse_lateness
from grader.classroom.roster import Roster
from grader.classroom.spreadsheet import format_number
from grader.classroom.student_lookup import StudentLookup
from grader.classroom.submitter import Submitter, assign_unique_names
from grader.errors import GraderError
from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    read_files,
    read_rows,
    read_scores,
    read_table,
    write_text,
)

HOUR = 3600
SUBMITTERS = [
    Submitter("canvas", "onestudent", "1007"),
    Submitter("moodle", "علی کاظمی", "2"),
    Submitter("moodle", "Twin", "3"),
    Submitter("moodle", "Twin", "4"),
]
assign_unique_names(SUBMITTERS)
ROSTER = Roster([GradebookStudent("canvas", "1007", "One, Student", ("one@example.com",))])


def parse_adjustments(directory, text):
    path = write_text(directory / "adjustments.csv", text)
    return read_adjustments(path, StudentLookup(SUBMITTERS, ROSTER), StudentLookup([], ROSTER))


@pytest.mark.parametrize(
    ("cells", "policy", "lateness", "expected"),
    [
        ({"override": "12,5"}, "50%", Lateness(True), "12.5"),
        ({"override": "80 %"}, "", Lateness(), "16"),
        ({"override": "9/10", "bonus": "'+1"}, "", Lateness(), "19"),
        ({"override": "0"}, "", Lateness(), "0"),
        ({"override": "EX"}, "", Lateness(), ""),
        ({"bonus": "۱٫۵", "penalty": "−2 points"}, "", Lateness(), "13.5"),
        ({"bonus": "-1", "penalty": "10.00%"}, "", Lateness(), "11"),
        ({"bonus": ".5", "penalty": "-", "excused": "FALSE"}, "", Lateness(), "14.5"),
        ({"bonus": "10"}, "", Lateness(), "24"),
        ({"penalty": "100"}, "", Lateness(), "0"),
        ({"excused": "بله"}, "", Lateness(), ""),
        ({"language": "Persian"}, "10%", Lateness(False), "14"),
        ({"language": "fa-IR"}, "10%", Lateness(True, 50 * HOUR), "12"),
        ({"comment": "x"}, "10%/day", Lateness(True, 49 * HOUR), "8"),
        ({"comment": "x"}, "1 per day", Lateness(True, 48 * HOUR), "12"),
        ({"comment": "x"}, "1/day", Lateness(True), "13"),
        ({"bonus": "1"}, "100%", Lateness(True), "1"),
        ({"extension": "2"}, "1/day", Lateness(True, 49 * HOUR), "13"),
        ({"extension": "2 days 1 hour"}, "1/day", Lateness(True, 49 * HOUR), "14"),
        ({"extension": "Yes"}, "1/day", Lateness(True, 999 * HOUR), "14"),
        ({"extension": "1"}, "3", Lateness(True), "14"),
        ({"extension": "no"}, "3", Lateness(True), "11"),
        ({"days_late": "3", "extension": "1"}, "1/day", Lateness(), "12"),
        ({"days_late": "0"}, "1/day", Lateness(True, HOUR), "14"),
    ],
)
def test_final_score_of_14_out_of_20(tmp_path, cells, policy, lateness, expected):
    text = f"student;{';'.join(cells)}\nonestudent;{';'.join(cells.values())}\n"
    [adjustment] = parse_adjustments(tmp_path, text).values()
    final_score = compute_final_score(14, 20, lateness, adjustment, parse_late_policy(policy))
    assert format_number(final_score.score) == expected


@pytest.mark.parametrize(
    ("name", "student_id", "expected_stem"),
    [
        *((name, "", "onestudent_1007") for name in ("Student One", " ONE, student ", "1007")),
        *(("", text, "onestudent_1007") for text in ("01007", "1007.00", "1,007", "۱۰۰۷")),
        ("One@Example.com", "1.01E+03", "onestudent_1007"),
        ("علي كاظمي", "", "علی_کاظمی_2"),
        ("??? ?????", "2", "علی_کاظمی_2"),
        ("Twin (4)", "", "Twin_4"),
        ("twin", "3", "Twin_3"),
    ],
)
def test_student_is_recognized(tmp_path, name, student_id, expected_stem):
    text = f"student\tid\tbonus\n{name}\t{student_id}\t1\n"
    assert list(parse_adjustments(tmp_path, text)) == [expected_stem]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("student,bonus\n\nNobody,1\nNo One,1", "row 3: No student matches “Nobody”.*\n.*row 4"),
        ("student,id,bonus\nonestudent,2,1", "No student matches “onestudent” with the id 2"),
        ("student,bonus\nTwin,1", r"Several students .* Twin \(3\); Twin \(4\)"),
        ("student,bonus\n,1", "names no student"),
        ("student,bonus\n2,1.000", "“1.000” under bonus"),
        ("student,override\n2,-1", "under penalty"),
        ("student,extension\n2,2027-01-15", "not a date"),
        ("student,extension\n2,46397", "not a date"),
        ("student,excused\n2,maybe", "yes or no"),
        ("student,language\n2,de", "en, fa, ar"),
        ("student,override\n2,1\n2,2", "contradicts"),
        ("student,bonus,overide\n2,,1", "“overide” is unknown"),
        ("student,override,bonus\n2,12,5,", "more cells"),
        ("who,what\n2,1", "needs a header"),
    ],
)
def test_invalid_row_is_named(tmp_path, text, cause):
    with pytest.raises(GraderError, match=cause):
        parse_adjustments(tmp_path, text)


@given(
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "sep=;\n", "Week 1\n\n"]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(5)),
)
def test_dialect_changes_nothing(
    tmp_path_factory, delimiter, line_end, preamble, convert_title, quoting, column_order
):
    table = [
        list(map(convert_title, ["student", "bonus", "days late", "comment", "notes"])),
        ["One, Student", "1,5", "", 'Good;\u00a0see "softmax", too\0', "private"],
        [""] * 5,
        ["Twin (3)", "", "2", "", ""],
        ["1007", "2", "", "", ""],
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([cells[column] for column in column_order] for cells in table)
    adjustments = parse_adjustments(tmp_path_factory.getbasetemp(), preamble + stream.getvalue())
    assert [change.value for change in adjustments["onestudent_1007"].changes] == [1.5, 2]
    assert adjustments["onestudent_1007"].comments == ('Good; see "softmax", too',)
    assert adjustments["Twin_3"].late_seconds == 48 * HOUR


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("Submitted for grading - 2 days 3 hours late - Graded", Lateness(True, 51 * HOUR)),
        ("Submitted for grading - 1 min 5 secs late", Lateness(True, 65)),
        ("Submitted for grading – 2 hours late", Lateness(True, 2 * HOUR)),
        ("Submitted - Extension granted until: Friday, 8 January 2027, 1:00 PM", Lateness(False)),
        ("Zur Bewertung abgegeben - 1 Tag 2 Stunden später", Lateness(True, 26 * HOUR)),
        ("برای تصحیح تحویل داده شده است - 2 روز 1 ساعت تأخیر", Lateness(True, 49 * HOUR)),
        ("مُسلَّم للتقييم - متأخر 3 أيام 1 ساعة", Lateness(True, 73 * HOUR)),
        ("Ingestuurd - 2 dagen 5 min laat", Lateness(True, None)),
        ("", Lateness()),
    ],
)
def test_moodle_status_gives_lateness(status, expected):
    assert parse_lateness(status) == expected


def test_adjustments_reach_grades_reports_and_gradebook(run_class, tmp_path, output_directory):
    files = {f"{name}_LATE_{i}_9{i}_attention.py": INCORRECT_SOURCE for i, name in enumerate("ab")}
    files |= {"c_2_92_attention.py": CORRECT_SOURCE, "d_3_93_notes.pdf": b""}
    gradebook = "Student,ID,W (1)\nPoints Possible,,30\nA,0,\nB,1,\nC,2,\nD,3,\nE,4,\nF,5,\n"
    arguments = ("--gradebook", write_text(tmp_path / "gradebook.csv", gradebook))
    output = run_class("class", files, *arguments, "--late-penalty", "10%/day")
    assert "Counted as one day late" in output
    path = output_directory / "adjustments.csv"
    assert [cells[0] for cells in read_table(path)] == ["student", *"abcd"]
    rows = "b,,,,,2,,,fa,<b>آفرین</b>, =1\nc,,,1\nd,,7\nE,,,,,,,x\n"
    content = write_text(path, path.read_text(encoding="utf-8") + rows).read_bytes()
    # Canvas does not say whether b's upload is within the extension.
    assert "days_late in adjustments.csv (2): a; b" in run_class(None, None, *arguments)
    assert path.read_bytes() == content
    assert read_scores(output_directory) == {"a": "12.5", "b": "14", "c": "16", "d": "7", "E": ""}
    rows = read_rows(output_directory)
    assert (rows["a"]["raw_score"], rows["a"]["reason"]) == ("14", "Late penalty: 1.5.")
    assert [rows[name]["status"] for name in "dE"] == ["graded", "excused"]
    reports = {
        name: page.decode() for name, page in read_files(output_directory / "reports").items()
    }
    assert "12.5/15" in reports["a_0.html"] and "Late penalty: 1.5." in reports["a_0.html"]
    assert (
        'lang="fa"' in reports["b_1.html"] and "&lt;b&gt;آفرین&lt;/b&gt;, =1" in reports["b_1.html"]
    )
    filled_table = read_table(output_directory / "gradebook-filled.csv")
    assert [cells[2] for cells in filled_table[2:]] == ["25", "28", "32", "14", "EX", ""]
    old_files = read_files(output_directory / "reports")
    write_text(path, "student,bonus\nNobody,1\n")
    assert "“Nobody”" in run_class(is_refused=True)
    assert read_files(output_directory / "reports") == old_files
    path.unlink()
    run_class(None, None, "--late-penalty", "0")
    assert read_scores(output_directory) == {"a": "14", "b": "14", "c": "15", "d": ""}


def test_moodle_lateness_is_kept_without_worksheet(run_class, tmp_path, output_directory):
    worksheet = "Identifier,Full name,Status,Grade,Maximum Grade,Feedback comments\n"
    worksheet += "Participant 1,A,Submitted for grading - 1 day 1 hour late,,15,\n"
    worksheet += "Participant 2,B,Submitted for grading - 1 hour late,,15,Mine\n"
    path = write_text(tmp_path / "worksheet.csv", worksheet)
    files = {
        f"{name}_assignsubmission_file/attention.py": CORRECT_SOURCE for name in ("A_1", "B_2")
    }
    assert "gives no lateness: 2" in run_class("class", files, "--late-penalty", "1/day")
    run_class(None, None, "--gradebook", path)
    filled_table = read_table(output_directory / "gradebook-filled.csv")
    assert [cells[5] for cells in filled_table[1:]] == ["Late penalty: 2. Days late: 2.", "Mine"]
    run_class("class")
    assert read_scores(output_directory) == {"A": "13", "B": "14"}
