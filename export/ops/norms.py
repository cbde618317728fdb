"""Graph-wise normalisation and AGN."""

import onnx_ir as ir
from onnx_ir import Value

from ...model_zoo.norms import EPSILON
from .builder import Builder
from .segments import Body, Op, column_sum, rows, segment_sum, sizes, square, width_of

_CHUNK = 8


def _graph_mean(op: Builder, values: Value, index: Value, count: Value) -> Value:
    """`segment_mean` for an index that runs long, as a batch's does. Any order is still right.

    A chunk of rows that lies in one graph is summed first, and so scatters as one row.
    """
    chunks = op.Div(op.Shape(index), _CHUNK)
    whole = op.Mul(chunks, _CHUNK)
    owners = op.Reshape(
        op.Slice(index, [0], whole), op.Concat(chunks, [_CHUNK], axis=0), allowzero=1
    )
    first = op.Gather(owners, [0], axis=1)
    alike = op.ReduceSum(op.Cast(op.Equal(owners, first), to=ir.DataType.FLOAT), [1])
    pure = op.Greater(alike, _CHUNK - 0.5)
    summed = op.Gather(op.NonZero(pure), 0)
    mixed = op.NonZero(op.Reshape(op.Expand(op.Not(pure), op.Shape(owners)), [-1]))
    tail = op.Range(op.Squeeze(whole), rows(op, index), 1)
    alone = op.Concat(op.Gather(mixed, 0), tail, axis=0)

    by_chunk = op.Concat([-1, _CHUNK], width_of(op, values), axis=0)
    chunked = op.Reshape(op.Slice(values, [0], whole), by_chunk)
    parts = op.Gather(op.ReduceSum(chunked, [1], keepdims=0), summed), op.Gather(values, alone)
    places = op.Gather(index, op.Concat(op.Mul(summed, _CHUNK), alone, axis=0))
    total = segment_sum(op, op.Concat(*parts, axis=0), places, count)
    return op.Div(total, op.Max(sizes(op, index, count), 1.0))


def _gain(op: Builder, variance: Value) -> Value:
    return op.Reciprocal(op.Sqrt(op.Add(variance, EPSILON)))


def graph_norm(op: Builder, x: Value, batch: Value, count: Value, weights: Value) -> Value:
    graph, scale, shift = (op.Gather(weights, row) for row in range(3))
    centred = op.Sub(x, op.Gather(_graph_mean(op, x, batch, count), batch))
    gain = op.Mul(_gain(op, _graph_mean(op, square(op, centred), batch, count)), graph)
    return op.Add(op.Mul(centred, op.Gather(gain, batch)), op.Add(op.Mul(x, scale), shift))


def _around_nodes(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    counts = op.Unsqueeze(op.Where(op.Equal(source, target), 0.0, 1.0), [1])
    size = op.Add(column_sum(op, counts, target, nodes), 1.0)

    def average(own: Value, theirs: Value) -> Value:
        return op.Div(op.Add(own, column_sum(op, op.Mul(theirs, counts), target, nodes)), size)

    centre = average(mean, op.Gather(mean, source))
    gap = op.Sub(op.Gather(mean, source), op.Gather(centre, target))
    own = op.Add(variance, square(op, op.Sub(mean, centre)))
    return centre, average(own, op.Add(op.Gather(variance, source), square(op, gap)))


def _around_edges(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    def average(column: Value) -> Value:
        total = column_sum(op, column, target, nodes)
        return op.Gather(op.Div(total, op.Max(sizes(op, target, nodes), 1.0)), target)

    centre = average(mean)
    return centre, average(op.Add(variance, square(op, op.Sub(mean, centre))))


def _agn(on_edges: bool) -> Body:
    def body(
        op: Builder, x: Value, edge_index: Value, batch: Value, count: Value, weights: Value
    ) -> Value:
        source, target = op.Gather(edge_index, 0), op.Gather(edge_index, 1)
        mean = op.ReduceMean(x, [1])
        centred = op.Sub(x, mean)
        variance = op.ReduceMean(square(op, centred), [1])
        around = _around_edges if on_edges else _around_nodes
        centre, spread = around(op, mean, variance, source, target, rows(op, batch))
        node = op.Mul(op.Mul(centred, _gain(op, variance)), op.Gather(weights, 0))
        adjacency = op.Mul(op.Mul(op.Sub(x, centre), _gain(op, spread)), op.Gather(weights, 1))
        owner = op.Gather(batch, target) if on_edges else batch
        rest = graph_norm(op, x, owner, count, op.Gather(weights, [2, 3, 4]))
        return op.Add(op.Add(node, adjacency), rest)

    return body


def _with_residual(norm: Op, activation: str) -> Op:
    def body(op: Builder, *inputs: Value) -> Value:
        return op.Add(inputs[-1], getattr(op, activation)(norm.body(op, *inputs[:-1])))

    return Op(norm.inputs + "f", norm.outputs, body)


NORM_OPS = {
    "GraphNorm": Op("fiif", "f", graph_norm),
    "NodeAGN": Op("fiiif", "f", _agn(on_edges=False)),
    "EdgeAGN": Op("fiiif", "f", _agn(on_edges=True)),
}
RESIDUAL_OPS = {
    f"{name}{activation}Add": _with_residual(norm, activation)
    for name, norm in NORM_OPS.items()
    for activation in ("Relu", "Elu")
}
