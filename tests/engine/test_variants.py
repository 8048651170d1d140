"""draw.variants covers the declared dimensions, in public and hidden cases alike."""

from itertools import combinations, product

import numpy as np
import pytest

from grader.engine.inputs import LEADING_AXES, MASK_LAYOUTS, InputGenerator
from grader.engine.variants import Axis, Option, cover_pairs
from grader.private.hidden_inputs import HiddenInputGenerator


@pytest.fixture(params=[InputGenerator, HiddenInputGenerator])
def draw(request):
    return request.param("key")


def test_axes_cover_minimum_large_size_and_every_order(draw):
    axes = {"a": Axis(2), "b": Axis(5, minimum=0), "c": Axis(4, minimum=2, large=67)}
    variants = list(draw.variants(**axes, leading=LEADING_AXES))
    assert variants[0] == variants[1]
    assert len(variants) <= 13
    assert (1, 0, 2) in [tuple(map(variant.get, axes)) for variant in variants]
    for name, axis in axes.items():
        sizes = [variant[name] for variant in variants]
        assert (min(sizes), max(sizes)) == (axis.minimum, axis.large)
    small_variants = [variant for variant in variants if 1 < min(map(variant.get, axes)) < 9]
    for first, second in combinations(axes, 2):
        assert {np.sign(sizes[first] - sizes[second]) for sizes in small_variants} == {-1, 0, 1}
    assert {variant["leading"] for variant in variants} == {*LEADING_AXES.values, (67,)}
    for variant in variants:
        assert sum(size > 64 for size in (*map(variant.get, axes), *variant["leading"])) <= 1


def test_options_cover_every_pair_including_omission(draw):
    variants = list(draw.variants(a=Option(None, 1), b=Option(None, 1), c=Option(None, 1)))
    assert len(variants) < 27
    for first, second in combinations("abc", 2):
        pairs = {(item.get(first, "omitted"), item.get(second, "omitted")) for item in variants}
        assert pairs == set(product(["omitted", None, 1], repeat=2))


@pytest.mark.parametrize("value_counts", [(2, 3), (4, 3, 3), (2,) * 7, (4, 1, 2, 5, 3)])
def test_rows_cover_every_pair(value_counts):
    rows = cover_pairs(value_counts)
    for i, j in combinations(range(len(value_counts)), 2):
        assert len({(row[i], row[j]) for row in rows}) == value_counts[i] * value_counts[j]


def test_hidden_typical_sizes_depend_on_key():
    sizes = {next(HiddenInputGenerator(str(i)).variants(n=Axis(2)))["n"] for i in range(20)}
    assert sizes == {2, 3, 4}


@pytest.mark.parametrize(("leading", "layout"), MASK_LAYOUTS)
@pytest.mark.parametrize("n_keys", [1, 2, 5])
def test_mask_broadcasts_and_allows_a_key_for_each_query(draw, leading, layout, n_keys):
    shape = (*leading, 3, n_keys)
    mask = draw.broadcast_mask(layout, *shape)
    assert mask.ndim == len(layout)
    assert np.broadcast_to(mask, shape).any(axis=-1).all()
    assert mask.all() == (mask.shape[-1] == 1)


def test_threshold_neighbours_are_within_one_percent(draw):
    below, above = draw.near(5)
    assert 4.95 < below < 4.996 < 5.004 < above < 5.05


def test_cached_draws_are_independent_copies(draw):
    first, second = draw.values(9), draw.values(9)
    expected = first.tolist(), second.tolist()
    assert expected[0] != expected[1]
    first += 1
    repeated_draw = type(draw)("key")
    assert (repeated_draw.values(9).tolist(), repeated_draw.values(9).tolist()) == expected
