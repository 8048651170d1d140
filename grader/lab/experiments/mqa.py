"""The experiment of the mqa exercise: parameters and cache bytes, at 2 bytes per value."""

from collections.abc import Iterator

import numpy as np
lazy from matplotlib.figure import Figure

from grader.lab.experiment import Experiment, Measurements
from grader.lab.messages import format_message
from grader.lab.plot_style import PlotStyle, apply_plot_style
from grader.lab.runner import ExperimentRunner


def measure_kv_heads(
    runner: ExperimentRunner, d_model: int = 512, n_heads: int = 8, n_tokens: int = 2048
) -> Measurements:
    """Size one layer for every KV head count that divides n_heads.

    Returns {"d_model", "n_heads", "n_tokens", "kv_heads", "contexts"} and:
        parameters         [KV heads]
        cache_bytes        [KV heads], at n_tokens
        cache_by_context   [KV heads][context]
        saved_parameters, saved_bytes    from the student's mqa_saving
    """
    runner.require_tasks("mqa.parameter_count", "mqa.kv_cache_bytes", "mqa.mqa_saving")
    kv_head_counts = [n for n in range(n_heads, 0, -1) if n_heads % n == 0]
    context_lengths = [round(n_tokens * length_factor) for length_factor in (0.25, 0.5, 1, 2, 4)]

    def compute_cache_bytes(context_length: int, n_kv_heads: int) -> int:
        return runner.compute_count(
            "mqa.kv_cache_bytes", context_length, 1, n_kv_heads, d_model // n_heads
        )

    mqa_savings = runner.compute_array((2,), "mqa.mqa_saving", d_model, n_heads, n_tokens)
    return {
        "d_model": d_model,
        "n_heads": n_heads,
        "n_tokens": n_tokens,
        "kv_heads": kv_head_counts,
        "contexts": context_lengths,
        "parameters": [
            runner.compute_count("mqa.parameter_count", d_model, n_heads, n) for n in kv_head_counts
        ],
        "cache_bytes": [compute_cache_bytes(n_tokens, n) for n in kv_head_counts],
        "cache_by_context": [
            [compute_cache_bytes(context_length, n) for context_length in context_lengths]
            for n in kv_head_counts
        ],
        "saved_parameters": round(mqa_savings[0]),
        "saved_bytes": round(mqa_savings[1]),
    }


def format_mqa_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    rows = zip(
        measurements["kv_heads"],
        measurements["parameters"],
        measurements["cache_bytes"],
        strict=True,
    )
    for n_kv_heads, parameter_count, cache_bytes in rows:
        yield "  " + format_message(
            lang,
            "finding.kv_heads",
            n=n_kv_heads,
            parameters=f"{parameter_count:9,}",
            cache=f"{cache_bytes:9,}",
        )
    mqa_savings = {
        "parameters": f"{measurements['saved_parameters']:,}",
        "cache": f"{measurements['saved_bytes']:,}",
    }
    yield format_message(
        lang, "finding.mqa_saving", n_tokens=measurements["n_tokens"], **mqa_savings
    )


@apply_plot_style
def plot_kv_heads(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot parameters and cache against KV heads, and the cache against context."""
    figure = Figure(figsize=(11.5, 4))
    parameter_axes, cache_axes, context_axes = figure.subplots(1, 3)
    attention_kinds = [
        {measurements["n_heads"]: "MHA", 1: "MQA"}.get(n, "GQA") for n in measurements["kv_heads"]
    ]
    tick_labels = [
        f"{n}\n{kind}" for n, kind in zip(measurements["kv_heads"], attention_kinds, strict=True)
    ]
    for axes, values, number_format in (
        (parameter_axes, measurements["parameters"], "{:,.0f}"),
        (cache_axes, np.divide(measurements["cache_bytes"], 2**20), "{:g}"),
    ):
        axes.bar_label(
            axes.bar(tick_labels, values, color=style.palette), fmt=number_format, size=9.5
        )
        axes.set(xlabel=style.format_label("axis.kv_heads"), yticks=[])
        axes.margins(y=0.12)
        axes.spines["left"].set_visible(False)
        axes.grid(False)
    parameter_axes.set_title(style.format_label("axis.parameters"))
    cache_axes.set_title(style.format_label("axis.cache_at_length", n=measurements["n_tokens"]))
    for tick_label, cache_sizes in zip(tick_labels, measurements["cache_by_context"], strict=True):
        label = tick_label.replace("\n", "  ")
        context_axes.plot(
            measurements["contexts"], np.divide(cache_sizes, 2**20), "o-", markersize=4, label=label
        )
    context_axes.set(
        title=style.format_label("axis.cache"), xlabel=style.format_label("axis.context_length")
    )
    context_axes.legend(title=style.format_label("axis.kv_heads"))
    figure.suptitle(
        style.format_label(
            "title.kv_heads", d_model=measurements["d_model"], n_heads=measurements["n_heads"]
        )
    )
    return figure


EXPERIMENTS = [
    Experiment("mqa", measure_kv_heads, format_mqa_findings, {"kv_heads": plot_kv_heads})
]
