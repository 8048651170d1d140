"""An output directory in store format 1 still opens whole. Never regenerate class_store_1/.

It has only what is not derived: a resubmission, a flagged one, a group and a removed student.
"""

import shutil
from pathlib import Path

from grader.classroom import class_grader
from grader.classroom.store import serialization
from grader.classroom.store.directory import ResultStore
from tests.classroom.in_process import invoke_command, open_shared_runner
from tests.classroom.support import read_rows, read_scores, read_table, read_zip

STORE_DIRECTORY = Path(__file__).with_name("class_store_1")
SEED = Path(__file__).with_name("release_1").joinpath("config/attnlab/seed").read_text().strip()


def test_state_and_records_round_trip():
    store = ResultStore(STORE_DIRECTORY)
    state, records = store.load_state(), list(store.iterate_records())
    assert serialization.deserialize_state(serialization.serialize_state(state)) == state
    assert [[reason for reason, _ in each.history] for each in records] == [
        [],
        ["replaced"],
        ["flagged"],
    ]
    for record in records:
        assert serialization.deserialize_record(serialization.serialize_record(record)) == record


def test_every_output_is_derived_again(sandbox_support, monkeypatch, tmp_path):
    monkeypatch.setattr(class_grader, "open_local_runner", open_shared_runner)
    monkeypatch.chdir(tmp_path)
    output_directory = shutil.copytree(STORE_DIRECTORY, tmp_path / "out")
    Path("gradebook.csv").write_text(
        'Student,ID,Week 1 (71)\nPoints Possible,,30\n"One, Student",11,0\n'
    )
    arguments = ("class", "--out=out", "--gradebook=gradebook.csv")
    assert "Changed" not in invoke_command(*arguments, env={"ATTNLAB_SEED": SEED})
    expected_scores = {
        "onestudent": "2",
        "Student Four": "",
        "Student Three": "5",
        "Student Two": "3",
    }
    assert read_scores(output_directory) == expected_scores
    assert "earlier upload, which earned 0" in read_rows(output_directory)["onestudent"]["notes"]
    assert read_table(output_directory / "gradebook-filled.csv")[2][2] == "4"
    assert len(read_zip(output_directory / "feedback.zip")) == 2
    assert b'lang="fa"' in (output_directory / "reports/onestudent_11.html").read_bytes()
