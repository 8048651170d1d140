"""Compare the solutions with PyTorch, in float64. Run with `pytest oracle`."""

import numpy as np
import pytest
import torch

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)


@pytest.fixture(params=range(3), ids="seed{}".format)
def rng(request):
    torch.manual_seed(request.param)
    return np.random.default_rng(request.param)


@pytest.fixture
def create_random_mask(rng):
    """A factory of boolean masks in which every query attends to at least one key."""

    def create_mask(*shape):
        samples = rng.random(shape)
        return (samples > 0.5) | (samples == samples.max(axis=-1, keepdims=True))

    return create_mask


@pytest.fixture
def assert_close():
    """Assert that the array `actual` has the shape and values of the tensor `expected`."""

    def assert_array_close(actual, expected):
        torch.testing.assert_close(torch.tensor(actual), expected, rtol=1e-9, atol=1e-10)

    return assert_array_close
