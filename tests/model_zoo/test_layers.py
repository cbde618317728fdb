import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg

import dense
from gnnserve.model_zoo import AGN, GAT, GCN, NORMS, DiagGCN, EdgeAGN, GatedGCN
from gnnserve.model_zoo.encoders import random_walk_encoding

WIDTH = 6
shapes = pytest.mark.parametrize("shape", dense.SHAPES)


def case(shape):
    random = np.random.default_rng(0)
    edge_index, batch = dense.random_graphs(random, *dense.SHAPES[shape])
    x, edges = (random.normal(2, 3, (n, WIDTH)) for n in (len(batch), edge_index.shape[1]))
    return x, edge_index, edges, batch


def scrambled(module):
    torch.manual_seed(0)
    for tensor in [*module.parameters(), *module.buffers()]:
        tensor.data.uniform_(0.2, 1.2) if tensor.dim() == 1 else tensor.data.normal_(0, 0.5)
    return module.double().requires_grad_(False).eval()


def run(module, *arrays):
    return module(*map(torch.tensor, arrays))


def linear(layer, x):
    return x @ layer.weight.numpy().T + (0 if layer.bias is None else layer.bias.numpy())


def normed(norm, x, edge_index, batch):
    """Eq. 11."""
    if norm is None:
        return x
    logits = np.exp(norm.gate_logits.numpy())
    mixed = 0
    for gate, kind in zip(logits / logits.sum(axis=0), norm.norms, strict=True):
        if kind == "batch" and not norm.training:
            part = (x - norm.running_mean.numpy()) / np.sqrt(norm.running_variance.numpy() + 1e-5)
        else:
            part = dense.norm(kind, x, edge_index, batch, norm.on_edges)
        mixed = mixed + gate * part
    return norm.weight.numpy() * mixed + norm.bias.numpy()


@shapes
@pytest.mark.parametrize(
    "norms", [*NORMS, NORMS, ("graph", "batch"), ("node", "adjacency")], ids=str
)
@pytest.mark.parametrize("kind", [AGN, EdgeAGN])
@pytest.mark.parametrize("training", [True, False])
def test_norms(shape, norms, kind, training):
    x, edge_index, edges, batch = case(shape)
    norm, rows = scrambled(kind(WIDTH, norms)).train(training), edges if kind is EdgeAGN else x
    expected = normed(norm, rows, edge_index, batch)
    dense.assert_close(run(norm, rows, edge_index, batch), expected, 1e-9)
    if len(set(batch)) == 1:
        dense.assert_close(run(norm, rows, edge_index), expected, 1e-9)


def test_gates_start_equal_and_running_statistics_follow_the_batch():
    norm, x = AGN(2), torch.tensor([[1.0, 10.0], [3.0, 10.0]])
    assert norm.gates.tolist() == [[0.25, 0.25]] * 4
    for _ in range(200):
        norm(x, torch.zeros(2, 0, dtype=torch.long))
    dense.assert_close(norm.running_mean, [2, 10])
    dense.assert_close(norm.running_variance, [1, 0])


def test_a_norm_names_what_it_expected():
    with pytest.raises(ValueError, match=r"\[rows, 4\], but is \[3, 5\]"):
        AGN(4)(torch.ones(3, 5), torch.zeros(2, 0, dtype=torch.long))
    with pytest.raises(ValueError, match="layer"):
        AGN(4, "layer")


@shapes
@pytest.mark.parametrize("norms", [(), NORMS], ids=["plain", "agn"])
def test_gated_gcn(shape, norms):
    x, edge_index, edges, batch = case(shape)
    layer = scrambled(GatedGCN(WIDTH, norms))
    maps = [linear(m, x) for m in (layer.own, layer.message, layer.at_target, layer.at_source)]
    nodes, states = dense.gated_aggregate(*maps, linear(layer.edge, edges), edge_index)
    new_x, new_edges = run(layer, x, edge_index, edges, batch)
    dense.assert_close(
        new_x, x + dense.relu(normed(layer.node_norm, nodes, edge_index, batch)), 1e-9
    )
    expected = edges + dense.relu(normed(layer.edge_norm, states, edge_index, batch))
    dense.assert_close(new_edges, expected, 1e-9)


@shapes
def test_gcn(shape):
    x, edge_index, _, batch = case(shape)
    layer, matrix = scrambled(GCN(WIDTH)), dense.adjacency(edge_index, len(x))
    update = linear(layer.linear, matrix @ x / np.maximum(matrix.sum(axis=1, keepdims=True), 1))
    expected = x + dense.relu(normed(layer.norm, update, edge_index, batch))
    dense.assert_close(run(layer, x, edge_index, batch), expected, 1e-9)


@shapes
def test_gat(shape):
    x, edge_index, _, batch = case(shape)
    layer, heads = scrambled(GAT(WIDTH, 3)), []
    for head, h in enumerate(np.split(linear(layer.linear, x), 3, axis=1)):
        sends, receives = layer.attention[:, head].numpy()
        logits = (h @ receives)[:, None] + h @ sends
        weights = dense.adjacency(edge_index, len(x)) * np.exp(np.maximum(logits, 0.2 * logits))
        heads.append(weights @ h / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))
    expected = x + dense.elu(normed(layer.norm, np.hstack(heads), edge_index, batch))
    dense.assert_close(run(layer, x, edge_index, batch), expected, 1e-9)


def diag_head(layer, head, h, edge_index, batch):
    """Eq. 2-14, with every matrix written out."""
    matrix = dense.adjacency(edge_index, len(h))
    np.fill_diagonal(matrix, 1)
    a_hat = matrix / np.sqrt(np.outer(matrix.sum(axis=1), matrix.sum(axis=1)))
    rescale = {
        "sigmoid": dense.sigmoid,
        "softplus": lambda r: np.log1p(np.exp(r)),
        "exp": np.exp,
        "none": np.ones_like,
    }[layer.rescaling]
    q = [rescale(h @ state[head].numpy()) for state in layer.q_state]
    s = np.eye(len(h))
    for hop in range(layer.hops[head * len(layer.hops) // layer.heads]):
        s = (
            a_hat
            @ (np.diag(q[hop]) if hop == 0 or layer.attention == "path" else np.eye(len(h)))
            @ s
        )
    if layer.attention == "learned":
        p = rescale(s @ h @ layer.p_state[head].numpy())
    else:
        p = 1 / ((batch == batch[:, None]) @ q[0] if layer.attention == "node" else s.sum(axis=1))
    out = np.diag(p) @ s @ h + layer.bias[head].numpy()
    if layer.activation != "adaptive":
        return dense.elu(out) if layer.activation == "elu" else out
    slope = dense.sigmoid(out @ layer.encoder_state[head].numpy())
    return np.where(out > 0, out, slope[:, None] * np.expm1(np.minimum(out, 0)))


@shapes
@pytest.mark.parametrize("attention", ["edge", "path", "node", "learned"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hops": (1, 3), "rescaling": "softplus"},
        {"hops": 2, "rescaling": "exp", "activation": "elu", "concat": False},
        {"hops": 2, "rescaling": "none", "activation": "none"},
    ],
    ids=["default", "hops", "exp", "ablated"],
)
def test_diag_gcn(shape, attention, options):
    x, edge_index, _, batch = case(shape)
    layer, x = scrambled(DiagGCN(WIDTH, 3, 4, attention=attention, **options)), x / 8
    signals = np.split(linear(layer.linear, x), 4, axis=1)
    heads = [diag_head(layer, at, h, edge_index, batch) for at, h in enumerate(signals)]
    expected = np.hstack(heads) if layer.concat else np.mean(heads, axis=0)
    dense.assert_close(run(layer, x, edge_index, batch), expected, 1e-8)


@pytest.mark.parametrize("attention", ["edge", "path", "node", "learned"])
@pytest.mark.parametrize("rescaling", ["sigmoid", "softplus", "exp"])
def test_diag_gcn_neither_overflows_nor_divides_by_zero(attention, rescaling):
    torch.manual_seed(0)
    layer = DiagGCN(4, 3, 2, hops=3, attention=attention, rescaling=rescaling, dropout=0.5)
    out = layer(1e4 * torch.randn(20, 4), torch.randint(20, (2, 30)))
    out.sum().backward()
    assert out.isfinite().all() and layer.linear.weight.grad.isfinite().all()


def test_layers_drop_into_a_pyg_model():
    torch.manual_seed(0)
    steps = [pyg.GCNConv(3, 8), AGN(8), DiagGCN(8, 2, heads=4), pyg.SAGEConv(8, 1)]
    model = pyg.Sequential("x, edge_index", [(step, "x, edge_index -> x") for step in steps])
    model(torch.randn(9, 3), torch.randint(9, (2, 20))).square().sum().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in model.parameters())


def test_random_walk_encoding():
    _, edge_index, _, batch = case("mixed")
    matrix = dense.adjacency(edge_index, len(batch))
    step = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    expected = np.stack([np.linalg.matrix_power(step, k).diagonal() for k in (1, 2, 3, 4)], axis=1)
    walks = random_walk_encoding(torch.tensor(edge_index), torch.tensor(batch), 4, 4)
    dense.assert_close(walks, expected)
