"""The input generator that a check receives as its `draw` fixture."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from grader.engine.variants import Axis, Choice, Dimension, Variant, generate_variants

# No leading axis, one, and several, with a length of 1 first and last.
LEADING_AXES = Choice([(), (3,), (1, 2), (3, 2, 1)], large=(67,))
# Factors for large and tiny activations.
SCALES = (1, 1e4, 1e-4)
# The leading axes of the scores, and a layout for InputGenerator.broadcast_mask.
MASK_LAYOUTS = (
    ((), "nn"),
    ((3, 3), "nnn"),
    ((3, 2), "n11n"),
    ((2,), "nnn"),
    ((2, 3), "n1nn"),
    ((2, 2), "nn"),
    ((2, 1, 2), "n"),
    ((3, 2), "nnnn"),
    ((2, 3, 2), "n11nn"),
    ((2,), "1n1"),
    ((2,), "1n"),
)


class InputGenerator:
    """Public inputs: identical on every run, in the sizes that the check specifies.

    The numbers come from SHAKE-128, not from NumPy's generators, whose streams may change between
    versions. Recorded values therefore stay valid, and no input reveals its key.
    """

    def __init__(self, key: str) -> None:
        self._key = key
        self._draw_count = 0

    def variants(self, **dimensions: Dimension) -> Iterator[Variant]:
        """Dicts that cover `dimensions`. The hidden ones differ only in the sizes of the axes."""
        axes = {name: item for name, item in dimensions.items() if isinstance(item, Axis)}
        sizes = self.sizes(*(axis.typical for axis in axes.values()))
        for (name, axis), size in zip(axes.items(), sizes, strict=True):
            dimensions[name] = replace(axis, typical=size)
        return generate_variants(dimensions)

    def uniform(self, *shape: int) -> np.ndarray:
        """Numbers from 0 up to, but not including, 1."""
        self._draw_count += 1
        key = f"{self._key}/{self._draw_count}".encode(errors="backslashreplace")
        stream = hashlib.shake_128(key).digest(4 * math.prod(shape))
        return np.frombuffer(stream, "<u4").reshape(shape) / 2**32

    def values(self, *shape: int) -> np.ndarray:
        """Numbers within ±1.5, with two decimals so that a report can show them exactly."""
        return (self.integers(301, *shape) - 150) / 100

    def weights(self, n_rows: int, n_columns: int) -> np.ndarray:
        """A matrix that roughly preserves the magnitude of its input, so no softmax saturates."""
        return (self.values(n_rows, n_columns) * 1.5 / math.sqrt(n_rows)).round(2)

    def integers(self, high: int, *shape: int) -> np.ndarray:
        return (self.uniform(*shape) * high).astype(np.int64)

    def mask(self, *shape: int) -> np.ndarray:
        """Each query may attend to two keys or more, and is masked from at least one."""
        sort_indices = self.uniform(*shape).argsort(axis=-1, kind="stable")
        return sort_indices < 2 + self.integers(shape[-1] - 2, *shape[:-1], 1)

    def broadcast_mask(self, layout: str, *shape: int) -> np.ndarray:
        """A mask that broadcasts to `shape`. Each query may attend to one key or more.

        `layout` has a character for each of the last axes: "n" keeps its size, and "1" makes it 1.
        """
        sizes = zip(layout, shape[-len(layout) :], strict=True)
        *row_shape, key_count = (size if symbol == "n" else 1 for symbol, size in sizes)
        # The first row masks one key, the second all but one, and the third none.
        allowed_counts = 1 + self.integers(key_count, math.prod(row_shape))
        allowed_counts[:3] = [max(key_count - 1, 1), 1, key_count][: len(allowed_counts)]
        sort_indices = self.uniform(*row_shape, key_count).argsort(axis=-1, kind="stable")
        return sort_indices < allowed_counts.reshape(*row_shape, 1)

    def extreme_scores(self, width: int) -> np.ndarray:
        """Three rows: near +1e4, near -1e4, and mixed. Multiples of 1/4 are exact in float32."""
        rows = self.integers(12, 3, width) / 4 + [[9990], [-9990], [-9990]]
        rows[2, :2] += 19980
        return rows

    def near(self, threshold: float) -> tuple[float, float]:
        """Numbers 0.1% to 0.4% below and above `threshold`: off any grid, but beyond rounding."""
        below, above = 0.001 + 0.003 * self.uniform(2)
        return float(threshold * (1 - below)), float(threshold * (1 + above))

    def indices(self, length: int) -> list[int]:
        """The first, a middle and the last index, for the table entry that decides a result."""
        middle = self.number(length // 2, length // 3, 2 * length // 3)
        return sorted({0, middle, length - 1})

    def shuffled[T](self, items: Sequence[T]) -> list[T]:
        return [items[i] for i in self.uniform(len(items)).argsort(kind="stable")]

    def sizes(self, *public: int) -> tuple[int, ...]:
        """Distinct sizes. Hidden sizes may be larger, and keep their order."""
        return public

    def number(self, public: int, low: int, high: int) -> int:
        """The hidden value is any integer from `low` to `high`, inclusive."""
        return public

    def sentences(self, *public: str) -> Sequence[str]:
        """Hidden sentences come from the translator's held-out set."""
        return public
