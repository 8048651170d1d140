"""Hidden inputs: values and shapes generated from the instructor's seed."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from grader.engine.inputs import InputGenerator


class HiddenInputGenerator(InputGenerator):
    def values(self, *shape: int) -> np.ndarray:
        return self.uniform(*shape) * 3 - 1.5

    def sizes(self, *public: int) -> tuple[int, ...]:
        # A larger size gets at least the increment of a smaller one, which preserves their order.
        size_increments = sorted(self.integers(3, len(public)).tolist())
        increment_by_size = dict(zip(sorted(public), size_increments, strict=True))
        return tuple(size + increment_by_size[size] for size in public)

    def number(self, public: int, low: int, high: int) -> int:
        return low + int(self.integers(high - low + 1, 1)[0])

    def sentences(self, *public: str) -> Sequence[str]:
        sentences = _load_held_out_sentences()
        return [sentences[index] for index in self.integers(len(sentences), len(public))]


@cache
def _load_held_out_sentences() -> list[str]:
    return Path(__file__).with_name("held_out.txt").read_text(encoding="utf-8").splitlines()
