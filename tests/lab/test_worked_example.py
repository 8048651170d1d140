"""The worked example shows each step as soon as the student has written its function."""

import pytest

from grader.lab.errors import StubError
from grader.lab.experiments.encoder_decoder.worked_example import (
    format_worked_example_findings,
    measure_worked_example,
)
from grader.lab.runner import ExperimentRunner
from tests.support import COURSE, SOLUTIONS, STUBS, extend_solutions, write_sources

TASK_NAMES = [task.name for task in COURSE.get_tasks(["encoder_decoder"])]


def measure_sources(directory, sources):
    with ExperimentRunner(COURSE, write_sources(directory, sources)) as runner:
        return measure_worked_example(runner)


def measure_up_to(directory, last_name, stub_body="raise NotImplementedError"):
    stub_names = TASK_NAMES[TASK_NAMES.index(last_name) + 1 :]
    stubs = "".join(f"def {name}(*args):\n    {stub_body}\n" for name in stub_names)
    return measure_sources(directory, extend_solutions(encoder_decoder=stubs))


@pytest.fixture(scope="module")
def complete_stages(tmp_path_factory):
    return measure_sources(tmp_path_factory.mktemp("complete"), SOLUTIONS)["stages"]


@pytest.mark.parametrize(
    ("last_name", "stage", "expected_last_matrix"),
    [
        ("positional_encoding", "encoder", "positional_encoding"),
        ("embed", "encoder", "output_projection"),
        ("encoder_layer", "encoder", "normalised"),
        ("encode", "encoder", "memory"),
        ("decoder_layer", "decoder", "normalised"),
        ("next_word_probabilities", "decoder", "next_word"),
    ],
)
def test_stage_grows_with_each_function(
    tmp_path, complete_stages, last_name, stage, expected_last_matrix
):
    measurements = measure_up_to(tmp_path, last_name)
    matrices = measurements["stages"][stage]
    assert matrices[-1]["name"] == expected_last_matrix
    assert matrices == complete_stages[stage][: len(matrices)]
    findings = "\n".join(format_worked_example_findings(measurements, "en"))
    assert "becomes" not in findings and "translate" in findings


@pytest.mark.parametrize(
    ("last_name", "missing_names"),
    [
        ("embed", {"normalised", "pre_activation", "hidden"}),
        ("layer_norm", {"pre_activation", "hidden"}),
        ("feed_forward", set()),
    ],
)
def test_hand_calculation_lacks_only_unwritten_steps(
    tmp_path, complete_stages, last_name, missing_names
):
    matrices = measure_up_to(tmp_path, last_name, "pass")["stages"]["hand_calculation"]
    assert matrices == [
        matrix
        for matrix in complete_stages["hand_calculation"]
        if matrix["name"] not in missing_names
    ]


def test_stubs_are_listed_if_no_step_exists(tmp_path):
    with pytest.raises(StubError):
        measure_sources(tmp_path, STUBS)


def test_shifted_scores_are_the_only_difference_and_are_explained(tmp_path, complete_stages):
    source = SOLUTIONS["attention"].replace(
        b"softmax(scores)", b"softmax(scores - scores.max(axis=-1, keepdims=True))"
    )
    measurements = measure_sources(tmp_path, SOLUTIONS | {"attention": source})
    pairs = zip(measurements["stages"]["decoder"], complete_stages["decoder"], strict=True)
    assert {matrix["name"] for matrix, expected in pairs if matrix != expected} == {"scores"}
    assert "“Scaled scores”" in "".join(format_worked_example_findings(measurements, "en"))
