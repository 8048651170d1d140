import math

import pytest
import torch
from torch import tensor
from torch.nn import functional

from solutions.attention import scaled_dot_product_attention
from solutions.head_sweep import attention_backward, cross_entropy_bits


@pytest.mark.parametrize("scale", [1, 3000])
def test_cross_entropy_bits_matches_pytorch(rng, assert_close, scale):
    logits, targets = scale * rng.normal(size=(3, 5, 7)), rng.integers(7, size=(3, 5))
    loss_nats = functional.cross_entropy(tensor(logits).mT, tensor(targets))
    assert_close(cross_entropy_bits(logits, targets), loss_nats / math.log(2))


@pytest.mark.parametrize("is_masked", [False, True])
def test_attention_backward_matches_autograd(rng, assert_close, create_random_mask, is_masked):
    q, k, v, d_output = (
        rng.normal(size=(2, 3, *shape)) for shape in [(4, 8), (6, 8), (6, 5), (4, 5)]
    )
    mask = create_random_mask(4, 6) if is_masked else None
    _, weights = scaled_dot_product_attention(q, k, v, mask)

    leaf_tensors = [tensor(array, requires_grad=True) for array in (q, k, v)]
    output = functional.scaled_dot_product_attention(
        *leaf_tensors, tensor(mask) if is_masked else None
    )
    gradients = torch.autograd.grad(output, leaf_tensors, tensor(d_output))
    for actual, expected in zip(
        attention_backward(d_output, q, k, v, weights), gradients, strict=True
    ):
        assert_close(actual, expected)
