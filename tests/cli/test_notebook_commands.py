"""attnlab notebook, its notebook in a real kernel, and the other commands on notebooks."""

import ast
import csv
import html

import nbformat
import pytest
from nbclient import NotebookClient

from grader.submission.loader import load_submission
from grader.workspace.grading import Workspace
from grader.workspace.notebook_files import move_to_notebook
from grader.workspace.notebook_template import split_code
from grader.workspace.stub_files import restore_stub, write_missing_stubs
from grader.workspace.watch import iterate_changes
from tests.submission.notebooks import build_notebook, split_source
from tests.support import COURSE, SOLUTIONS, STUBS, extend_solutions, write_sources

SOLUTION_CELLS = split_source(SOLUTIONS["attention"])


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_notebook_shows_its_report_in_real_kernel(run_attnlab, tmp_path):
    write_sources(tmp_path, {name: SOLUTIONS[name] for name in ("attention", "mqa")})
    move_to_notebook(COURSE, "attention", tmp_path, "en")
    process = run_attnlab("notebook", "mqa", "--dir", tmp_path)
    assert process.returncode == 0 and "mqa.py.1.bak" in process.stdout
    assert (tmp_path / "mqa.py.1.bak").read_bytes() == SOLUTIONS["mqa"]
    assert not (tmp_path / "mqa.py").exists()

    notebook = nbformat.read(tmp_path / "mqa.ipynb", as_version=nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    unsaved_sources = [
        notebook.cells[1].source,
        "from attention import softmax\nsoftmax.__code__.co_filename",
        "def mqa_saving(d_model, n_heads):\n    return 0",
        notebook.cells[-1].source,
    ]
    report_cell = notebook.cells[-1]
    notebook.cells += map(nbformat.v4.new_code_cell, unsaved_sources)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    max_score = sum(task.max_score for task in COURSE.get_tasks(["mqa"]))
    report, stale_report = (cell.outputs[-1].data for cell in (report_cell, notebook.cells[-1]))
    assert f"{max_score}/{max_score}" in html.unescape(report["text/html"])
    assert (
        "Every task here passes" in report["text/plain"] and "skipped" not in report["text/plain"]
    )
    assert "Save the notebook" not in report["text/plain"]
    assert "`mqa_saving`. Save the notebook" in stale_report["text/html"]
    assert "attention.ipynb, cell 4" in notebook.cells[-3].outputs[0].data["text/plain"]


@pytest.mark.parametrize("exercise", COURSE.exercises)
def test_notebook_has_all_code_of_file(tmp_path, exercise):
    source = SOLUTIONS[exercise] + b"@staticmethod\n# why\n@staticmethod\ndef f(): pass\nx = 1\n"
    move_to_notebook(COURSE, exercise, write_sources(tmp_path, {exercise: source}), "ar")
    actual = load_submission(COURSE, tmp_path).sources[exercise]
    expected = source.replace(b"from .", b"from ")
    assert ast.dump(ast.parse(actual)) == ast.dump(ast.parse(expected))
    assert set(expected.splitlines()) - {b""} <= set(actual.splitlines())


def test_code_that_does_not_parse_is_split():
    code = 'import x\n\n# first\ndef f()\n    """\ndef g(): pass\n"""\n\nprint(f())\n'
    assert split_code(code) == ["import x", code[10:-13], "print(f())"]


def test_file_with_several_exercises_stays(tmp_path):
    source = SOLUTIONS["attention"] + SOLUTIONS["sizing"]
    directory = write_sources(tmp_path / "exercises", {"homework": source})
    move_to_notebook(COURSE, "attention", directory, "en")
    paths = load_submission(COURSE, directory).paths
    assert (paths["attention"].name, paths["sizing"].name) == ("attention.ipynb", "homework.py")


def test_existing_notebook_is_never_overwritten(tmp_path):
    trial_notebook = build_notebook(["from attention import *"])
    (write_sources(tmp_path, SOLUTIONS) / "attention.ipynb").write_bytes(trial_notebook)
    move_to_notebook(COURSE, "attention", tmp_path, "en")
    assert (tmp_path / "attention.ipynb.1.bak").read_bytes() == trial_notebook
    file_names = list_file_names(tmp_path)
    assert "already" in move_to_notebook(COURSE, "attention", tmp_path, "en")
    write_missing_stubs(COURSE, tmp_path)
    assert list_file_names(tmp_path) == file_names


@pytest.mark.parametrize("has_python_file", [False, True])
def test_reset_keeps_every_version_and_restores_notebook(tmp_path, has_python_file):
    content = build_notebook(SOLUTION_CELLS)
    (tmp_path / "attention.ipynb").write_bytes(content)
    if has_python_file:
        write_sources(tmp_path, {"attention": SOLUTIONS["attention"]})
    stub_path, backup_paths = restore_stub(COURSE, "attention", tmp_path)
    expected_backups = [content, SOLUTIONS["attention"]][: 1 + has_python_file]
    assert [path.read_bytes() for path in backup_paths] == expected_backups
    submission = load_submission(COURSE, tmp_path)
    assert submission.paths["attention"].name == stub_path.name == "attention.ipynb"
    assert "attention.ipynb is still a stub" in " ".join(submission.notes)


def test_watch_detects_saved_notebook(tmp_path):
    path = tmp_path / "attention.ipynb"
    path.write_bytes(build_notebook(split_source(STUBS["attention"])))
    changes = iterate_changes(Workspace(COURSE, tmp_path, "en"))
    next(changes)
    path.write_bytes(build_notebook([*SOLUTION_CELLS, "saved = True"]))
    submission, changed_modules = next(changes)
    assert changed_modules == {"attention"} and b"saved" in submission.sources["attention"]
    (tmp_path / "attention-Copy1.ipynb").write_bytes(build_notebook(SOLUTION_CELLS))
    submission, changed_modules = next(changes)
    assert changed_modules == submission.conflicts.keys() == {"attention"}
    changes.close()


@pytest.mark.parametrize("arguments", [["attention"], ["softmax"]], ids=["next", "named"])
@pytest.mark.parametrize("is_notebook", [False, True], ids=["python", "notebook"])
def test_hint_reports_code_that_does_not_load(run_attnlab, tmp_path, arguments, is_notebook):
    if is_notebook:
        cells = [*split_source(STUBS["attention"]), "def softmax(x)\n    return x"]
        (tmp_path / "attention.ipynb").write_bytes(build_notebook(cells))
    else:
        write_sources(tmp_path, extend_solutions(attention="def softmax(x)\n    return x"))
    output = run_attnlab("hint", *arguments, "--dir", tmp_path).stdout
    assert "to load\n  Python cannot read line" in output and "  def softmax(x)\n" in output
    assert ("of cell 9 of `attention.ipynb`" in output) == is_notebook
    assert ("Hints for" in output) == (arguments == ["softmax"])


def test_class_grades_renamed_notebooks(run_attnlab, tmp_path):
    download_directory = tmp_path / "download"
    download_directory.mkdir()
    for name, content in {
        "one_11_901_attention-1.ipynb": build_notebook(SOLUTION_CELLS, "colab"),
        "one_11_902_attention.py": STUBS["attention"],
        "two_LATE_12_903_Copy_of_Untitled0.ipynb": build_notebook(SOLUTION_CELLS[:-1]),
        "three_13_904_attention.ipynb": build_notebook(SOLUTION_CELLS[:-1]),
        "three_13_905_attention.py": SOLUTIONS["attention"],
    }.items():
        (download_directory / name).write_bytes(content)
    arguments = ("attention", "--out", tmp_path / "out", "--unconfined")
    run_attnlab("class", download_directory, *arguments)
    with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig") as file:
        one, three, two = csv.DictReader(file)
    lost_points = COURSE.tasks["attention.multi_head_attention"].max_score
    assert (one["score"], two["score"], three["score"]) == ("15", str(15 - lost_points), "")
    assert "attention.ipynb, attention.py" in three["notes"]
    output = run_attnlab("dispute", tmp_path / "out", "two", "--unconfined").stdout
    assert "Untitled0.ipynb, cell 3\n   1  def softmax(" in output
