"""A damaged, oversized or escaping upload flags only its owner."""

import os
import zipfile

import pytest

from grader.submission.archive import MAX_UPLOAD_MB, MAX_ZIP_DEPTH
from tests.classroom.support import (
    CORRECT_SOURCE,
    CORRECT_SOURCES,
    INCORRECT_SOURCE,
    create_zip,
    select_sources,
    write_download,
)


def test_symlinks_and_fifos_are_not_opened(tmp_path):
    outside_directory = write_download(tmp_path / "outside", {"attention.py": CORRECT_SOURCE})
    class_directory = write_download(
        tmp_path / "class", {f"{name}/notes.txt": b"" for name in "abc"}
    )
    (class_directory / "a" / "attention.py").symlink_to(outside_directory / "attention.py")
    (class_directory / "b" / "exercises").symlink_to(outside_directory)
    os.mkfifo(class_directory / "c" / "attention.py")
    (class_directory / "d").symlink_to(outside_directory)
    reasons = select_sources(class_directory).values()
    assert ["(a link)" in reason for reason in reasons] == [True] * 4


def create_nested_zip(depth):
    return create_zip(
        {"in.zip": create_nested_zip(depth - 1)} if depth > 1 else {"attention.py": CORRECT_SOURCE}
    )


def create_oversized_zip():
    byte_count = (MAX_UPLOAD_MB << 20) + 1
    zip_bytes = create_zip({"attention.py": CORRECT_SOURCE, "data.bin": b"x" * 0xABCDE})
    return zip_bytes.replace((0xABCDE).to_bytes(4, "little"), byte_count.to_bytes(4, "little"))


@pytest.mark.parametrize(
    ("create_archive", "reason"),
    [
        (create_oversized_zip, "256 MB"),
        (lambda: create_zip(dict.fromkeys(map(str, range(50_001)), b""), 0), "50,000 files"),
        (lambda: create_zip({f"f{i}.py": b"" for i in range(201)}), "200 Python files"),
        (lambda: create_nested_zip(MAX_ZIP_DEPTH + 1), "3 nested zips"),
        (lambda: create_zip({"a/" * 21 + "attention.py": CORRECT_SOURCE}), "20 nested directories"),
        (lambda: create_zip({"a/" * 5000 + "attention.py": CORRECT_SOURCE}), "1,000 characters"),
        (lambda: create_zip({"attention.py": CORRECT_SOURCE, "../x": b""}), "outside its archive"),
        (
            lambda: create_zip({"attention.py": CORRECT_SOURCE, ".git\\..\\..\\x": b""}),
            "outside its archive",
        ),
        (lambda: create_zip({"/attention.py": CORRECT_SOURCE}), "outside its archive"),
        (lambda: create_zip({"attention.py": CORRECT_SOURCE})[:-30], "cannot be opened"),
        (
            lambda: create_zip({"attention.py": b"abcd"}, 0).replace(b"abcd", b"abce"),
            "cannot be read",
        ),
        (
            lambda: create_zip({"attention.py": CORRECT_SOURCE}, zipfile.ZIP_BZIP2),
            "other than Deflate",
        ),
    ],
)
def test_invalid_archive_flags_only_its_owner(download_path, create_archive, reason):
    selections = select_sources(
        write_download(
            download_path, {"a.zip": create_archive(), "b.zip": create_nested_zip(MAX_ZIP_DEPTH)}
        )
    )
    assert reason in selections["a"]
    assert selections["b"] == CORRECT_SOURCES


def test_path_traversal_cannot_replace_other_submission(tmp_path):
    files = {
        "a/../b/attention.py": INCORRECT_SOURCE,
        "b/attention.py": CORRECT_SOURCE,
        "../c/x.py": b"",
    }
    selections = select_sources(write_download(tmp_path / "download.zip", files))
    assert "outside its archive" in selections["a"] and "outside its archive" in selections[".."]
    assert selections["b"] == CORRECT_SOURCES
