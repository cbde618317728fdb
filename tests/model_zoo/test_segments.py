import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dense
from gnnserve import model_zoo

KINDS = ["sum", "mean", "max", "variance", "softmax"]


@pytest.mark.parametrize("kind", KINDS)
@given(
    seed=st.integers(0, 2**32 - 1),
    rows=st.integers(0, 30),
    count=st.integers(1, 9),
    trailing=st.sampled_from([(), (1,), (5,), (2, 3)]),
    needs_gradient=st.booleans(),
)
def test_matches_the_dense_reference(kind, seed, rows, count, trailing, needs_gradient):
    random = np.random.default_rng(seed)
    values = random.normal(-3, 1, (rows, *trailing)).astype(np.float32)
    index = random.integers(count, size=rows)
    tensor = torch.tensor(values, requires_grad=needs_gradient)
    result = getattr(model_zoo, f"segment_{kind}")(tensor, torch.tensor(index), count)
    dense.assert_close(result.detach(), dense.segment(kind, values, index, count))


@pytest.mark.parametrize("kind", ["sum", "mean", "max", "softmax"])
def test_matches_torch_scatter(kind):
    oracle = getattr(pytest.importorskip("torch_scatter"), f"scatter_{kind}")
    torch.manual_seed(0)
    values, index = torch.randn(50, 4) - 2, torch.randint(12, (50,))
    expected = oracle(values, index, dim=0, dim_size=15)
    result = getattr(model_zoo, f"segment_{kind}")(values, index, 15)
    torch.testing.assert_close(result, expected[0] if kind == "max" else expected)


def test_variance_survives_a_large_mean():
    values = torch.tensor([[10_000.0], [10_001.0], [10_002.0]])
    variance = model_zoo.segment_variance(values, torch.zeros(3, dtype=torch.long), 1)
    assert variance.item() == pytest.approx(2 / 3)


@pytest.mark.parametrize("weights", [None, (14,), (14, 3)])
def test_neighbour_sum_and_its_gradients(weights):
    torch.manual_seed(0)
    x, edges = (
        torch.randn(6, 3, 2, dtype=torch.double, requires_grad=True),
        torch.randint(5, (2, 14)),
    )
    weight = weights and torch.randn(weights, dtype=torch.double, requires_grad=True)
    messages = x[edges[0]] * (1 if weight is None else weight.view(14, -1, 1))
    expected = dense.segment("sum", messages.detach().numpy(), edges[1].numpy(), 6)
    dense.assert_close(model_zoo.neighbour_sum(x, edges, weight).detach(), expected)
    assert torch.autograd.gradcheck(lambda x, w: model_zoo.neighbour_sum(x, edges, w), (x, weight))


@pytest.mark.parametrize("edges", [[[0], [3]], [[3], [0]], [[0], [-1]], [[-1], [0]]])
def test_neighbour_sum_refuses_an_index_out_of_range(edges):
    with pytest.raises((IndexError, RuntimeError)):
        model_zoo.neighbour_sum(torch.ones(3, 2), torch.tensor(edges))
