"""The experiment of the head_sweep exercise. Losses are in bits per token.

In the plots, a band spans the seeds and a line is their mean.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
lazy from matplotlib.figure import Figure

from grader.course.routines.head_sweep import LAB_HEAD_COUNTS, LAB_STEP_COUNTS
from grader.lab.errors import InvalidResultError
from grader.lab.experiment import Experiment, Measurements
from grader.lab.messages import format_list, format_message, format_range
from grader.lab.plot_style import PlotStyle, apply_plot_style, draw_heat_map, set_log2_axis
from grader.lab.runner import ExperimentRunner
from grader.lab.validation import validate_array

VERDICTS = ("hurt", "help", "level off")
CURVE_POINT_COUNT = 21
MAX_MAPS_PER_ROW = 8
TRAINING_ROUTINE = "routines.head_sweep.train_lab_model"
TRAINING_TASK_IDS = (
    "attention.softmax",
    "attention.causal_mask",
    "attention.scaled_dot_product_attention",
    "attention.split_heads",
    "attention.combine_heads",
    "head_sweep.cross_entropy_bits",
    "head_sweep.attention_backward",
)


def measure_head_sweep(
    runner: ExperimentRunner,
    head_counts: Sequence[int] = LAB_HEAD_COUNTS,
    n_seeds: int = 5,
    step_counts: Mapping[str, int] = LAB_STEP_COUNTS,
) -> Measurements:
    """Train every head count with every seed, on the tasks "copy" and "fetch".

    Returns {"head_counts", "n_seeds", "tasks": {task: {...}}}, where each task has:
        steps      the steps at which the validation loss was measured
        curves     [head count][seed][step], as the student's sweep returned them
        verdict    "hurt", "help" or "level off", from the student's verdict
        maps       [head count][head][query][key]: mean attention weights, for the first seed
        offsets    [head count][head], from the student's head_offsets
    """
    task_names = ("copy_batch", "sweep", "verdict", "head_offsets")
    runner.require_tasks(*TRAINING_TASK_IDS, *(f"head_sweep.{name}" for name in task_names))
    validation_steps = {
        task: np.unique(np.linspace(0, last_step, CURVE_POINT_COUNT).round().astype(int)).tolist()
        for task, last_step in step_counts.items()
    }
    run_keys = [
        (task, n, seed) for task in step_counts for n in head_counts for seed in range(n_seeds)
    ]
    jobs = [
        ((task, n, seed, validation_steps[task]), step_counts[task]) for task, n, seed in run_keys
    ]
    results = dict(zip(run_keys, runner.train_models(TRAINING_ROUTINE, jobs), strict=True))

    tasks = {}
    for task in step_counts:
        shape = (len(head_counts), n_seeds, len(validation_steps[task]))
        raw_curves = [
            [results[task, n, seed]["curve"] for seed in range(n_seeds)] for n in head_counts
        ]
        sweep_result = runner.call_function(
            "routines.head_sweep.replay_sweep",
            validate_array(raw_curves, shape, None),
            list(head_counts),
            list(range(n_seeds)),
        )
        curves = validate_array(sweep_result, shape, "sweep")
        verdict = runner.call_function("head_sweep.verdict", curves)
        if not isinstance(verdict, str) or verdict not in VERDICTS:
            raise InvalidResultError("verdict")
        attention_maps = [results[task, n, 0]["attention"].astype(float) for n in head_counts]
        attention_maps = [validate_array(heads, heads.shape, None) for heads in attention_maps]
        offsets = [
            runner.compute_array((len(heads),), "head_sweep.head_offsets", heads[None])
            for heads in attention_maps
        ]
        tasks[task] = {
            "steps": validation_steps[task],
            "curves": curves.round(4).tolist(),
            "verdict": verdict,
            "maps": [heads.round(2).tolist() for heads in attention_maps],
            "offsets": [heads.astype(int).tolist() for heads in offsets],
        }
    return {"head_counts": list(head_counts), "n_seeds": n_seeds, "tasks": tasks}


def format_head_sweep_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    for name, task in measurements["tasks"].items():
        verdict = format_message(lang, f"verdict.{task['verdict']}")
        yield format_message(
            lang, "finding.verdict", task=format_message(lang, f"task.{name}"), verdict=verdict
        )
        rows = zip(
            measurements["head_counts"], np.array(task["curves"]), task["offsets"], strict=True
        )
        for n_heads, curves, offsets in rows:
            yield "  " + format_message(
                lang,
                "finding.head_count_losses",
                n=f"{n_heads:2}",
                cost=format_range(curves.mean(axis=1)),
                final=format_range(curves[:, -1]),
                offsets=format_list(sorted(set(offsets))),
            )


@apply_plot_style
def plot_loss_by_step(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot the loss curve of each head count, on each task."""
    figure = Figure(figsize=(10, 4.2))
    task_axes = figure.subplots(1, len(measurements["tasks"]), sharey=True, squeeze=False)[0]
    for axes, (name, task) in zip(task_axes, measurements["tasks"].items(), strict=True):
        for n_heads, curves in zip(
            measurements["head_counts"], np.array(task["curves"]), strict=True
        ):
            (line,) = axes.plot(task["steps"], curves.mean(axis=0), label=str(n_heads))
            loss_range = curves.min(axis=0), curves.max(axis=0)
            axes.fill_between(
                task["steps"], *loss_range, color=line.get_color(), alpha=0.2, linewidth=0
            )
        axes.set(title=style.format_label(f"task.{name}"), xlabel=style.format_label("axis.step"))
    task_axes[0].set_ylabel(style.format_label("axis.loss"))
    task_axes[0].legend(title=style.format_label("axis.heads"))
    figure.suptitle(style.format_label("title.loss_by_step", seeds=measurements["n_seeds"]))
    return figure


@apply_plot_style
def plot_loss_by_heads(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot each seed's mean and final loss, against the head count."""
    figure = Figure(figsize=(10, 4.2))
    task_axes = figure.subplots(1, len(measurements["tasks"]), sharey=True, squeeze=False)[0]
    head_counts = measurements["head_counts"]
    for axes, (name, task) in zip(task_axes, measurements["tasks"].items(), strict=True):
        curves = np.array(task["curves"])
        for key, losses in (("mean_loss", curves.mean(axis=-1)), ("final_loss", curves[..., -1])):
            (line,) = axes.plot(
                head_counts, losses.mean(axis=1), label=style.format_label(f"legend.{key}")
            )
            axes.plot(head_counts, losses, "o", color=line.get_color(), markersize=4, alpha=0.6)
        set_log2_axis(axes, head_counts)
        verdict = style.format_label(f"verdict.{task['verdict']}")
        axes.set(
            title=f"{style.format_label(f'task.{name}')}\n{verdict}",
            xlabel=style.format_label("axis.heads"),
        )
    task_axes[0].set_ylabel(style.format_label("axis.loss"))
    task_axes[0].legend()
    figure.suptitle(style.format_label("title.loss_by_heads"))
    return figure


@apply_plot_style
def plot_attention_maps(
    measurements: Measurements,
    style: PlotStyle,
    task: str = "fetch",
    head_counts: Sequence[int] | None = None,
) -> Figure:
    """Plot every head's attention on one task, for all or some head counts."""
    task_data = measurements["tasks"][task]
    models = [
        (n_heads, attention_maps, offsets)
        for n_heads, attention_maps, offsets in zip(
            measurements["head_counts"], task_data["maps"], task_data["offsets"], strict=True
        )
        if head_counts is None or n_heads in head_counts
    ]
    n_columns = min(MAX_MAPS_PER_ROW, max(n_heads for n_heads, _, _ in models))
    n_rows = [math.ceil(n_heads / n_columns) for n_heads, _, _ in models]
    n_queries, n_keys = np.shape(models[0][1])[1:]
    width = max(7.5, 1.4 * n_columns)
    subfigure_heights = [
        0.3 + rows * (0.35 + width / n_columns * n_queries / n_keys) for rows in n_rows
    ]
    figure = Figure(figsize=(width, 0.9 + sum(subfigure_heights)))
    subfigures = figure.subfigures(len(models), squeeze=False, height_ratios=subfigure_heights)[
        :, 0
    ]
    for subfigure, rows, (n_heads, attention_maps, offsets) in zip(
        subfigures, n_rows, models, strict=True
    ):
        subfigure.suptitle(style.format_label("title.head_count", n=n_heads), size=11.5)
        # Two grid columns to a map, so that a short row can be centred.
        grid_spec, column_offset = (
            subfigure.add_gridspec(rows, 2 * n_columns),
            max(0, n_columns - n_heads),
        )
        for head, (weights, offset) in enumerate(zip(attention_maps, offsets, strict=True)):
            row, left_column = head // n_columns, column_offset + 2 * (head % n_columns)
            axes = subfigure.add_subplot(grid_spec[row, left_column : left_column + 2])
            draw_heat_map(axes, weights, style)
            axes.set_title(style.format_label("legend.offset", offset=offset), size=9.5, pad=3)
    figure.suptitle(style.format_label(f"task.{task}"))
    figure.supxlabel(style.format_label("axis.attention_maps"))
    return figure


EXPERIMENTS = [
    Experiment(
        "head_sweep",
        measure_head_sweep,
        format_head_sweep_findings,
        {
            "loss_by_step": plot_loss_by_step,
            "loss_by_heads": plot_loss_by_heads,
            "heads_copy": partial(plot_attention_maps, task="copy"),
            "heads_fetch": partial(plot_attention_maps, task="fetch"),
        },
    )
]
