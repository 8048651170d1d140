"""Which of a student's files are selected."""

import pytest

from tests.classroom.support import (
    CORRECT_SOURCE,
    CORRECT_SOURCES,
    INCORRECT_SOURCE,
    SIGNED_STUB_SOURCE,
    STUB_SOURCE,
    select_sources,
    write_download,
)

CLONE_DIRECTORIES = [
    "solutions",
    "grader/course",
    "docs/x",
    ".venv/lib",
    ".git/x",
    "tests/submissions/loops",
]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"exercises/attention.py": STUB_SOURCE}
            | {f"{name}/attention.py": CORRECT_SOURCE for name in CLONE_DIRECTORIES},
            STUB_SOURCE,
        ),
        (
            {"exercises/attention.py": INCORRECT_SOURCE, "old/attention.py": CORRECT_SOURCE},
            INCORRECT_SOURCE,
        ),
        (
            {
                "attention.py": STUB_SOURCE.replace(b"\n", b"\r\n"),
                "attention (1).py": INCORRECT_SOURCE,
            },
            INCORRECT_SOURCE,
        ),
        ({"attention.py": STUB_SOURCE, "attention_final.py": INCORRECT_SOURCE}, INCORRECT_SOURCE),
        (
            {"attention.py": SIGNED_STUB_SOURCE, "attention_final.py": INCORRECT_SOURCE},
            INCORRECT_SOURCE,
        ),
        ({"attention.py": b"", "attention_final.py": INCORRECT_SOURCE}, INCORRECT_SOURCE),
        ({"exercises/attention.py": SIGNED_STUB_SOURCE, "attention.py": CORRECT_SOURCE}, None),
        ({"attention.py": INCORRECT_SOURCE, "attention_v2.py": CORRECT_SOURCE}, None),
        ({"attention.py": INCORRECT_SOURCE, "attention - نسخة.py": CORRECT_SOURCE}, None),
        (
            {"attention.py": INCORRECT_SOURCE + b"# copied from draft", "draft.py": CORRECT_SOURCE},
            None,
        ),
        (
            {
                "attention.py": INCORRECT_SOURCE,
                "attempt.py": INCORRECT_SOURCE,
                "starter.py": SIGNED_STUB_SOURCE,
            },
            INCORRECT_SOURCE,
        ),
        (
            {
                "exercises/attention.py": INCORRECT_SOURCE,
                "exercises/attention_v2.py": CORRECT_SOURCE,
            },
            INCORRECT_SOURCE,
        ),
        (
            {"attention.py": INCORRECT_SOURCE, "backup/attention.py": INCORRECT_SOURCE},
            INCORRECT_SOURCE,
        ),
        ({"solutions/attention.py": INCORRECT_SOURCE}, INCORRECT_SOURCE),
        ({"attention.py": INCORRECT_SOURCE, "attention-1.py": CORRECT_SOURCE}, None),
        ({"old/attention.py": INCORRECT_SOURCE, "new/attention.py": CORRECT_SOURCE}, None),
        ({"attention.py": STUB_SOURCE, "solutions/attention.py": CORRECT_SOURCE}, None),
        ({"v1.py": INCORRECT_SOURCE, "v2.py": CORRECT_SOURCE}, None),
        (
            {"exercises/attention.py": STUB_SOURCE, "solutions copy/attention.py": CORRECT_SOURCE},
            None,
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, dict) else "",
)
def test_file_precedence_rules(download_path, files, expected):
    files = {f"a/{name}": content for name, content in files.items()} | {
        "b/attention.py": CORRECT_SOURCE
    }
    selections = select_sources(write_download(download_path, files))["a"]
    assert (
        selections == {"attention": expected}
        if expected
        else "Different files could be" in selections
    )


def test_imported_helpers_are_selected(download_path):
    main_source = b"from . import (\n    first,\n)\n"
    files = {
        "attention.py": main_source,
        "first-1.py": b"import second",
        "second.py": b"",
        "x.py": b"",
    }
    selections = select_sources(
        write_download(download_path, {f"a_1_2_{name}": content for name, content in files.items()})
    )
    assert list(selections["a"]) == ["attention", "first", "second"]


@pytest.mark.parametrize("unread_name", ["damaged.ipynb", "final.rar"])
def test_stub_beside_unread_file_is_flagged(tmp_path, unread_name):
    files = {"a/attention.py": SIGNED_STUB_SOURCE, "b/attention.py": CORRECT_SOURCE}
    selections = select_sources(
        write_download(tmp_path, files | {f"{name}/{unread_name}": b"x" for name in "ab"})
    )
    assert selections == {
        "a": f"attention.py is still a stub. Not opened: {unread_name}.",
        "b": CORRECT_SOURCES,
    }


def test_imported_implementation_is_not_conflict(tmp_path):
    sources = {"attention": b"from .mine import *", "mine": CORRECT_SOURCE}
    write_download(tmp_path, {f"a/{name}.py": zip_bytes for name, zip_bytes in sources.items()})
    assert select_sources(tmp_path) == {"a": sources}
