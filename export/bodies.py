"""Each `gnnserve` op in standard ops: what runs on CUDA, and wherever our kernels are not loaded.

Bodies use gathers and `ScatterElements` only. `ScatterND` with a reduction races on the CPU, sorts
are slow on a GPU, and prefix sums lose digits and carry one graph's NaN into the next.

A kernel replaces a stored body by name, so a released op never changes its signature or its maths.
`runtime/kernels/ops` states each op's shapes and formula.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir
from onnx_ir import Value

from ..model_zoo.gated_gcn import GATE_EPSILON
from ..model_zoo.norms import EPSILON
from .builder import DOMAIN, Builder

Body = Callable[..., Value | tuple[Value, ...]]


@dataclass(frozen=True)
class Op:
    """Types are a letter each: f for float32, i for int64."""

    inputs: str
    outputs: str
    body: Body


def _scatter(
    op: Builder, values: Value, index: Value, count: Value, reduction: str, start: float
) -> Value:
    shape = op.Concat(op.Reshape(count, [1]), op.Shape(values, start=1), axis=0)
    spread = op.Expand(op.Unsqueeze(index, [1]), op.Shape(values))
    return op.ScatterElements(op.Expand(start, shape), spread, values, axis=0, reduction=reduction)


def _sizes(op: Builder, index: Value, count: Value) -> Value:
    """`[count, 1]`, as floats: CUDA's scatter misreads integers."""
    return segment_sum(op, op.Unsqueeze(op.Expand(1.0, op.Shape(index)), [1]), index, count)


def _rows(op: Builder, values: Value) -> Value:
    return op.Gather(op.Shape(values), 0)


def _square(op: Builder, values: Value) -> Value:
    return op.Mul(values, values)


def _gain(op: Builder, variance: Value) -> Value:
    return op.Reciprocal(op.Sqrt(op.Add(variance, EPSILON)))


def segment_sum(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return _scatter(op, values, index, count, "add", 0.0)


def segment_mean(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return op.Div(segment_sum(op, values, index, count), op.Max(_sizes(op, index, count), 1.0))


def _extreme(reduction: str, start: float) -> Body:
    def body(op: Builder, values: Value, index: Value, count: Value) -> Value:
        extreme = _scatter(op, values, index, count, reduction, start)
        return op.Where(op.Greater(_sizes(op, index, count), 0.0), extreme, 0.0)

    return body


def segment_product(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return _scatter(op, values, index, count, "mul", 1.0)


def segment_variance(op: Builder, values: Value, index: Value, count: Value) -> Value:
    centred = op.Sub(values, op.Gather(segment_mean(op, values, index, count), index))
    return segment_mean(op, _square(op, centred), index, count)


def segment_softmax(op: Builder, values: Value, index: Value, count: Value) -> Value:
    largest = _scatter(op, values, index, count, "max", -math.inf)
    weights = op.Exp(op.Sub(values, op.Gather(largest, index)))
    return op.Div(weights, op.Gather(segment_sum(op, weights, index, count), index))


def _of_neighbours(segment: Op) -> Op:
    def body(op: Builder, x: Value, source: Value, target: Value, count: Value) -> Any:
        return segment.body(op, op.Gather(x, source), target, count)

    return Op("fiii", "f", body)


def weighted_neighbour_sum(
    op: Builder, x: Value, source: Value, target: Value, count: Value, weight: Value
) -> Value:
    heads, width = op.Shape(weight, start=1), op.Shape(x, start=1)
    by_head = op.Concat(op.Shape(weight), op.Div(width, heads), axis=0)
    messages = op.Reshape(op.Gather(x, source), by_head, allowzero=1)
    weighted = op.Flatten(op.Mul(messages, op.Unsqueeze(weight, [2])), axis=1)
    return segment_sum(op, weighted, target, count)


def gated_aggregate(
    op: Builder,
    own: Value,
    message: Value,
    at_target: Value,
    at_source: Value,
    edge: Value,
    edge_index: Value,
) -> tuple[Value, Value]:
    source, target, nodes = op.Gather(edge_index, 0), op.Gather(edge_index, 1), _rows(op, own)
    edge = op.Add(op.Add(edge, op.Gather(at_target, target)), op.Gather(at_source, source))
    # onnxruntime's Sigmoid is good to 1e-7 absolute, too coarse for gates that meet a 1e-6.
    gate = op.Reciprocal(op.Add(op.Exp(op.Neg(edge)), 1.0))
    received = segment_sum(op, op.Mul(gate, op.Gather(message, source)), target, nodes)
    gates = op.Add(segment_sum(op, gate, target, nodes), GATE_EPSILON)
    return op.Add(own, op.Div(received, gates)), edge


def graph_norm(op: Builder, x: Value, batch: Value, count: Value, weights: Value) -> Value:
    graph, scale, shift = (op.Gather(weights, row) for row in range(3))
    centred = op.Sub(x, op.Gather(segment_mean(op, x, batch, count), batch))
    gain = op.Mul(_gain(op, segment_mean(op, _square(op, centred), batch, count)), graph)
    return op.Add(op.Mul(centred, op.Gather(gain, batch)), op.Add(op.Mul(x, scale), shift))


def _around_nodes(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    counts = op.Unsqueeze(op.Where(op.Equal(source, target), 0.0, 1.0), [1])
    size = op.Add(segment_sum(op, counts, target, nodes), 1.0)

    def average(own: Value, theirs: Value) -> Value:
        return op.Div(op.Add(own, segment_sum(op, op.Mul(theirs, counts), target, nodes)), size)

    centre = average(mean, op.Gather(mean, source))
    gap = op.Sub(op.Gather(mean, source), op.Gather(centre, target))
    own = op.Add(variance, _square(op, op.Sub(mean, centre)))
    return centre, average(own, op.Add(op.Gather(variance, source), _square(op, gap)))


def _around_edges(
    op: Builder, mean: Value, variance: Value, source: Value, target: Value, nodes: Value
) -> tuple[Value, Value]:
    centre = op.Gather(segment_mean(op, mean, target, nodes), target)
    spread = op.Add(variance, _square(op, op.Sub(mean, centre)))
    return centre, op.Gather(segment_mean(op, spread, target, nodes), target)


def _agn(on_edges: bool) -> Body:
    def body(
        op: Builder, x: Value, edge_index: Value, batch: Value, count: Value, weights: Value
    ) -> Value:
        source, target = op.Gather(edge_index, 0), op.Gather(edge_index, 1)
        mean = op.ReduceMean(x, [1])
        centred = op.Sub(x, mean)
        variance = op.ReduceMean(_square(op, centred), [1])
        around = _around_edges if on_edges else _around_nodes
        centre, spread = around(op, mean, variance, source, target, _rows(op, batch))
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
SEGMENT_OPS = {
    "SegmentSum": Op("fii", "f", segment_sum),
    "SegmentMean": Op("fii", "f", segment_mean),
    "SegmentMax": Op("fii", "f", _extreme("max", -math.inf)),
    "SegmentMin": Op("fii", "f", _extreme("min", math.inf)),
    "SegmentProduct": Op("fii", "f", segment_product),
    "SegmentVariance": Op("fii", "f", segment_variance),
    "SegmentSoftmax": Op("fii", "f", segment_softmax),
}
NEIGHBOUR_OPS = {
    "WeightedNeighbourSum": Op("fiiif", "f", weighted_neighbour_sum),
    **{
        f"Neighbour{kind}": _of_neighbours(SEGMENT_OPS[f"Segment{kind}"])
        for kind in ("Sum", "Mean", "Max", "Min")
    },
}
OPS = {
    **SEGMENT_OPS,
    **NEIGHBOUR_OPS,
    "GatedAggregate": Op("fffffi", "ff", gated_aggregate),
    **NORM_OPS,
    **{
        f"{name}{activation}Add": _with_residual(norm, activation)
        for name, norm in NORM_OPS.items()
        for activation in ("Relu", "Elu")
    },
}


def function(name: str, opset: int) -> ir.Function:
    """The model-local function that defines the op `name`."""
    op = Builder()
    inputs = [Value(name=f"input_{number}") for number in range(len(OPS[name].inputs))]
    result = OPS[name].body(op, *inputs)
    outputs = result if isinstance(result, tuple) else (result,)
    graph = ir.Graph(inputs, outputs, nodes=op.nodes, opset_imports={"": opset})
    return ir.Function(DOMAIN, name, graph=graph, attributes=())
