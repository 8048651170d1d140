import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.classroom.lms.detection import parse_file_name
from grader.classroom.submitter import Submitter, assign_unique_names
from grader.submission.module_names import get_module_name
from tests.support import COURSE

id_strategy = st.integers(1, 10**15).map(str)
ALPHABET = "abcxyzé" + "ابپژکیيك"
file_name_strategy = st.text(ALPHABET + "_-. ()0123456789", min_size=1) | st.sampled_from(
    ["7_8_mla.py", "LATE_3_4_mla.py", "x_9_assignsubmission_file_mla.py", "text.html"]
)


@given(st.text(ALPHABET, min_size=1), st.booleans(), id_strategy, id_strategy, file_name_strategy)
def test_canvas_file_name_is_parsed(name, is_late, user_id, attachment_id, file_name):
    download_name = f"{name}{'_LATE' * is_late}_{user_id}_{attachment_id}_{file_name}"
    assert parse_file_name(download_name) == (
        "canvas",
        name,
        user_id,
        file_name,
        is_late,
        attachment_id,
    )


@given(
    st.text(ALPHABET + "AB .-'12\u200c", min_size=1), id_strategy, st.just("") | file_name_strategy
)
def test_moodle_file_name_is_parsed(name, participant_id, file_name):
    download_name = f"{name}_{participant_id}_assignsubmission_file_{file_name}"
    assert parse_file_name(download_name) == ("moodle", name, participant_id, file_name, False, "")


def test_anonymous_and_text_submissions_are_parsed():
    assert parse_file_name("LATE_anon_a1B2c_77_mla.py")[2:] == ("anon_a1B2c", "mla.py", True, "77")
    assert parse_file_name("anon_12345_77_mla.py").student_id == "anon_12345"
    assert parse_file_name("onestudent_12_link.html").student_id == "12"
    assert parse_file_name("student_1") is None


@given(
    st.sampled_from(COURSE.exercises),
    st.sampled_from([str, str.upper, str.title]),
    st.sampled_from("_- "),
    st.sampled_from(
        ["", "-1", "-12", " (2)", "(1)", " (۲)", " 2", " copy", " - Copy (3)", " (1)-1"]
    ),
    st.sampled_from([".py", ".PY", ".py.py", ".py.txt"]),
    st.sampled_from(["", "\u200f", "Copy of "]),
)
def test_renamed_copy_maps_to_exercise(
    exercise, convert_case, separator, copy_suffix, suffix, prefix
):
    file_name = prefix + convert_case(exercise).replace("_", separator) + copy_suffix + suffix
    assert get_module_name(file_name, COURSE.exercises) == exercise


@pytest.mark.parametrize(
    "file_name", ["test_mla.py", "mla_utils.py", "mla.py.1.bak", "mla.pyc", "mla"]
)
def test_similar_file_name_does_not_map_to_exercise(file_name):
    assert get_module_name(file_name, COURSE.exercises) != "mla"


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["directory", "moodle"]),
            st.text("aA _/.1(#)\u202e\udcff", max_size=3) | st.text(),
            st.sampled_from("12"),
        )
    )
)
def test_display_names_and_file_stems_are_unique(roster):
    submitters = [Submitter(*fields, []) for fields in roster]
    assign_unique_names(submitters)
    assert len({submitter.display_name for submitter in submitters}) == len(roster)
    assert len({submitter.file_stem.casefold() for submitter in submitters}) == len(roster)
    for submitter in submitters:
        assert "/" not in submitter.file_stem and len(submitter.file_stem.encode()) < 240
