"""MQA, GQA and MLA. Incremental decoding must equal a single causal forward pass in PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn, tensor
from torch.nn import functional

from solutions import mla, mqa
from tools.translator.network import create_attention

N_HEADS, D_HEAD, D_MODEL, RANK = 6, 4, 24, 5
CHUNK_SIZE_CASES = [[7], [1] * 7, [3, 1, 3]]


def split_heads(x):
    return x.unflatten(-1, (-1, D_HEAD)).transpose(-3, -2)


def compute_causal_attention(q, k, v, w_o):
    output = functional.scaled_dot_product_attention(
        split_heads(q), split_heads(k), split_heads(v), is_causal=True, enable_gqa=True
    )
    return output.transpose(-3, -2).flatten(-2) @ w_o


def decode_in_chunks(decode_step, x, chunk_sizes, *arguments):
    outputs, cache = [], None
    for chunk in np.split(x, np.cumsum(chunk_sizes)[:-1], axis=-2):
        output, cache = decode_step(chunk, cache, *arguments)
        outputs.append(output)
    return np.concatenate(outputs, axis=-2), cache


@pytest.mark.parametrize("n_kv_heads", [1, 2, 3, 6])
@pytest.mark.parametrize("mask_shape", [None, (5, 7), (2, N_HEADS, 5, 7)])
def test_grouped_query_attention_matches_pytorch(
    rng, assert_close, create_random_mask, n_kv_heads, mask_shape
):
    q = rng.normal(size=(2, N_HEADS, 5, D_HEAD))
    k, v = rng.normal(size=(2, 2, n_kv_heads, 7, D_HEAD))
    mask = create_random_mask(*mask_shape) if mask_shape else None

    def compute_expected_output(values):
        return functional.scaled_dot_product_attention(
            tensor(q), tensor(k), values, tensor(mask) if mask_shape else None, enable_gqa=True
        )

    output, weights = mqa.grouped_query_attention(q, k, v, mask)
    assert_close(output, compute_expected_output(tensor(v)))
    # With an identity matrix as the values, the output equals the attention weights.
    assert_close(weights, compute_expected_output(torch.eye(7).expand(2, n_kv_heads, 7, 7)))


@pytest.mark.parametrize("n_kv_heads", [1, 2, 6])
@pytest.mark.parametrize("chunk_sizes", CHUNK_SIZE_CASES, ids=str)
def test_kv_cache_decoding_matches_causal_attention(rng, assert_close, n_kv_heads, chunk_sizes):
    x = rng.normal(size=(2, 7, D_MODEL))
    projection_widths = D_MODEL, n_kv_heads * D_HEAD, n_kv_heads * D_HEAD, D_MODEL
    weights = [rng.normal(size=(D_MODEL, width)) / 4 for width in projection_widths]
    output, cache = decode_in_chunks(mqa.decode_step, x, chunk_sizes, *weights, N_HEADS, n_kv_heads)

    *projections, w_o = map(tensor, weights)
    q, k, v = (tensor(x) @ w for w in projections)
    assert_close(output, compute_causal_attention(q, k, v, w_o))
    assert_close(cache[0], split_heads(k))
    assert_close(cache[1], split_heads(v))
    assert (
        mqa.kv_cache_bytes(7, 1, n_kv_heads, D_HEAD, batch=2) == k.half().nbytes + v.half().nbytes
    )


@pytest.mark.parametrize("n_heads", [1, 8])
def test_mha_parameter_count_matches_pytorch(n_heads):
    expected_count = sum(
        parameter.numel() for parameter in create_attention(64, n_heads).parameters()
    )
    assert mqa.parameter_count(64, n_heads, n_heads) == expected_count


@pytest.mark.parametrize("n_kv_heads", [1, 2])
def test_gqa_parameter_count_uses_explicit_d_head(n_kv_heads):
    q_projection, k_projection, v_projection = (
        nn.Linear(50, n * D_HEAD) for n in (N_HEADS, n_kv_heads, n_kv_heads)
    )
    output_projection = nn.Linear(N_HEADS * D_HEAD, 50)
    expected_count = sum(
        linear_layer.weight.numel()
        for linear_layer in (q_projection, k_projection, v_projection, output_projection)
    )
    assert mqa.parameter_count(50, N_HEADS, n_kv_heads, D_HEAD) == expected_count


@pytest.mark.parametrize("attention_function", [mla.latent_attention, mla.absorbed_attention])
@pytest.mark.parametrize("mask_shape", [None, (3, 7), (2, N_HEADS, 3, 7)])
def test_expanded_and_absorbed_attention_match_pytorch(
    rng, assert_close, create_random_mask, attention_function, mask_shape
):
    q, latent = rng.normal(size=(2, N_HEADS, 3, D_HEAD)), rng.normal(size=(2, 7, RANK))
    w_up_k, w_up_v = rng.normal(size=(2, RANK, D_MODEL))
    mask = create_random_mask(*mask_shape) if mask_shape else None

    k, v = (split_heads(tensor(latent) @ tensor(w)) for w in (w_up_k, w_up_v))
    torch_mask = tensor(mask) if mask_shape else None
    expected = functional.scaled_dot_product_attention(tensor(q), k, v, torch_mask)
    assert_close(attention_function(q, latent, w_up_k, w_up_v, mask), expected)


@pytest.mark.parametrize("chunk_sizes", CHUNK_SIZE_CASES, ids=str)
def test_mla_decoding_matches_causal_attention(rng, assert_close, chunk_sizes):
    x = rng.normal(size=(2, 7, D_MODEL))
    square_shape, down_shape, up_shape = (D_MODEL, D_MODEL), (D_MODEL, RANK), (RANK, D_MODEL)
    weights = [
        rng.normal(size=shape) / 4
        for shape in (square_shape, down_shape, up_shape, up_shape, square_shape)
    ]
    output, cache = decode_in_chunks(mla.mla_decode_step, x, chunk_sizes, *weights, N_HEADS)

    w_q, w_down, w_up_k, w_up_v, w_o = map(tensor, weights)
    latent = tensor(x) @ w_down
    assert_close(
        output, compute_causal_attention(tensor(x) @ w_q, latent @ w_up_k, latent @ w_up_v, w_o)
    )
    assert_close(cache, latent)
