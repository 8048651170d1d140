"""Which students a download contains."""

import pytest

from grader.errors import GraderError
from tests.classroom.support import (
    CORRECT_SOURCE,
    CORRECT_SOURCES,
    INCORRECT_SOURCE,
    INCORRECT_SOURCES,
    create_zip,
    select_sources,
    write_download,
)

GRADESCOPE_METADATA = """---
submission_1:
  :submitters:
  - :name: Student One
    :sid: '007'
    :email: one@example.com
  - :name: دانشجو دو
    :sid:
    :email: two@example.com
  :created_at: &1 2027-01-01 10:00:00.000000000 Z
  :history:
  - :created_at: *1
    :submitters:
    - :name: Former Partner
submission_2:
  :results: {tests: [{name: a}, []]}
  :submitters:
  - :name: Student Three
    :sid: '3'
""".encode()


@pytest.mark.parametrize("wrapper", ["", "Week 1/submissions/"])
def test_canvas_files_are_grouped_by_student(download_path, wrapper):
    files = {
        "onestudent_11_901_attention-1.py": CORRECT_SOURCE,
        "onestudent_11_902_notes.pdf": b"",
        "onestudent_LATE_12_903_ATTENTION (2).py": INCORRECT_SOURCE,
        "دانشجو_13_904_تمرین.zip": create_zip(
            {
                "تمرین/in.zip": create_zip({"a/attention.py": CORRECT_SOURCE}),
                "__MACOSX/attention.py": b"x",
            }
        ),
        "linkstudent_14_link.html": b"",
        "._onestudent_11_901_attention-1.py": b"x",
        "__MACOSX/._x": b"",
    }
    assert select_sources(
        write_download(download_path, {wrapper + name: content for name, content in files.items()})
    ) == {
        "onestudent (11)": CORRECT_SOURCES,
        "onestudent (12)": INCORRECT_SOURCES,
        "دانشجو": CORRECT_SOURCES,
        "linkstudent": "Not handed in: attention.py. Found: link.html.",
    }


def test_moodle_entries_are_grouped_by_participant(download_path):
    files = {
        "Student One_1_assignsubmission_file/attention.py": CORRECT_SOURCE,
        "Student One_1_assignsubmission_onlinetext/onlinetext.html": b"",
        "طالب ثان_2_assignsubmission_file_/واجب.py": INCORRECT_SOURCE,
        "Student Three_3_assignsubmission_file_attention.py": CORRECT_SOURCE,
    }
    expected = {
        "Student One": CORRECT_SOURCES,
        "طالب ثان": INCORRECT_SOURCES,
        "Student Three": CORRECT_SOURCES,
    }
    assert select_sources(write_download(download_path, files)) == expected


def test_gradescope_group_members_each_get_row(download_path):
    files = {
        "assignment_5_export/submission_metadata.yml": GRADESCOPE_METADATA,
        "assignment_5_export/submission_1/attention.py": CORRECT_SOURCE,
        "assignment_5_export/submission_9/attention.py": INCORRECT_SOURCE,
    }
    assert select_sources(write_download(download_path, files)) == {
        "Student One": CORRECT_SOURCES,
        "دانشجو دو": CORRECT_SOURCES,
        "Student Three": "Not handed in: attention.py. Found: no files.",
        "submission_9": INCORRECT_SOURCES,
    }


def test_zip_names_without_utf8_flag_are_decoded(tmp_path):
    name = "دانشجو".encode()
    zip_bytes = create_zip({"x" * len(name) + "/attention.py": CORRECT_SOURCE}).replace(
        b"x" * len(name), name
    )
    (tmp_path / "a.zip").write_bytes(zip_bytes)
    assert select_sources(tmp_path / "a.zip") == {"دانشجو": CORRECT_SOURCES}


def test_every_top_level_entry_gets_own_row(download_path):
    files = {
        "a/attention.py": CORRECT_SOURCE,
        "a.zip": create_zip({"attention.py": INCORRECT_SOURCE}),
        "b.rar": b"",
    }
    files |= {"c.py": INCORRECT_SOURCE, "d/essay.pdf": b"", "README.md": b""}
    selections = select_sources(write_download(download_path, files))
    assert list(selections) == ["a (a)", "a (a.zip)", "b", "c", "d"]
    assert [selections["a (a)"], selections["a (a.zip)"], selections["c"]] == [
        CORRECT_SOURCES,
        INCORRECT_SOURCES,
        INCORRECT_SOURCES,
    ]
    assert "b.rar" in selections["b"]


def test_nested_downloads_are_flagged(tmp_path):
    section_zip = create_zip(
        {"a_1_1_attention.py": CORRECT_SOURCE, "b_2_2_attention.py": CORRECT_SOURCE}
    )
    selections = select_sources(
        write_download(tmp_path, {"first.zip": section_zip, "c/attention.py": CORRECT_SOURCE})
    )
    assert "several students" in selections["first"] and selections["c"] == CORRECT_SOURCES


def test_single_submission_is_refused(download_path):
    with pytest.raises(GraderError, match="one student's files"):
        select_sources(
            write_download(download_path, {"attention.py": CORRECT_SOURCE, "mla.py": b""})
        )
