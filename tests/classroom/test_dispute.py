"""attnlab dispute"""

import re

import numpy as np

from tests.classroom.support import CORRECT_SOURCE, INCORRECT_SOURCE, read_files, read_scores
from tests.support import SOLUTIONS


def test_dispute_shows_files_and_reproducible_failure(run_class, run_command, tmp_path):
    run_class("class.zip", {"a_1_2_attention-1.py": INCORRECT_SOURCE + b"# \x1b[2J"})
    (tmp_path / "class.zip").unlink()
    old_files = read_files(tmp_path / "out")
    output = run_command("dispute", "out", "a")
    assert "a: 14 of 15" in output and "== File attention-1.py" in output and "\x1b" not in output
    assert output.count("fails test_causal_mask_offsets_query_positions (points lost: 1)") == 1
    assert "-- Public case" in output and "-- Hidden case" in output
    assert read_files(tmp_path / "out") == old_files
    assert "No student matches" in run_command("dispute", "out", "x", is_refused=True)
    other_seed = {"ATTNLAB_SEED": "another"}
    assert "another seed" in run_command("dispute", "out", "1", is_refused=True, env=other_seed)


def test_hidden_inputs_are_complete(run_class, run_command, output_directory):
    source = CORRECT_SOURCE + b"def softmax(x, axis=-1): return np.zeros(1)"
    run_class("class", {"a/attention.py": source})
    assert int(read_scores(output_directory)["a"]) < 15
    hidden_case = run_command("dispute", "out", "a").split("-- Hidden case")[1]
    assert "As above" not in hidden_case
    match = re.search(r"(?s)x = (array\(.*?)\nExpected:\s*(array\(.*?)\nYours", hidden_case)
    argument, expected = (eval(text, vars(np).copy()) for text in match.groups())
    solution = {}
    exec(SOLUTIONS["attention"], solution)
    assert np.array_equal(solution["softmax"](argument), expected)


def test_load_failure_is_shown_once(run_class, run_command):
    run_class("class", {"a/attention.py": b"def f(:"})
    output = run_command("dispute", "out", "a")
    assert output.count("== attention does not load") == 1 and " fails " not in output
