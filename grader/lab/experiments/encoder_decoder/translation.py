"""Translate a sentence with the student's code, and plot its cross-attention."""

import numpy as np
lazy from matplotlib.figure import Figure

from grader.course.routines.return_values import Shape
from grader.course.weights import MAX_WORDS, Translator, load_translator
from grader.lab.errors import InvalidResultError
from grader.lab.experiment import Measurements
from grader.lab.plot_style import PlotStyle, apply_plot_style, draw_heat_map
from grader.lab.runner import ExperimentRunner
from grader.lab.validation import validate_integer_list


def translate_sentence(
    runner: ExperimentRunner, translator: Translator, sentence: str
) -> tuple[list[int], list[int]]:
    """Return the source and target token ids. Raises what Translator.encode_source does."""
    source = translator.encode_source(sentence)
    runner.require_tasks(*(f"encoder_decoder.{name}" for name in ("encode", "decode", "translate")))
    target = runner.call_function("encoder_decoder.translate", source, translator.model)
    target = validate_integer_list(target, set(range(len(translator.target_words))), "translate")
    if len(target) > 2 * MAX_WORDS:
        raise InvalidResultError("translate")
    return source, target


def measure_translation(runner: ExperimentRunner, sentence: str, model_name: str) -> Measurements:
    """Translate with the model "example", "ar" or "fa".

    Returns {"source", "target"}, each a list of words, and "cross_attention":
    [head][target word][source word], the last layer's weights as each word was chosen.
    """
    translator = load_translator(model_name)
    source, target = translate_sentence(runner, translator, sentence)
    model, decoder_ids = translator.model, [translator.model["start"], *target]
    memory_shape = (len(source), model["source_embedding"].shape[1])
    memory = runner.compute_array(memory_shape, "encoder_decoder.encode", source, model)
    shapes: list[Shape] = [
        (len(decoder_ids), memory_shape[1]),
        (model["n_heads"], len(decoder_ids), len(source)),
    ]
    _, weights = runner.compute_arrays(shapes, "encoder_decoder.decode", decoder_ids, memory, model)
    return {
        "source": [translator.source_words[token_id] for token_id in source],
        "target": [translator.target_words[token_id] for token_id in target],
        "cross_attention": weights[:, : len(target)].round(4).tolist(),
    }


@apply_plot_style
def plot_cross_attention(measurements: Measurements, style: PlotStyle) -> Figure:
    """Plot the weight of each source word for each target word, averaged over the heads."""
    source, target = measurements["source"], measurements["target"]
    figure = Figure(figsize=(max(7, 1.8 + 0.75 * len(source)), 1.6 + 0.5 * len(target)))
    axes = figure.subplots()
    draw_heat_map(
        axes, np.mean(measurements["cross_attention"], axis=0), style, target, source, digits=2
    )
    axes.set_aspect(0.66)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    figure.suptitle(style.format_label("title.cross_attention"))
    figure.supxlabel(style.format_label("axis.cross_attention"))
    return figure
