"""Bodies of graph-wise normalisation and AGN."""

from typing import cast

import onnx_ir as ir
from onnx_ir import Value

from .builder import Builder
from .rowwise import elu
from .segments import column_sum, rows, segment_sum, sizes, square, width_of
from .signature import Body

# Part of the released ops' maths, like its twin in the kernels. It must not follow the zoo's.
EPSILON = 1e-5
_CHUNK_ROWS = 8


def _graph_mean(op: Builder, values: Value, index: Value, count: Value) -> Value:
    """Return `segment_mean`, quickly if the index has long runs as `batch` does.

    Rows are cut into chunks. A chunk that lies in one graph is summed first, and then scattered as
    one row. All other rows are scattered one by one, so the result is right in any order.
    Only those are picked out, since a GPU has to wait for the host at each `NonZero`.
    """
    chunks = op.Div(op.Shape(index), _CHUNK_ROWS)
    chunked_rows = op.Mul(chunks, _CHUNK_ROWS)
    graphs = op.Reshape(
        op.Slice(index, [0], chunked_rows), op.Concat(chunks, [_CHUNK_ROWS], axis=0), allowzero=1
    )
    same_as_first = op.Equal(graphs, op.Gather(graphs, [0], axis=1))
    matches = op.ReduceSum(op.Cast(same_as_first, to=ir.DataType.FLOAT), [1])
    in_one_graph = op.Greater(matches, _CHUNK_ROWS - 0.5)
    mixed_rows = op.NonZero(op.Reshape(op.Expand(op.Not(in_one_graph), op.Shape(graphs)), [-1]))
    last_rows = op.Range(op.Squeeze(chunked_rows), rows(op, index), 1)
    single_rows = op.Concat(op.Gather(mixed_rows, 0), last_rows, axis=0)

    by_chunk = op.Concat([-1, _CHUNK_ROWS], width_of(op, values), axis=0)
    chunked = op.Reshape(op.Slice(values, [0], chunked_rows), by_chunk)
    chunk_sums = op.Where(in_one_graph, op.ReduceSum(chunked, [1], keepdims=0), 0.0)
    parts = op.Concat(chunk_sums, op.Gather(values, single_rows), axis=0)
    graph_of_part = op.Concat(op.Gather(graphs, 0, axis=1), op.Gather(index, single_rows), axis=0)
    total = segment_sum(op, parts, graph_of_part, count)
    return op.Div(total, op.Max(sizes(op, index, count), 1.0))


def _inverse_std(op: Builder, variance: Value) -> Value:
    return op.Reciprocal(op.Sqrt(op.Add(variance, EPSILON)))


def graph_norm(op: Builder, x: Value, batch: Value, count: Value, weights: Value) -> Value:
    graph, scale, shift = (op.Gather(weights, row) for row in range(3))
    centred = op.Sub(x, op.Gather(_graph_mean(op, x, batch, count), batch))
    gain = op.Mul(_inverse_std(op, _graph_mean(op, square(op, centred), batch, count)), graph)
    return op.Add(op.Mul(centred, op.Gather(gain, batch)), op.Add(op.Mul(x, scale), shift))


def _pool_node_neighbours(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    """Return the mean and variance of each node and its in-neighbours, less self-loops."""
    counts = op.Unsqueeze(op.Where(op.Equal(source, target), 0.0, 1.0), [1])
    size = op.Add(column_sum(op, counts, target, nodes), 1.0)

    def average(own: Value, theirs: Value) -> Value:
        return op.Div(op.Add(own, column_sum(op, op.Mul(theirs, counts), target, nodes)), size)

    centre = average(mean, op.Gather(mean, source))
    gap = op.Sub(op.Gather(mean, source), op.Gather(centre, target))
    own = op.Add(variance, square(op, op.Sub(mean, centre)))
    return centre, average(own, op.Add(op.Gather(variance, source), square(op, gap)))


def _pool_edges_by_target(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    """Return, for each edge, the mean and variance of the edges that enter its target."""

    def average(column: Value) -> Value:
        total = column_sum(op, column, target, nodes)
        return op.Gather(op.Div(total, op.Max(sizes(op, target, nodes), 1.0)), target)

    centre = average(mean)
    return centre, average(op.Add(variance, square(op, op.Sub(mean, centre))))


def agn(
    op: Builder,
    x: Value,
    edge_index: Value,
    batch: Value,
    count: Value,
    weights: Value,
    *,
    on_edges: bool,
) -> Value:
    source, target = op.Gather(edge_index, 0), op.Gather(edge_index, 1)
    mean = op.ReduceMean(x, [1])
    centred = op.Sub(x, mean)
    variance = op.ReduceMean(square(op, centred), [1])
    node_wise = op.Mul(op.Mul(centred, _inverse_std(op, variance)), op.Gather(weights, 0))

    pool = _pool_edges_by_target if on_edges else _pool_node_neighbours
    pooled_mean, pooled_variance = pool(op, mean, variance, source, target, rows(op, batch))
    standardised = op.Mul(op.Sub(x, pooled_mean), _inverse_std(op, pooled_variance))
    adjacency_wise = op.Mul(standardised, op.Gather(weights, 1))

    graph_of_row = op.Gather(batch, target) if on_edges else batch
    other_terms = graph_norm(op, x, graph_of_row, count, op.Gather(weights, [2, 3, 4]))
    return op.Add(op.Add(node_wise, adjacency_wise), other_terms)


def with_residual(norm: Body, activation: str, op: Builder, *inputs: Value) -> Value:
    """Return `residual + activation(norm(...))`. The residual is the last input."""
    *norm_inputs, residual = inputs
    normalised = cast(Value, norm(op, *norm_inputs))
    activated = op.Relu(normalised) if activation == "Relu" else elu(op, normalised)
    return op.Add(residual, activated)
