"""Beside a stub, work in a file that is not graded gets a flag instead of a zero."""

import pytest

from grader.submission.archive import DiskEntry
from grader.submission.loader import build_submission
from grader.submission.upload import read_upload
from tests.submission.test_loader import write_files
from tests.support import COURSE, SOLUTIONS, STUBS

WORK = SOLUTIONS["attention"] + b"# my own\n"
PDF = b"%PDF-1.7\n\xe2\xe3"


def get_review_reason(directory, files, exercises=("attention", "mqa")):
    base_files = {
        "exercises/attention.py": STUBS["attention"],
        "exercises/mqa.py": SOLUTIONS["mqa"],
    }
    write_files(directory, base_files | files)
    upload = read_upload(COURSE, [("", DiskEntry("", "directory", str(directory)))])
    return build_submission(COURSE, exercises, upload).review_reason


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("exercises/attention.txt", WORK),
        ("exercises/attention.py.bak", WORK),
        ("exercises/attention.py.1.bak", WORK),
        ("exercises/attention", WORK),
        ("Attention (2).PDF", PDF),
        ("hw1_attention.docx", PDF),
        ("answers.txt", WORK),
        ("build/attention.py", WORK),
        ("build/lib/exercises/attention.py", SOLUTIONS["attention"]),
        ("solutions/attention.py", WORK),
        ("tests/attention.py", WORK),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_stub_is_flagged_beside_misplaced_work(tmp_path, path, content):
    reason = get_review_reason(tmp_path, {path: content})
    assert reason == f"exercises/attention.py is still a stub. The work may be in: {path}."
    assert not get_review_reason(tmp_path, {"exercises/attention.py": WORK})


def test_unrelated_files_are_not_flagged(tmp_path):
    files = {
        "exercises/attention.txt": STUBS["attention"],
        "exercises/mqa.py.1.bak": SOLUTIONS["mqa"],
        "build/handout/exercises/attention.py": STUBS["attention"],
        "solutions/attention.py": SOLUTIONS["attention"],
        "docs/en/attention.md": b"A lesson",
        "attention-lab.pdf": PDF,
        "README.md": b"Write `softmax`.",
    }
    assert not get_review_reason(tmp_path, files)


def test_any_document_is_flagged_if_every_exercise_is_stub(tmp_path):
    assert "homework.pdf" in get_review_reason(tmp_path, {"homework.pdf": PDF}, ["attention"])
