import numpy as np
import pytest
import torch
from torch import tensor
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right

from solutions import attention
from tools.translator.network import create_attention, get_attention_views, load_weights


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("scale", [1, 3000])
def test_softmax_matches_pytorch(rng, assert_close, axis, scale):
    x = scale * rng.normal(size=(3, 4, 5))
    x[1, 2, 3] = -np.inf
    assert_close(attention.softmax(x, axis), tensor(x).softmax(axis))


@pytest.mark.parametrize("mask_shape", [None, (4, 6), (2, 1, 1, 6), (2, 3, 4, 6)])
def test_scaled_dot_product_attention_matches_pytorch(
    rng, assert_close, create_random_mask, mask_shape
):
    q, k, v = (rng.normal(size=(2, 3, *shape)) for shape in [(4, 8), (6, 8), (6, 5)])
    mask = create_random_mask(*mask_shape) if mask_shape else None
    output, _ = attention.scaled_dot_product_attention(q, k, v, mask)
    torch_mask = tensor(mask) if mask_shape else None
    assert_close(
        output, functional.scaled_dot_product_attention(*map(tensor, (q, k, v)), torch_mask)
    )


def test_square_causal_mask_matches_is_causal(rng, assert_close):
    q, k, v = rng.normal(size=(3, 2, 3, 6, 8))
    output, _ = attention.scaled_dot_product_attention(q, k, v, attention.causal_mask(6, 6))
    assert_close(
        output, functional.scaled_dot_product_attention(*map(tensor, (q, k, v)), is_causal=True)
    )


@pytest.mark.parametrize("n_queries", [1, 4])
def test_rectangular_causal_mask_is_lower_right_aligned(rng, assert_close, n_queries):
    """With n_queries < n_keys, is_causal=True would align the mask to the upper left."""
    q, (k, v) = rng.normal(size=(2, 3, n_queries, 8)), rng.normal(size=(2, 2, 3, 6, 8))
    output, _ = attention.scaled_dot_product_attention(q, k, v, attention.causal_mask(n_queries, 6))
    attention_bias = causal_lower_right(n_queries, 6)
    assert_close(
        output, functional.scaled_dot_product_attention(*map(tensor, (q, k, v)), attention_bias)
    )


@pytest.mark.parametrize("n_heads", [1, 3, 12])
@pytest.mark.parametrize("is_cross_attention", [False, True], ids=["self", "cross"])
@pytest.mark.parametrize("mask_type", ["none", "causal", "padding", "per head"])
def test_multi_head_attention_matches_pytorch(
    rng, assert_close, create_random_mask, n_heads, is_cross_attention, mask_type
):
    weights = {name: rng.normal(size=(12, 12)) / 3 for name in ("w_q", "w_k", "w_v", "w_o")}
    module = create_attention(12, n_heads)
    load_weights(get_attention_views(module), weights)
    x = rng.normal(size=(2, 5, 12))
    context = rng.normal(size=(2, 7, 12)) if is_cross_attention else None
    source = tensor(context if is_cross_attention else x)
    n_keys = source.shape[1]

    # nn.MultiheadAttention inverts the convention: True marks a masked position.
    causal_mask = attention.causal_mask(5, n_keys)
    padding_mask = create_random_mask(2, n_keys)
    per_head_mask = create_random_mask(2, n_heads, 5, n_keys)
    mask, options = {
        "none": (None, {}),
        "causal": (causal_mask, {"attn_mask": torch.ones(5, n_keys).triu(n_keys - 4).bool()}),
        "padding": (padding_mask[:, None, None], {"key_padding_mask": ~tensor(padding_mask)}),
        "per head": (per_head_mask, {"attn_mask": ~tensor(per_head_mask).flatten(0, 1)}),
    }[mask_type]

    actual = attention.multi_head_attention(
        x, **weights, n_heads=n_heads, mask=mask, context=context
    )
    expected = module(tensor(x), source, source, average_attn_weights=False, **options)
    assert_close(actual[0], expected[0])
    assert_close(actual[1], expected[1])
