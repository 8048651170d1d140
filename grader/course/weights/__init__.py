"""Trained weights for the encoder_decoder exercise, with their vocabularies.

"example" is the worked example, small enough to calculate by hand. "ar" and "fa" translate a small
grammar of English into Arabic and Persian. `python -m tools.translator` trains all three.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

WEIGHTS_DIRECTORY = Path(__file__).resolve().parent
LANGUAGES = ("ar", "fa")
BOS_TOKEN, EOS_TOKEN = "<start>", "<end>"
MAX_WORDS = 20  # about twice the grammar's longest sentence

# Training sentences that cover the grammar's productions.
EXAMPLE_SENTENCES = (
    "I love learning",
    "she reads a book",
    "we see the big house",
    "they want a new car",
    "you do not love the old city",
    "the girl writes a short letter",
    "the students open the door",
    "the tall boy does not buy the small car",
)


class UnknownWordsError(ValueError):
    """The sentence has words outside the vocabulary. `words` lists each once, as typed."""

    def __init__(self, words: list[str]) -> None:
        super().__init__(words)
        self.words = words


class SentenceLengthError(ValueError):
    """The sentence has `word_count` words: none, or more than MAX_WORDS."""

    def __init__(self, word_count: int) -> None:
        super().__init__(word_count)
        self.word_count = word_count


@dataclass(frozen=True, eq=False)
class Translator:
    """The `model` dict that encoder_decoder.py describes, and its two vocabularies."""

    model: dict[str, Any]
    source_words: list[str]
    target_words: list[str]

    def encode_source(self, sentence: str) -> list[int]:
        """Tokenize an English sentence, ignoring letter case, spacing and final punctuation."""
        words = " ".join(sentence.split()).rstrip(" .!?,;:…؟،؛").split()
        if not 1 <= len(words) <= MAX_WORDS:
            raise SentenceLengthError(len(words))
        token_ids = {word.casefold(): index for index, word in enumerate(self.source_words)}
        if unknown_words := [word for word in words if word.casefold() not in token_ids]:
            raise UnknownWordsError(list(dict.fromkeys(unknown_words)))
        return [token_ids[word.casefold()] for word in words]

    def decode_target(self, token_ids: Iterable[int]) -> str:
        """Join the target words of `token_ids` with spaces."""
        return " ".join(self.target_words[token_id] for token_id in token_ids)


@cache
def load_translator(name: str) -> Translator:
    """Read "example", "ar" or "fa". Every caller shares the result, so its arrays are read-only."""
    if name == "example":
        return _build_translator(json.loads((WEIGHTS_DIRECTORY / "example.json").read_bytes()))
    with np.load(WEIGHTS_DIRECTORY / f"{name}.npz") as flat_entries:
        return _build_translator(flat_entries)


def _build_translator(flat_entries: Mapping[str, Any]) -> Translator:
    """Nest a file's dotted keys, such as "encoder.0.self_norm.gamma", into a model."""

    def read_array(name: str) -> np.ndarray:
        array = np.array(flat_entries[name], dtype=np.float64)
        array.flags.writeable = False
        return array

    source_words = [str(word) for word in flat_entries["source_words"]]
    target_words = [str(word) for word in flat_entries["target_words"]]
    layers_by_stack: dict[str, dict[int, Any]] = {"encoder": {}, "decoder": {}}
    for name in flat_entries:
        if "." in name:
            stack_name, layer_index, sublayer, parameter = name.split(".")
            layer = layers_by_stack[stack_name].setdefault(int(layer_index), {})
            layer.setdefault(sublayer, {})[parameter] = read_array(name)
    model = {
        "n_heads": int(flat_entries["n_heads"]),
        "source_embedding": read_array("source_embedding"),
        "target_embedding": read_array("target_embedding"),
        **{
            stack_name: [layers[n] for n in sorted(layers)]
            for stack_name, layers in layers_by_stack.items()
        },
        "w_out": read_array("w_out"),
        "b_out": read_array("b_out"),
        "start": target_words.index(BOS_TOKEN),
        "end": target_words.index(EOS_TOKEN),
    }
    return Translator(model, source_words, target_words)
