"""Expand a declaration of a contract's dimensions into the few calls that cover them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Any

type Variant = dict[str, Any]  # a value for each dimension, by name
type Dimension = Axis | Choice | Option | Sequence[Any]

OMITTED = object()


@dataclass(frozen=True)
class Axis:
    """A size. The default `large` exceeds 256, and is not a multiple of a usual block size."""

    typical: int
    minimum: int = 1
    large: int | None = 259


@dataclass(frozen=True)
class Choice:
    """Values that are used in turn. A plain sequence is a Choice with no `large` value."""

    values: Sequence[Any]
    large: Any = None


class Option:
    """An optional argument or a dict key: omitted from the variant, or one of `values`."""

    def __init__(self, *values: Any) -> None:
        self.values = (OMITTED, *values)


def generate_variants(dimensions: Mapping[str, Dimension]) -> Iterator[Variant]:
    """Yield these variants, in which the other dimensions vary along with the sizes:

    1. The typical sizes, twice, which exposes state that is kept between calls.
    2. Equal sizes, then the typical sizes in reverse order, so every two occur in each order.
       The three patterns repeat until every value, and every pair of options, has occurred.
    3. Each axis at its minimum, then all of them.
    4. Each large value, with the other axes at 2 so that plain loops stay fast.
    """
    axes = {name: item for name, item in dimensions.items() if isinstance(item, Axis)}
    options = {name: item for name, item in dimensions.items() if isinstance(item, Option)}
    choices = {
        name: item if isinstance(item, Choice) else Choice(item)
        for name, item in dimensions.items()
        if not isinstance(item, Axis | Option)
    }
    option_rows = cover_pairs(tuple(len(option.values) for option in options.values()))

    def build_variant(index: int, overrides: Variant) -> Variant:
        variant = {name: item.values[index % len(item.values)] for name, item in choices.items()}
        for name, value_index in zip(options, option_rows[index % len(option_rows)], strict=True):
            variant[name] = options[name].values[value_index]
        variant |= overrides
        return {name: variant[name] for name in dimensions if variant[name] is not OMITTED}

    patterns = _get_size_patterns(axes)
    row_count = max(len(patterns), len(option_rows), *(len(c.values) for c in choices.values()))
    if axes:
        yield build_variant(0, patterns[0])
    for index in range(row_count):
        yield build_variant(index, patterns[index % len(patterns)])
    for index, (name, axis) in enumerate(axes.items(), row_count):
        if axis.minimum < axis.typical:
            yield build_variant(index, patterns[0] | {name: axis.minimum})
    if len(axes) > 1:
        yield build_variant(0, {name: axis.minimum for name, axis in axes.items()})
    small_sizes = {name: max(axis.minimum, 2) for name, axis in axes.items()}
    for name, large_value in (
        *((name, axis.large) for name, axis in axes.items()),
        *((name, choice.large) for name, choice in choices.items()),
    ):
        if large_value is not None:
            yield build_variant(0, small_sizes | {name: large_value})


def _get_size_patterns(axes: Mapping[str, Axis]) -> list[Variant]:
    typical_sizes = {name: axis.typical for name, axis in axes.items()}
    if len(axes) < 2:
        return [typical_sizes]
    names = sorted(axes, key=typical_sizes.__getitem__)
    sizes = [typical_sizes[name] for name in names]
    patterns = typical_sizes, dict.fromkeys(names, 3), dict(zip(names, sizes[::-1], strict=True))
    return [
        {name: max(size, axes[name].minimum) for name, size in pattern.items()}
        for pattern in patterns
    ]


@cache
def cover_pairs(value_counts: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return rows of value indices, in which every two columns have every pair of values."""
    if len(value_counts) < 3:
        return list(product(*map(range, value_counts)))
    uncovered_pairs = {
        ((i, first), (j, second))
        for i, j in combinations(range(len(value_counts)), 2)
        for first, second in product(range(value_counts[i]), range(value_counts[j]))
    }
    rows = []
    while uncovered_pairs:
        # Start from an uncovered pair, and give each other column the value that covers most.
        row = dict(min(uncovered_pairs))
        for column, value_count in enumerate(value_counts):
            gains = [
                sum(tuple(sorted([cell, (column, i)])) in uncovered_pairs for cell in row.items())
                for i in range(value_count)
            ]
            row.setdefault(column, gains.index(max(gains)))
        cells = sorted(row.items())
        uncovered_pairs -= set(combinations(cells, 2))
        rows.append(tuple(value for _, value in cells))
    return rows
