"""The experiment of the attention exercise: score scaling, and one head against several."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from grader.course.routines.return_values import Shape
from grader.lab.experiment import Experiment, Measurements
from grader.lab.messages import format_message
from grader.lab.plot_style import PlotStyle, apply_plot_style, draw_heat_map, set_log2_axis
from grader.lab.runner import ExperimentRunner

ATTENTION_TARGET = "attention.scaled_dot_product_attention"
HEAD_WIDTHS = (1, 4, 16, 64, 256)


def measure_attention(
    runner: ExperimentRunner, n_positions: int = 8, n_heads: int = 4
) -> Measurements:
    """Show why scores are scaled, and why there are several heads.

    Returns:
        d_heads, n_keys    the measured head widths, and the number of random keys
        scaled, unscaled   [d_head]: a query's largest weight, on average
        heads              [head][query][key], with weights set so that head h attends at offset h
        one_head           [query][key], with the same weights and a single head
    """
    runner.require_tasks(
        "attention.causal_mask", ATTENTION_TARGET, "attention.multi_head_attention"
    )
    rng, n_queries, n_keys = np.random.RandomState(0), 64, 16
    max_weights: dict[str, list[float]] = {"scaled": [], "unscaled": []}
    for d_head in HEAD_WIDTHS:
        q, k = rng.normal(size=(n_queries, d_head)), rng.normal(size=(n_keys, d_head))
        for name, queries in (("scaled", q), ("unscaled", q * math.sqrt(d_head))):
            shapes: list[Shape] = [(n_queries, 1), (n_queries, n_keys)]
            _, weights = runner.compute_arrays(
                shapes, ATTENTION_TARGET, queries, k, np.ones((n_keys, 1))
            )
            max_weights[name].append(round(float(weights.max(axis=1).mean()), 4))

    # Each input is the one-hot encoding of its position.
    d_model, mask_shape = n_heads * n_positions, (n_positions, n_positions)
    x, identity = np.eye(n_positions, d_model), np.eye(d_model)
    w_q = x.T @ np.hstack([30 * np.eye(n_positions, k=-offset) for offset in range(n_heads)])
    w_k = x.T @ np.hstack([np.eye(n_positions)] * n_heads)
    mask = runner.compute_array(mask_shape, "attention.causal_mask", *mask_shape).astype(bool)

    def compute_maps(head_count: int) -> list[Any]:
        arguments = (x, w_q, w_k, identity, identity, head_count, mask)
        _, weights = runner.compute_arrays(
            [x.shape, (head_count, *mask_shape)], "attention.multi_head_attention", *arguments
        )
        return weights.round(4).tolist()

    return {
        "d_heads": list(HEAD_WIDTHS),
        "n_keys": n_keys,
        **max_weights,
        "heads": compute_maps(n_heads),
        "one_head": compute_maps(1)[0],
    }


def format_attention_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    max_weights = {name: f"{measurements[name][-1]:.2f}" for name in ("scaled", "unscaled")}
    yield format_message(lang, "finding.scaling", d_head=measurements["d_heads"][-1], **max_weights)
    multi_head = np.array(measurements["heads"])[:, -1].max()
    single_head = max(measurements["one_head"][-1])
    yield format_message(
        lang,
        "finding.single_head_weight",
        n=len(measurements["heads"]),
        multi_head=f"{multi_head:.2f}",
        single_head=f"{single_head:.2f}",
    )


@apply_plot_style
def plot_scaling(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot the largest attention weight with and without the scale."""
    figure = Figure(figsize=(7.5, 4.2))
    axes = figure.subplots()
    for key in ("scaled", "unscaled"):
        axes.plot(
            measurements["d_heads"],
            measurements[key],
            "o-",
            label=style.format_label(f"legend.{key}"),
        )
    set_log2_axis(axes, measurements["d_heads"])
    axes.set(xlabel="d_head", ylabel=style.format_label("axis.max_weight"))
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.suptitle(style.format_label("title.scaling", n=measurements["n_keys"]))
    return figure


@apply_plot_style
def plot_head_comparison(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot each head's weights, and those of a single head on the same input."""
    attention_maps = [*measurements["heads"], measurements["one_head"]]
    titles = [style.format_label("legend.head", n=n) for n in range(len(attention_maps) - 1)]
    titles.append(style.format_label("legend.single_head"))
    position_labels = [str(n) for n in range(len(attention_maps[0]))]
    figure = Figure(figsize=(2.2 * len(attention_maps), 3.3))
    for axes, weights, title in zip(
        figure.subplots(1, len(attention_maps)), attention_maps, titles, strict=True
    ):
        draw_heat_map(axes, weights, style, position_labels, position_labels)
        axes.set_title(title)
    figure.suptitle(style.format_label("title.head_comparison"))
    figure.supxlabel(style.format_label("axis.attention_maps"))
    return figure


EXPERIMENTS = [
    Experiment(
        "attention",
        measure_attention,
        format_attention_findings,
        {"scaling": plot_scaling, "head_comparison": plot_head_comparison},
    )
]
