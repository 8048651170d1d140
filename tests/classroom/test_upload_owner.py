"""Two students never share a row."""

import pytest

from grader.classroom.download import open_download
from tests.classroom.support import (
    CORRECT_SOURCE,
    CORRECT_SOURCES,
    INCORRECT_SOURCE,
    INCORRECT_SOURCES,
    STUB_SOURCE,
    create_zip,
    select_sources,
    write_download,
)
from tests.support import COURSE, SOLUTIONS

UPLOAD_ZIP = create_zip({"attention.py": CORRECT_SOURCE})


@pytest.mark.parametrize(
    "section_files",
    [
        {"one/attention.py": CORRECT_SOURCE, "two/attention.py": CORRECT_SOURCE},
        {"one/exercises/attention.py": CORRECT_SOURCE, "two/attention.py": INCORRECT_SOURCE},
        {"student-1/attention.py": STUB_SOURCE, "student-2/attention.py": CORRECT_SOURCE},
        {"one.zip": UPLOAD_ZIP, "two.zip": UPLOAD_ZIP},
        {"one.py": CORRECT_SOURCE, "two.py": CORRECT_SOURCE},
    ],
    ids=" ".join,
)
def test_directory_of_several_students_is_flagged(tmp_path, section_files):
    write_download(tmp_path / "A", section_files)
    selections = select_sources(write_download(tmp_path, {"b/attention.py": CORRECT_SOURCE}))
    assert "directory each" in selections["A"] and selections["b"] == CORRECT_SOURCES


@pytest.mark.parametrize(
    "files",
    [
        {"a/hw/attention.py": CORRECT_SOURCE, "a/hw.zip": UPLOAD_ZIP, "a/HW (2).zip": UPLOAD_ZIP},
        {"a/mine/attention.py": CORRECT_SOURCE, "a/backup/attention.py": CORRECT_SOURCE},
        {"a/week1/attention.py": CORRECT_SOURCE, "a/week2/attention.py": CORRECT_SOURCE},
        {
            "a_1_assignsubmission_file/one.zip": UPLOAD_ZIP,
            "a_1_assignsubmission_file/two.zip": UPLOAD_ZIP,
        },
    ],
    ids=" ".join,
)
def test_duplicates_of_one_student_are_graded(tmp_path, files):
    assert (
        select_sources(write_download(tmp_path, files | {"b/attention.py": CORRECT_SOURCE}))["a"]
        == CORRECT_SOURCES
    )


def test_names_that_resemble_canvas_are_not_merged(tmp_path):
    files = {
        "hw_1_401_one.zip": UPLOAD_ZIP,
        "hw_1_402_two.zip": create_zip({"attention.py": INCORRECT_SOURCE}),
    }
    selections = select_sources(write_download(tmp_path / "alike", files))
    assert selections == {"hw_1_401_one": CORRECT_SOURCES, "hw_1_402_two": INCORRECT_SOURCES}
    mixed_files = {
        "hw_1_401_one.zip": UPLOAD_ZIP,
        "hw_1_402_two.zip": UPLOAD_ZIP,
        "hw_2_403_three.zip": UPLOAD_ZIP,
    }
    assert (
        "directory each"
        in select_sources(write_download(tmp_path / "mixed", mixed_files))["hw (1)"]
    )
    same_name_files = {f"hw_1_{file_id}_attention.py": CORRECT_SOURCE for file_id in (401, 402)}
    assert (
        "directory each" in select_sources(write_download(tmp_path / "same", same_name_files))["hw"]
    )


def test_canvas_student_is_late_if_any_file_is_late(tmp_path):
    write_download(
        tmp_path, {"a_1_2_attention.py": CORRECT_SOURCE, "a_LATE_1_3_mqa.py": SOLUTIONS["mqa"]}
    )
    with open_download(COURSE, tmp_path, tmp_path / "out") as download:
        assert [submitter.is_late for submitter in download.submitters] == [True]


def test_undecodable_names_produce_notice(tmp_path):
    zip_bytes = create_zip({"xxxx/attention.py": CORRECT_SOURCE}).replace(
        b"xxxx", "طالب".encode("cp720")
    )
    (tmp_path / "a.zip").write_bytes(zip_bytes)
    with open_download(COURSE, tmp_path / "a.zip", tmp_path / "out") as download:
        assert "not UTF-8 (1)" in download.notices[0]
