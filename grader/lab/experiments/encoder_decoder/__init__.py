"""The experiment of the encoder_decoder exercise: every matrix of the worked example."""

from functools import partial

from grader.lab.experiment import Experiment

from .matrix_plot import plot_matrices
from .worked_example import STAGES, format_worked_example_findings, measure_worked_example

EXPERIMENTS = [
    Experiment(
        "worked_example",
        measure_worked_example,
        format_worked_example_findings,
        {stage: partial(plot_matrices, stage=stage) for stage in STAGES},
        has_plot=lambda measurements, stage: bool(measurements["stages"][stage]),
    )
]
