"""The fused steps against the plain layers, which `test_layers.py` checks against the equations."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import dense
from gnnserve.model_zoo import (
    AGN,
    GCN,
    NORMS,
    Architecture,
    Columns,
    EdgeAGN,
    GatedGCN,
    GatedGCNStack,
    GraphModel,
    Problem,
)
from gnnserve.model_zoo.fused import fused_layout, fused_steps

WIDTH = 6
shapes = pytest.mark.parametrize("shape", dense.SHAPES)


def case(shape):
    random = np.random.default_rng(0)
    edge_index, batch = dense.random_graphs(random, *dense.SHAPES[shape])
    x, edges = (random.normal(2, 3, (n, WIDTH)) for n in (len(batch), edge_index.shape[1]))
    return map(torch.tensor, (x, edge_index, edges, batch))


def results(module, inputs, context):
    """Return the outputs, and the gradients of a random sum of them, by name."""
    module = copy.deepcopy(module)
    inputs = [t.clone().requires_grad_(t.is_floating_point()) for t in inputs]
    with context:
        outputs = module(*inputs)
    if isinstance(outputs, dict):
        outputs = tuple(outputs.values())
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    torch.manual_seed(1)
    sum((output * torch.randn(output.shape)).sum() for output in outputs).backward()
    leaves = {**dict(enumerate(inputs)), **dict(module.named_parameters())}
    return {
        "outputs": outputs,
        "gradients": {
            k: torch.zeros_like(t) if t.grad is None else t.grad for k, t in leaves.items()
        },
        "buffers": dict(module.named_buffers()),
    }


def assert_same(module, *inputs, parts=("outputs", "gradients", "buffers")):
    torch.manual_seed(0)
    for parameter in module.double().parameters():
        parameter.data.normal_(0, 0.5)
    plain, fused = (results(module, inputs, context) for context in (nullcontext(), fused_steps()))
    for part in parts:
        torch.testing.assert_close(fused[part], plain[part], rtol=1e-6, atol=1e-7)


@shapes
@pytest.mark.parametrize(
    "norms", [*NORMS, NORMS, ("graph", "batch"), ("node", "adjacency")], ids=str
)
@pytest.mark.parametrize("kind", [AGN, EdgeAGN])
@pytest.mark.parametrize("training", [True, False])
def test_norms(shape, norms, kind, training):
    x, edge_index, edges, batch = case(shape)
    rows = edges if kind is EdgeAGN else x
    assert_same(kind(WIDTH, norms).train(training), rows, edge_index, batch)
    assert_same(kind(WIDTH, norms).train(training), rows, edge_index)


@shapes
@pytest.mark.parametrize("norms", [(), "batch", NORMS], ids=str)
def test_layers(shape, norms):
    x, edge_index, edges, batch = case(shape)
    assert_same(GCN(WIDTH, norms), x, edge_index, batch)
    assert_same(GatedGCN(WIDTH, norms), x, edge_index, edges, batch)
    assert_same(GatedGCN(WIDTH, norms), x, edge_index, edges)
    stack = GatedGCNStack(WIDTH, WIDTH, 4, 2, norms)
    assert_same(stack, x, edge_index, edges, batch, parts=("outputs", "gradients"))


@pytest.mark.parametrize("layer", ["gated_gcn", "gcn", "mlp", "gat"])
@pytest.mark.parametrize("level", ["nodes", "edges", "graphs"])
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("extras", [False, True])
def test_whole_models(layer, level, layers, extras):
    x, edge_index, edges, batch = case("mixed")
    edge_columns = Columns(WIDTH) if extras else None
    problem = Problem(level, "value", 2, Columns(WIDTH), edge_columns, self_loops=extras)
    model = GraphModel(problem, Architecture(layer, layers, 8, feed_forward=extras))
    # The last layer's edge norm is never read, and its running statistics are left as they are.
    assert_same(model, x, edge_index, batch, edges, parts=("outputs", "gradients"))


def test_float32_survives_a_large_mean():
    x, edge_index, _, batch = case("mixed")
    norm = AGN(WIDTH)
    expected = copy.deepcopy(norm).double()(x + 1000, edge_index, batch)
    is_alone = torch.bincount(batch)[batch] == 1  # Its deviation is only the epsilon's.
    with fused_steps():
        actual = norm((x + 1000).float(), edge_index, batch)
    torch.testing.assert_close(actual[~is_alone].double(), expected[~is_alone], rtol=0, atol=2e-3)


def test_a_layout_is_shared_within_a_batch_and_only_inside_the_context():
    x, edge_index, _, batch = case("mixed")
    with fused_steps():
        layout = fused_layout(x, edge_index, batch, None)
        assert layout is not None and fused_layout(x, edge_index, batch, None) is layout
        assert fused_layout(x, edge_index.flip(0), batch, None) is not layout
        with pytest.raises(IndexError):
            GCN(WIDTH).double()(x, edge_index + 1000, batch)
    assert fused_layout(x, edge_index, batch, None) is None
