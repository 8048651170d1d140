"""Several runs into one output directory lose no grade."""

import json
import os
import shutil

import pytest

from grader.classroom.owners import merge_submitters
from grader.classroom.store.directory import ResultStore
from grader.classroom.submitter import Submitter
from tests.classroom.support import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    STUB_SOURCE,
    create_zip,
    parse_reused_count,
    read_files,
    read_rows,
    read_scores,
    write_download,
    write_text,
)
from tests.support import SOLUTIONS, STUBS

CANVAS_FILES = {"a_1_101_attention.py": INCORRECT_SOURCE, "b_2_102_attention.py": CORRECT_SOURCE}
OTHER_SEED = {"ATTNLAB_SEED": "another"}


def test_late_upload_is_added(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES)
    output = run_class("late.zip", {"c_LATE_3_200_attention.py": CORRECT_SOURCE})
    assert read_scores(output_directory) == {"a": "14", "b": "15", "c": "15"}
    assert parse_reused_count(output) == 2 and read_rows(output_directory)["c"]["late"] == "late"


def test_one_file_of_download_is_accepted(run_class, tmp_path, output_directory):
    run_class("first.zip", CANVAS_FILES)
    write_download(tmp_path, {"c_3_200_attention.py": CORRECT_SOURCE})
    run_class("c_3_200_attention.py")
    assert read_scores(output_directory) == {"a": "14", "b": "15", "c": "15"}


def test_extracted_upload_replaces_its_damaged_zip(run_class, tmp_path, output_directory):
    run_class("class", {"a.zip": b"damaged", "b/attention.py": CORRECT_SOURCE})
    (tmp_path / "class/a.zip").unlink()
    run_class("class", {"a/attention.py": INCORRECT_SOURCE})
    assert read_scores(output_directory) == {"a": "14", "b": "15"}


def test_resubmission_replaces_result_which_is_kept(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES)
    output = run_class("second.zip", {"renamed_1_200_attention-1.py": CORRECT_SOURCE})
    assert "renamed (15 of 15, was 14 of 15)" in output
    assert (
        "earlier upload, which earned 14 of 15" in read_rows(output_directory)["renamed"]["notes"]
    )
    store = ResultStore(output_directory)
    [(disposition, upload)] = store.load_record("a_1").history
    assert (disposition, store.load_sources(upload)) == (
        "replaced",
        {"attention": INCORRECT_SOURCE},
    )
    assert "Changed" not in run_class("first.zip")
    assert read_scores(output_directory) == {"a": "15", "b": "15"}


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("old_name", "new_name"),
    [
        ("a_1_101_attention.py", "a_1_200_attention.py"),
        ("a_1_assignsubmission_file/attention.py",) * 2,
    ],
    ids=["canvas", "moodle"],
)
def test_newest_upload_counts_in_any_order(
    run_class, tmp_path, output_directory, old_name, new_name, is_reversed
):
    write_download(tmp_path / "new", {new_name: INCORRECT_SOURCE})
    write_download(tmp_path / "old", {old_name: CORRECT_SOURCE})
    os.utime(tmp_path / "old" / old_name, (10**9, 10**9))
    for name in ["new", "old"] if is_reversed else ["old", "new", "old"]:
        output = run_class(name)
    assert read_scores(output_directory) == {"a": "14"}
    assert ("older upload is not used (1): a" in output) == is_reversed
    assert ("older upload" in read_rows(output_directory)["a"]["notes"]) == is_reversed


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    "flagged_files",
    [{"a_LATE_1_200_work.zip": b"damaged"}, {"a_LATE_1_200_attention.py": b"import my_helpers"}],
    ids=["unreadable", "missing helper"],
)
def test_flagged_upload_never_replaces_graded_one(
    run_class, output_directory, flagged_files, is_reversed
):
    downloads = [("first.zip", CANVAS_FILES), ("second.zip", flagged_files)]
    for download in reversed(downloads) if is_reversed else downloads:
        output = run_class(*download)
    row = read_rows(output_directory)["a"]
    assert (row["score"], row["late"]) == ("14", "")
    assert "flagged upload" in row["notes"] and "earlier score stands (1): a" in output
    assert "could not be graded" in (output_directory / row["report"]).read_text()
    assert "stands" not in run_class("third.zip", {"a_1_300_attention.py": CORRECT_SOURCE})
    assert read_scores(output_directory)["a"] == "15"


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("is_flagged_later", [False, True])
def test_flagged_moodle_upload_is_listed_only_if_later(
    run_class, tmp_path, is_flagged_later, is_reversed
):
    files = {"flagged": "essay.pdf", "graded": "attention.py"}
    for name, file_name in reversed(files.items()) if is_reversed else files.items():
        relative_path = f"a_1_assignsubmission_file/{file_name}"
        write_download(tmp_path / name, {relative_path: CORRECT_SOURCE})
        if (name == "flagged") != is_flagged_later:
            os.utime(tmp_path / name / relative_path, (10**9, 10**9))
        output = run_class(name)
    assert "Mean score: 15.0" in output and ("score stands" in output) == is_flagged_later


def test_flag_fixed_in_extracted_download_leaves_no_note(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES | {"a_1_103_attention-1.py": CORRECT_SOURCE})
    assert read_scores(output_directory)["a"] == ""
    run_class("first", CANVAS_FILES)
    assert [(row["score"], row["notes"]) for row in read_rows(output_directory).values()] == [
        ("14", ""),
        ("15", ""),
    ]


def test_fixed_directory_clears_flag(run_class, tmp_path, output_directory):
    run_class("class", {"a/attention.py": CORRECT_SOURCE, "b/attention.py": CORRECT_SOURCE})
    assert "stands (1): a" in run_class("class", {"a/attention-1.py": INCORRECT_SOURCE})
    (tmp_path / "class/a/attention-1.py").unlink()
    run_class("class")
    assert read_rows(output_directory)["a"]["notes"] == ""


def test_removed_row_stays_out_until_restored(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES)
    write_text(output_directory / "adjustments.csv", "student,bonus\na,1\n")
    assert "No student matches" in run_class(None, None, "--remove", "x", is_refused=True)
    run_class(None, None, "--remove", "a")
    run_class("first.zip")
    assert read_scores(output_directory) == {"b": "15"}
    assert {path.name for path in output_directory.glob("re*/*")} == {"b_2.json", "b_2.html"}
    run_class(None, None, "--restore", "1")
    assert read_scores(output_directory) == {"a": "15", "b": "15"}
    run_class("first.zip", None, "--remove", "b")
    run_class("second.zip", {"b_2_200_attention.py": INCORRECT_SOURCE})
    assert read_scores(output_directory) == {"a": "15", "b": "14"}


def test_namesake_in_second_section_gets_own_row(run_class, output_directory):
    files = {"Sam/attention.py": CORRECT_SOURCE, "b/attention.py": CORRECT_SOURCE}
    run_class("sections/A", files)
    run_class("sections/B", {"Sam/attention.py": INCORRECT_SOURCE})
    expected_scores = {"b": "15", "Sam (A)": "15", "Sam (B)": "14"}
    assert read_scores(output_directory) == expected_scores
    rows = read_rows(output_directory)
    assert all("Another row has this name" in rows[f"Sam ({name})"]["notes"] for name in "AB")
    assert parse_reused_count(run_class("sections")) == 3
    assert read_scores(output_directory) == expected_scores


@pytest.mark.parametrize(
    ("names", "expected_stems"),
    [
        ("abc", {"a", "b", "c"}),
        ("abxyz", {"a", "b"}),
        ("axy", set()),
        ("a", set()),
    ],
)
def test_release_1_directory_is_replaced_only_by_its_section(names, expected_stems):
    stored_submitters = [Submitter("directory", name, name, file_stem=name) for name in "abc"]
    new_submitters = [
        Submitter("directory", name, name, source="../section", file_stem=name) for name in names
    ]
    owners = merge_submitters(stored_submitters, new_submitters)
    kept_stems = {owner.file_stem for owner, submitters in owners if not submitters}
    assert kept_stems == set("abc") - expected_stems
    assert len({owner.file_stem for owner, _ in owners}) == len(names) + len(kept_stems)


def test_sections_may_be_lms_downloads(run_class, output_directory):
    second_files = {"a_1_200_attention.py": CORRECT_SOURCE, "c_3_201_attention.py": STUB_SOURCE}
    run_class("class", {"A.zip": create_zip(second_files), "B.zip": create_zip(CANVAS_FILES)})
    assert read_scores(output_directory) == {"a": "15", "b": "15", "c": "0"}


def test_extracted_zip_and_moved_term_are_same_source(run_command, tmp_path):
    files = {"hw/a/attention.py": CORRECT_SOURCE, "hw/b/attention.py": INCORRECT_SOURCE}
    (tmp_path / "term").mkdir()
    write_download(tmp_path / "term/hw.zip", files)
    run_command("class", "term/hw.zip", "attention", "--out", "term/out")
    write_download(shutil.move(tmp_path / "term", tmp_path / "moved"), files)
    assert parse_reused_count(run_command("class", "moved/hw", "--out", "moved/out")) == 2
    assert read_scores(tmp_path / "moved/out") == {"a": "15", "b": "14"}


def test_unnamed_exercises_must_all_be_handed_in(run_command, tmp_path, output_directory):
    files = {f"a/{name}.py": source for name, source in STUBS.items()}
    files |= {"a/attention.py": CORRECT_SOURCE, "b/mqa.py": SOLUTIONS["mqa"]}
    write_download(tmp_path / "week 1", files)
    output = run_command("class", "week 1", "--out", "out", is_refused=True)
    assert output.endswith("\nattnlab class 'week 1' attention mqa --out out")
    assert not output_directory.exists()


def test_load_failure_is_in_notes(run_class, output_directory):
    files = {"a/attention.py": b"def f(:\n", "b/attention.py": b"import os\nos._exit(3)"}
    run_class("class", files)
    rows = read_rows(output_directory)
    assert read_scores(output_directory) == {"a": "0", "b": "0"}
    assert "does not load: Python cannot read line 1" in rows["a"]["notes"]
    assert "os._exit(3)" in rows["b"]["notes"]


def test_another_seed_needs_explicit_option(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES)
    old_files = read_files(output_directory)
    output = run_class("first.zip", is_refused=True, env=OTHER_SEED)
    assert "ATTNLAB_SEED" in output and "--change-seed" in output
    assert "omit --public" in run_class("first.zip", None, "--public", is_refused=True)
    assert read_files(output_directory) == old_files
    assert parse_reused_count(run_class(None, None, "--change-seed", env=OTHER_SEED)) == 0
    assert "another seed" in run_class(is_refused=True)


def test_language_is_kept_for_later_runs(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES, "--lang", "fa")
    run_class("late.zip", {"c_3_200_attention.py": CORRECT_SOURCE})
    assert all(b'lang="fa"' in page for page in read_files(output_directory / "reports").values())


def test_changed_points_regrade_students_outside_download(project, tmp_path, output_directory):
    arguments = ("attention", "--out", output_directory)
    download_path = write_download(tmp_path / "first.zip", CANVAS_FILES)
    project.run_class(download_path, *arguments)
    old_result = json.loads((output_directory / "results/a_1.json").read_bytes())
    download_path.unlink()
    project.add_two_points()
    late_path = write_download(tmp_path / "late.zip", {"c_3_200_attention.py": CORRECT_SOURCE})
    output = project.run_class(late_path, *arguments)
    assert "(2): a (16 of 17, was 14 of 15); b (17 of 17, was 15 of 15)" in output
    assert "Regraded: was 14 of 15" in read_rows(output_directory)["a"]["notes"]
    results = map(json.loads, read_files(output_directory / "results").values())
    [course_version] = {result["course_version"] for result in results}
    assert course_version != old_result["course_version"]


@pytest.mark.parametrize("content", [b'{"format": 1, "stu', b'{"format": 2}'])
def test_unreadable_record_stops_run(run_class, output_directory, content):
    run_class("first.zip", CANVAS_FILES)
    (output_directory / ".attnlab-class/students/a_1.json").write_bytes(content)
    assert "a_1.json cannot be read" in run_class(is_refused=True)
    assert read_scores(output_directory) == {"a": "14", "b": "15"}


def test_replaced_result_survives_renamed_mistake(run_class, output_directory):
    run_class("first.zip", CANVAS_FILES)
    path = output_directory / ".attnlab-class/students/a_1.json"
    path.write_bytes(path.read_bytes().replace(b"mask-not-offset", b"former-name"))
    run_class("second.zip", {"a_1_200_attention.py": CORRECT_SOURCE})
    assert read_scores(output_directory)["a"] == "15" and b"former-name" in path.read_bytes()


def test_gitignore_is_written_only_into_empty_directory(tmp_path, output_directory):
    for directory in (output_directory, tmp_path):
        with ResultStore(directory).lock_for_writing():
            pass
    assert (output_directory / ".gitignore").read_text() == "*\n"
    assert not (tmp_path / ".gitignore").exists()
