"""load_submission, which selects files for one student by the rules of a class run."""

import shutil

import pytest

from grader.submission.loader import load_submission
from tests.support import COURSE, SOLUTIONS, STUBS, extend_solutions, grade_sources, write_sources

ATTENTION_SOURCE = SOLUTIONS["attention"]


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


@pytest.mark.parametrize(
    "files",
    [
        {"Attention.PY": ATTENTION_SOURCE},
        {"attention (2).py": ATTENTION_SOURCE},
        {"attention.py.txt": ATTENTION_SOURCE},
        {"homework.py": ATTENTION_SOURCE},
        {"attention.py": STUBS["attention"], "attention copy.py": ATTENTION_SOURCE},
        {"week 1/attention.py": ATTENTION_SOURCE},
        {"exercises/attention.py": ATTENTION_SOURCE, "solutions/attention.py": b"x = 1"},
    ],
    ids=", ".join,
)
def test_grade_and_class_select_same_file(run_attnlab, tmp_path, files):
    directory = write_files(tmp_path / "class" / "student", files)
    archive_path = tmp_path / "student.zip"
    shutil.make_archive(tmp_path / "student", "zip", directory)
    for path in (directory, archive_path):
        assert load_submission(COURSE, path).sources == {"attention": ATTENTION_SOURCE}
    arguments = ("attention", "--out", tmp_path / "out", "--unconfined")
    assert "Mean score: 15.0" in run_attnlab("class", tmp_path / "class", *arguments).stdout


@pytest.mark.parametrize("other_name", ["attention copy.py", "attention_old.py", "Attention.py"])
def test_exact_file_name_resolves_conflict(tmp_path, other_name):
    write_files(
        tmp_path, {"attention.py": ATTENTION_SOURCE, other_name: ATTENTION_SOURCE + b"x = 1"}
    )
    submission = load_submission(COURSE, tmp_path)
    assert submission.sources == {"attention": ATTENTION_SOURCE}
    assert {path.name for path in submission.conflicts["attention"].paths} == {
        "attention.py",
        other_name,
    }


def test_unresolved_conflict_omits_only_that_module(tmp_path):
    write_files(
        tmp_path, {"a/attention.py": ATTENTION_SOURCE, "a/mqa.py": b"x=1", "b/mqa.py": b"x=2"}
    )
    submission = load_submission(COURSE, tmp_path)
    assert (list(submission.sources), list(submission.conflicts)) == (["attention"], ["mqa"])


def test_subdirectories_and_archives_beside_exercise_are_not_read(tmp_path):
    write_files(
        tmp_path, {"attention.py": ATTENTION_SOURCE, "data.zip": b"damaged", "old/mqa.py": b""}
    )
    assert load_submission(COURSE, tmp_path).sources == {"attention": ATTENTION_SOURCE}


def test_symlink_is_followed_only_inside_directory(tmp_path):
    write_files(tmp_path, {"drafts/first.py": ATTENTION_SOURCE})
    (tmp_path / "attention.py").symlink_to("drafts/first.py")
    (tmp_path / "mqa.py").symlink_to(COURSE.solutions_directory / "mqa.py")
    (tmp_path / "mla.py").symlink_to("mla.py")
    assert load_submission(COURSE, tmp_path).sources == {"attention": ATTENTION_SOURCE}


def test_symlink_to_solutions_is_not_followed(tmp_path):
    (tmp_path / "attention.py").symlink_to(COURSE.solutions_directory / "attention.py")
    (tmp_path / "exercises").symlink_to(COURSE.solutions_directory)
    assert load_submission(COURSE, tmp_path).sources == {}


@pytest.mark.parametrize("module", ["lib.core", ".lib.core", "exercises.lib.core"])
def test_helper_in_subdirectory_needs_no_init_file(tmp_path, module):
    files = {"attention.py": f"from {module} import *".encode(), "lib/core.py": ATTENTION_SOURCE}
    sources = load_submission(COURSE, write_files(tmp_path, files)).sources
    assert grade_sources(sources, ["attention"]).score == 15


def test_only_imported_helpers_count_towards_module_limit(tmp_path):
    def grade_attention():
        return grade_sources(load_submission(COURSE, tmp_path).sources, ["attention"])

    unused_modules = {f"a{index}": b"" for index in range(99)}
    write_sources(tmp_path, unused_modules | extend_solutions(attention="import helper", helper=""))
    assert grade_attention().score == 15
    (tmp_path / "helper.py").write_text(f"import {', '.join(unused_modules)}")
    assert "limit of 25" in grade_attention().warnings[0].problem.details["error"]
