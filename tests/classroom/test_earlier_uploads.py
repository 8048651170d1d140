"""Which files come from the downloads of earlier weeks."""

import pytest

from tests.classroom.support import (
    CORRECT_SOURCE,
    CORRECT_SOURCES,
    INCORRECT_SOURCE,
    INCORRECT_SOURCES,
    SIGNED_STUB_SOURCE,
    STUB_SOURCE,
    select_sources,
    write_download,
)
from tests.support import SOLUTIONS


def test_earlier_uploads_supply_only_missing_dependencies(tmp_path):
    week_1_files = {f"old_{i}_1_attention.py": CORRECT_SOURCE for i in (1, 2, 3, 4)} | {
        "old_5_1_mqa.py": b"x"
    }
    newer_files = {"old_2_2_attention.py": INCORRECT_SOURCE, "old_2_3_mqa.py": b"x"}
    current_download = {f"s{i}_{i}_9_mqa.py": SOLUTIONS["mqa"] for i in (1, 2, 3, 4, 6)}
    current_download |= {
        "s3_3_8_attention.py": INCORRECT_SOURCE,
        "s4_4_8_attention.py": STUB_SOURCE,
        "s5_5_8_notes.txt": b"",
    }
    earlier_paths = [
        write_download(tmp_path / "1.zip", week_1_files),
        write_download(tmp_path / "2", newer_files),
    ]
    selections = select_sources(
        write_download(tmp_path / "3.zip", current_download), ["mqa"], earlier_paths
    )
    sources = {"mqa": SOLUTIONS["mqa"]}
    assert selections == {
        "s1": sources | CORRECT_SOURCES,
        "s2": sources | INCORRECT_SOURCES,
        "s3": sources | INCORRECT_SOURCES,
        "s4": sources | CORRECT_SOURCES,
        "s5": "Not handed in: mqa.py. Found: notes.txt.",
        "s6": sources,
    }
    assert select_sources(tmp_path / "3.zip", ["attention", "mqa"], earlier_paths)["s1"] == sources


def test_moodle_is_matched_by_unique_name(tmp_path):
    def write_moodle_download(name, file_name, participants):
        files = {
            f"{participant}_assignsubmission_file/{file_name}.py": SOLUTIONS[file_name]
            for participant in participants
        }
        return write_download(tmp_path / name, files)

    earlier_path = write_moodle_download(
        "1", "attention", ["One_1", "Twin_2", "Twin_3", "Other_14", "Absent Twin_5"]
    )
    current_download = write_moodle_download(
        "2", "mqa", ["One_11", "Twin_12", "New_14", "Absent Twin_15"]
    )
    selections = select_sources(
        current_download,
        ["mqa"],
        [earlier_path],
        enrolled_names=["One", "Absent Twin", "Absent Twin"],
    )
    assert [student for student, sources in selections.items() if "attention" in sources] == ["One"]


def test_gradescope_is_matched_by_email(tmp_path):
    def write_gradescope_download(name, file_name, first_email, second_email):
        metadata = f"submission_1: {{':submitters': [{{':name': A, ':email': {first_email}}}]}}\n"
        metadata += f"submission_2: {{':submitters': [{{':name': A, ':email': {second_email}}}]}}\n"
        files = {
            "submission_1/" + file_name: CORRECT_SOURCE,
            "submission_2/" + file_name: INCORRECT_SOURCE,
        }
        return write_download(
            tmp_path / name, files | {"submission_metadata.yml": metadata.encode()}
        )

    earlier_path = write_gradescope_download("1", "attention.py", "a@example.com", "b@example.com")
    current_download = write_gradescope_download("2", "mqa.py", "b@example.com", "a@example.com")
    selections = select_sources(current_download, ["mqa"], [earlier_path])
    assert selections["A (a@example.com)"]["attention"] == CORRECT_SOURCE
    assert selections["A (b@example.com)"]["attention"] == INCORRECT_SOURCE


@pytest.mark.parametrize("stub", [SIGNED_STUB_SOURCE, b""], ids=["signed", "empty"])
def test_earlier_implementation_replaces_stub(tmp_path, stub):
    current_download = write_download(
        tmp_path / "current", {"a/mqa.py": SOLUTIONS["mqa"], "a/attention.py": stub}
    )
    earlier_path = write_download(tmp_path / "earlier", {"a/attention.py": CORRECT_SOURCE})
    assert (
        select_sources(current_download, ["mqa"], [earlier_path])["a"]["attention"]
        == CORRECT_SOURCE
    )
