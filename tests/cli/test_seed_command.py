import re

from grader.api import compute_seed_fingerprint


def test_seed_prints_stored_seed_that_grading_uses(
    run_attnlab, grade_directory, tmp_path, monkeypatch
):
    monkeypatch.delenv("ATTNLAB_SEED")
    home_variables = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "APPDATA"), str(tmp_path))
    output = run_attnlab("seed", env=home_variables).stdout
    assert re.fullmatch(r"[0-9a-f]{32}\n", output)
    assert run_attnlab("seed", env=home_variables).stdout == output
    for env in (home_variables, {"ATTNLAB_SEED": output}):
        result = grade_directory(tmp_path, "sizing", env=env)
        assert result["seed_fingerprint"] == compute_seed_fingerprint(output.strip())
