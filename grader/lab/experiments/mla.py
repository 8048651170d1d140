"""The experiments of the mla exercise: the loss at each rank, in bits per token."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
lazy from pydoc_data.topics import topics

import numpy as np
lazy from matplotlib.figure import Figure

from grader.course.routines.mla import N_HEADS, TEXT_VALIDATION_BATCH_COUNT, TEXT_VALIDATION_COUNT
from grader.course.routines.model import D_MODEL
from grader.errors import GraderError
from grader.lab.experiment import Experiment, FileOption, Measurements
from grader.lab.experiments.head_sweep import TRAINING_ROUTINE, TRAINING_TASK_IDS
from grader.lab.input_files import read_input_file
from grader.lab.messages import format_list, format_message, format_range
from grader.lab.plot_style import PlotStyle, apply_plot_style, set_log2_axis
from grader.lab.runner import ExperimentRunner
from grader.lab.validation import validate_array, validate_integer_list

COPY_RANKS = (1, 2, 3, 4, 6, 8, 12, 15, 16, 24, 32)
TEXT_RANKS = (1, 4, 15)
MAX_VOCABULARY_SIZE = 128  # beyond it, the rarest characters share one id
MIN_CORPUS_CHARACTERS = 2000
MAX_CORPUS_MEGABYTES = 20


def read_corpus(path: Path, lang: str) -> str:
    try:
        corpus = read_input_file(path, MAX_CORPUS_MEGABYTES, lang).decode("utf-8-sig")
    except UnicodeError:
        raise GraderError(format_message(lang, "input.invalid_utf8", file=path)) from None
    corpus = "\n".join(corpus.splitlines())  # so that line endings do not affect the result
    if len(corpus) < MIN_CORPUS_CHARACTERS:
        length_fields = {"n": len(corpus), "min_characters": MIN_CORPUS_CHARACTERS}
        raise GraderError(format_message(lang, "input.too_short", file=path, **length_fields))
    return corpus


def measure_ranks(
    runner: ExperimentRunner,
    ranks: Sequence[int] = COPY_RANKS,
    n_seeds: int = 3,
    n_steps: int = 300,
) -> Measurements:
    """Train MHA, and MLA at each rank, on the copy task.

    Returns {"d_model", "steps", "ranks"} and:
        mha_losses   [seed], the final validation losses
        losses       [rank][seed]
        ratios       [rank], from the student's cache_ratio
        passing      the ranks that the student's passing_ranks picks from the mean losses
    """
    task_ids = ("head_sweep.copy_batch", "mla.compress", "mla.cache_ratio", "mla.passing_ranks")
    runner.require_tasks(*TRAINING_TASK_IDS, *task_ids)
    cache_ratios = [
        float(runner.compute_array((), "mla.cache_ratio", rank, D_MODEL)) for rank in ranks
    ]
    jobs = [
        (("copy", N_HEADS, seed, [n_steps], rank), n_steps)
        for rank in (None, *ranks)
        for seed in range(n_seeds)
    ]
    results = runner.train_models(TRAINING_ROUTINE, jobs)
    final_losses = validate_array([result["curve"][-1] for result in results], (len(jobs),), None)
    mha_losses, *losses = final_losses.reshape(-1, n_seeds).round(4)
    mean_losses = [float(seed_losses.mean()) for seed_losses in losses]
    passing_ranks = runner.call_function(
        "mla.passing_ranks", list(ranks), mean_losses, float(mha_losses.mean()), D_MODEL
    )
    return {
        "d_model": D_MODEL,
        "steps": n_steps,
        "ranks": list(ranks),
        "mha_losses": mha_losses.tolist(),
        "losses": [seed_losses.tolist() for seed_losses in losses],
        "ratios": cache_ratios,
        "passing": validate_integer_list(passing_ranks, set(ranks), "passing_ranks"),
    }


def measure_text_losses(
    runner: ExperimentRunner,
    corpus: str | None = None,
    ranks: Sequence[int] = TEXT_RANKS,
    n_steps: int = 1500,
) -> Measurements:
    """Predict the next character of a text with MHA, MLA at each rank, and no attention.

    The default corpus is Python's built-in help, which differs a little between its versions.
    Each loss is the lowest that the model reached on held-out text.
    Returns {"n_characters", "steps", "ranks", "losses": [rank], "mha_loss", "no_attention_loss"}.
    """
    runner.require_tasks(*TRAINING_TASK_IDS, "mla.compress")
    if corpus is None:
        # Strip indentation and horizontal rules, which would dominate the loss.
        corpus = " ".join(word for word in " ".join(topics.values()).split() if word.strip("*=-+|"))
    frequencies = Counter(corpus).most_common(MAX_VOCABULARY_SIZE - 1)
    vocabulary = {character: index for index, (character, _) in enumerate(frequencies)}
    unknown_id = len(vocabulary)
    token_ids = np.fromiter(
        (vocabulary.get(character, unknown_id) for character in corpus), np.uint8, len(corpus)
    )
    # Each is (rank, has_attention).
    architectures = [(None, True), *((rank, True) for rank in ranks), (None, False)]
    total_steps = n_steps + TEXT_VALIDATION_COUNT * TEXT_VALIDATION_BATCH_COUNT
    jobs = [((token_ids, n_steps, *architecture), total_steps) for architecture in architectures]
    results = runner.train_models("routines.mla.train_text_model", jobs)
    mha_loss, *losses, baseline_loss = validate_array(results, (len(jobs),), None).round(4).tolist()
    return {
        "n_characters": len(corpus),
        "steps": n_steps,
        "ranks": list(ranks),
        "losses": losses,
        "mha_loss": mha_loss,
        "no_attention_loss": baseline_loss,
    }


def format_rank_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    yield "  " + format_message(
        lang, "finding.mha_loss", loss=format_range(measurements["mha_losses"])
    )
    for rank, ratio, losses in zip(
        measurements["ranks"], measurements["ratios"], measurements["losses"], strict=True
    ):
        yield "  " + format_message(
            lang,
            "finding.rank_loss",
            rank=f"{rank:2}",
            ratio=f"{ratio:.3f}",
            loss=format_range(losses),
        )
    key = "finding.passing_ranks" if measurements["passing"] else "finding.no_passing_ranks"
    yield format_message(lang, key, ranks=format_list(measurements["passing"]))


def format_text_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    yield "  " + format_message(lang, "finding.mha_loss", loss=f"{measurements['mha_loss']:.2f}")
    for rank, loss in zip(measurements["ranks"], measurements["losses"], strict=True):
        yield "  " + format_message(
            lang, "finding.text_rank_loss", rank=f"{rank:2}", loss=f"{loss:.2f}"
        )
    yield "  " + format_message(
        lang, "finding.no_attention_loss", loss=f"{measurements['no_attention_loss']:.2f}"
    )
    is_baseline_within_margin = measurements["no_attention_loss"] - measurements["mha_loss"] <= 1
    yield format_message(
        lang,
        "finding.baseline_within_margin"
        if is_baseline_within_margin
        else "finding.baseline_outside_margin",
    )


@apply_plot_style
def plot_loss_by_rank(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot the loss at each rank, the two targets, and the ranks that meet both."""
    figure = Figure(figsize=(9, 4.6))
    axes = figure.subplots()
    ranks, losses = measurements["ranks"], np.array(measurements["losses"])
    mha_loss = float(np.mean(measurements["mha_losses"]))
    mla_color, mha_color, green, pink, _ = style.palette
    mean_losses = losses.mean(axis=1)
    axes.plot(ranks, mean_losses, color=mla_color, label="MLA")
    axes.plot(ranks, losses, "o", color=mla_color, markersize=4, alpha=0.6)
    axes.axhline(mha_loss, color=style.foreground, linewidth=1, label="MHA")
    axes.axhline(
        mha_loss + 1,
        color=mha_color,
        linestyle="--",
        label=style.format_label("legend.loss_threshold"),
    )
    axes.axvline(
        measurements["d_model"] / 4,
        color=pink,
        linestyle="--",
        label=style.format_label("legend.cache_threshold"),
    )
    if passing_ranks := measurements["passing"]:
        label = style.format_label("legend.passing_ranks")
        axes.axvspan(
            min(passing_ranks), max(passing_ranks), color=green, alpha=0.25, lw=0, label=label
        )
        passing_losses = [mean_losses[ranks.index(rank)] for rank in passing_ranks]
        axes.plot(passing_ranks, passing_losses, "o", color=green, markersize=11, fillstyle="none")
    set_log2_axis(axes, ranks)
    # The label 15 would overlap 16, so it goes on a second line.
    axes.set_xticks(ranks, [f"\n{rank}" if rank == 15 else str(rank) for rank in ranks])
    axes.set(xlabel=style.format_label("axis.rank"), ylabel=style.format_label("axis.loss"))
    figure.legend(loc="outside right center")
    figure.suptitle(style.format_label("title.loss_by_rank"))
    return figure


@apply_plot_style
def plot_text_losses(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot the loss at each rank, beside MHA and a model with no attention."""
    figure = Figure(figsize=(9, 4.2))
    axes = figure.subplots()
    mla_color, mha_color, _, pink, _ = style.palette
    axes.plot(measurements["ranks"], measurements["losses"], "o-", color=mla_color, label="MLA")
    axes.axhline(measurements["mha_loss"], color=style.foreground, linewidth=1, label="MHA")
    threshold_label = style.format_label("legend.loss_threshold")
    baseline_label = style.format_label("legend.no_attention")
    axes.axhline(
        measurements["mha_loss"] + 1, color=mha_color, linestyle="--", label=threshold_label
    )
    axes.axhline(
        measurements["no_attention_loss"],
        color=pink,
        linestyle=":",
        linewidth=2,
        label=baseline_label,
    )
    set_log2_axis(axes, measurements["ranks"])
    axes.set(xlabel=style.format_label("axis.rank"), ylabel=style.format_label("axis.loss"))
    figure.legend(loc="outside right center")
    figure.suptitle(style.format_label("title.text_losses"))
    return figure


TEXT_OPTION = FileOption(
    "--text", "corpus", read_corpus, "a UTF-8 text to train on, instead of Python's built-in help."
)
EXPERIMENTS = [
    Experiment("mla", measure_ranks, format_rank_findings, {"loss_by_rank": plot_loss_by_rank}),
    Experiment(
        "text",
        measure_text_losses,
        format_text_findings,
        {"text": plot_text_losses},
        options=(TEXT_OPTION,),
    ),
]
