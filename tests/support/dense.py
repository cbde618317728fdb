"""The papers' equations in float64 NumPy, with loops and dense matrices, and none of our code."""

import numpy as np

EPSILON = 1e-5

# (nodes of each graph, edges of each graph)
SHAPES = {
    "one node": ([1], [0]),
    "no edges": ([6], [0]),
    "one graph": ([9], [25]),
    "mixed": ([7, 1, 12, 4], [20, 0, 30, 0]),
}


def random_graphs(random, nodes, edges):
    """edge_index and batch, with shuffled and repeated edges, self-loops and an isolated node."""
    starts = np.cumsum([0, *nodes[:-1]])
    parts = [
        start + random.integers(max(n - 1, 1), size=(2, e))
        for start, n, e in zip(starts, nodes, edges, strict=True)
    ]
    return random.permutation(np.hstack(parts), axis=1), np.repeat(np.arange(len(nodes)), nodes)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def elu(x):
    return np.where(x > 0, x, np.expm1(np.minimum(x, 0)))


def segment(kind, values, index, count):
    values = values.astype(np.float64)
    if kind == "softmax":
        out = np.zeros_like(values)
        for group in set(index):
            weights = np.exp(values[index == group] - values[index == group].max(axis=0))
            out[index == group] = weights / weights.sum(axis=0)
        return out
    reduce = getattr(np, {"variance": "var", "product": "prod"}.get(kind, kind))
    out = np.full((count, *values.shape[1:]), float(kind == "product"))
    for group in set(index):
        out[group] = reduce(values[index == group], axis=0)
    return out


def norm(kind, x, edge_index, batch, on_edges):
    """Eq. 1-10, one row at a time."""
    x, (source, target) = x.astype(np.float64), edge_index
    owner = batch[target] if on_edges else batch
    out = np.zeros_like(x)
    for row in range(len(x)):
        axis = None
        if kind == "node":
            peers = x[row]
        elif kind == "adjacency" and on_edges:
            peers = x[target == target[row]]
        elif kind == "adjacency":
            peers = x[[row, *source[(target == row) & (source != row)]]]
        else:
            peers, axis = (x[owner == owner[row]] if kind == "graph" else x), 0
        out[row] = (x[row] - peers.mean(axis)) / np.sqrt(peers.var(axis) + EPSILON)
    return out


def gated_aggregate(own, message, at_target, at_source, edge, edge_index):
    source, target = edge_index
    state = edge.astype(np.float64) + at_target[target] + at_source[source]
    into = (target == np.arange(len(own))[:, None]).astype(np.float64)
    return own + into @ (sigmoid(state) * message[source]) / (into @ sigmoid(state) + 1e-6), state


def adjacency(edge_index, nodes):
    """A[v, u] counts the edges u -> v."""
    matrix = np.zeros((nodes, nodes))
    np.add.at(matrix, (edge_index[1], edge_index[0]), 1)
    return matrix


def assert_close(actual, expected, tolerance=1e-4):
    """Within `tolerance` of the expected output's scale."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    scale = max(np.abs(expected).max(initial=0), 1e-2)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
