"""Record the matrices that the student's code computes for the worked example."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from grader.course.routines.encoder_decoder import Trace
from grader.course.routines.return_values import Shape
from grader.course.weights import load_translator
from grader.lab.experiment import Measurements
from grader.lab.messages import format_message
from grader.lab.runner import ExperimentRunner
from grader.lab.validation import validate_array, validate_arrays

from .hand_steps import compute_hand_calculation
from .matrices import build_matrix, flatten_weights, label_trace
from .translation import translate_sentence

TRACE_ROUTINE = "routines.encoder_decoder.trace_call"
STAGES = ("hand_calculation", "weights", "encoder", "decoder")
SOURCE_SENTENCE, TARGET_SENTENCE = "I love learning", "أنا أحب التعلم"

type Model = dict[str, Any]


def measure_worked_example(runner: ExperimentRunner) -> Measurements:
    """Collect every matrix of "I love learning" that the functions written so far compute.

    Returns {"source", "target"}, each a list of words, "stub_names", and "stages", which maps each
    of STAGES to a list of matrices in the student's order of computation. A matrix is a dict:
        name            a key of [matrix] in lab.toml; in "weights", its path in the model
        head            its head's index, or None
        rows, columns   a word for each, or None
        values          [row][column], with None for a masked score
    The decoder's rows are all its steps at once, since no row depends on a later one.
    Until `translate` is written, "target" is None, and the decoder reads TARGET_SENTENCE.
    """
    translator = load_translator("example")
    model, source = translator.model, translator.encode_source(SOURCE_SENTENCE)
    source_words = [translator.source_words[token_id] for token_id in source]
    translation = runner.compute_if_implemented(
        "encoder_decoder.translate",
        partial(translate_sentence, runner, translator, SOURCE_SENTENCE),
    )
    _, target = translation or (source, map(translator.target_words.index, TARGET_SENTENCE.split()))
    decoder_ids = [model["start"], *target]
    input_words = [translator.target_words[token_id] for token_id in decoder_ids]

    memory, encoder_trace = _trace_encoder(runner, source, model)
    y, decoder_trace = _trace_decoder(runner, decoder_ids, memory, model)
    stages = {
        "hand_calculation": compute_hand_calculation(runner, source_words),
        "weights": flatten_weights(model),
        "encoder": label_trace(encoder_trace, [source_words]),
        "decoder": label_trace(decoder_trace, [source_words, input_words]),
    }
    if y is not None and (probabilities := _compute_probabilities(runner, y, model)):
        columns = translator.target_words
        stages["decoder"].append(
            build_matrix("next_word", np.array(probabilities), input_words, columns)
        )
    if not (stages["hand_calculation"] or stages["encoder"]):
        runner.require_tasks("encoder_decoder.translate")
    return {
        "source": source_words,
        "target": input_words[1:] if translation else None,
        "stub_names": runner.list_stub_names("encoder_decoder.translate"),
        "stages": stages,
    }


def format_worked_example_findings(measurements: Measurements, lang: str) -> Iterator[str]:
    matrices = [*stage for stage in measurements["stages"].values()]
    if measurements["target"] is not None:
        sentences = {key: " ".join(measurements[key]) for key in ("source", "target")}
        yield format_message(lang, "finding.worked_example", n=len(matrices), **sentences)
    if stub_names := measurements["stub_names"]:
        yield format_message(lang, "finding.partial_example", functions=", ".join(stub_names))
    if any(matrix["name"] == "scores" for matrix in matrices):
        yield format_message(lang, "finding.shifted_scores")


def _trace_encoder(
    runner: ExperimentRunner, source: list[int], model: Model
) -> tuple[np.ndarray | None, Trace]:
    """Return the memory, if the code gets that far, and the trace of its longest written part."""
    d_model = len(model["w_out"])
    x, trace = _trace_embedding(runner, source, model["source_embedding"])
    memory, encoder_trace = _trace_function(runner, "encode", source, model)
    if encoder_trace is not None:
        memory = validate_array(memory, (len(source), d_model), "encode")
        return memory, [*encoder_trace, ("encode", "memory", memory)]
    if x is not None:
        _, layer_trace = _trace_function(
            runner, "encoder_layer", x, model["encoder"][0], model["n_heads"]
        )
        if layer_trace is None:
            weights = model["encoder"][0]["self_attention"]
            arguments = x, *(weights[f"w_{name}"] for name in "qkvo"), model["n_heads"]
            _, layer_trace = _trace_function(runner, "attention.multi_head_attention", *arguments)
        trace += layer_trace or []
    return None, trace


def _trace_decoder(
    runner: ExperimentRunner, ids: list[int], memory: np.ndarray | None, model: Model
) -> tuple[np.ndarray | None, Trace]:
    """Return the decoder's output, if the code gets that far, and the trace of what is written."""
    y, trace = _trace_embedding(runner, ids, model["target_embedding"])
    if memory is None:
        return None, trace
    name = "decode"
    result, decoder_trace = _trace_function(runner, name, ids, memory, model)
    if decoder_trace is not None:
        trace = []
    elif y is not None:
        name, layer = "decoder_layer", model["decoder"][0]
        result, decoder_trace = _trace_function(runner, name, y, memory, layer, model["n_heads"])
    if decoder_trace is None:
        return None, trace
    shapes: list[Shape] = [(len(ids), memory.shape[1]), (model["n_heads"], len(ids), len(memory))]
    return validate_arrays(result, shapes, name)[0], trace + decoder_trace


def _trace_embedding(
    runner: ExperimentRunner, ids: list[int], table: np.ndarray
) -> tuple[np.ndarray | None, Trace]:
    shape = len(ids), table.shape[1]
    x, trace = _trace_function(runner, "embed", ids, table)
    if trace is not None:
        return validate_array(x, shape, "embed"), trace
    return None, _trace_function(runner, "positional_encoding", *shape)[1] or []


def _trace_function(runner: ExperimentRunner, name: str, *args: Any) -> tuple[Any, Trace | None]:
    """Return the result and the trace, or two Nones if the function is not written yet."""
    task_id = name if "." in name else f"encoder_decoder.{name}"
    compute_trace = partial(runner.call_function, TRACE_ROUTINE, task_id, *args)
    return runner.compute_if_implemented(task_id, compute_trace) or (None, None)


def _compute_probabilities(
    runner: ExperimentRunner, y: np.ndarray, model: Model
) -> list[np.ndarray] | None:
    task_id, w_out, b_out = (
        "encoder_decoder.next_word_probabilities",
        model["w_out"],
        model["b_out"],
    )
    return runner.compute_if_implemented(
        task_id,
        lambda: [
            runner.compute_array(b_out.shape, task_id, y[:row_count], w_out, b_out)
            for row_count in range(1, len(y) + 1)
        ],
    )
