"""Reductions over each node's in-neighbours, and the ops that prepare their edges."""

import math
from collections.abc import Callable
from typing import Any

from onnx_ir import Value

from .builder import Builder
from .rowwise import by_column
from .segments import SEGMENT_OPS, Op, rows, scatter, segment_sum, sizes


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


def _finish(op: Builder, values: Value, finish: Value) -> Value:
    return op.Max(op.Add(values, op.Gather(finish, 0)), op.Gather(finish, 1))


def scaled_neighbour_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    sends: Value,
    receives: Value,
    finish: Value,
) -> Value:
    total = segment_sum(op, op.Gather(op.Mul(x, sends), source), target, count)
    # A node with no edges may have a scale of infinity.
    return _finish(
        op,
        op.Mul(total, op.Where(op.Greater(sizes(op, target, count), 0.0), receives, 0.0)),
        finish,
    )


def _attention(logit_inputs: str, logits: Callable[..., Value]) -> Op:
    def body(
        op: Builder, x: Value, source: Value, target: Value, count: Value, *rest: Value
    ) -> Value:
        scores = logits(op, x, source, target, *rest[:-1])
        largest = scatter(op, scores, target, count, "max", -math.inf)
        weights = op.Exp(op.Sub(scores, op.Gather(largest, target)))
        messages = op.Mul(op.Gather(x, source), by_column(op, weights, x))
        totals = op.Max(segment_sum(op, weights, target, count), 1.0)  # Below 1 with no edges.
        mean = op.Div(segment_sum(op, messages, target, count), by_column(op, totals, x))
        return _finish(op, mean, rest[-1])

    return Op(f"fiii{logit_inputs}f", "f", body)


def _source_logits(
    op: Builder, x: Value, source: Value, target: Value, sends: Value, offset: Value
) -> Value:
    return op.Add(op.Gather(sends, source), offset)


def _additive_logits(
    op: Builder, x: Value, source: Value, target: Value, sends: Value, receives: Value, slope: Value
) -> Value:
    mixed = op.Add(op.Gather(sends, source), op.Gather(receives, target))
    return op.Max(mixed, op.Mul(mixed, op.Squeeze(slope)))


def _dynamic_logits(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    receives: Value,
    attention: Value,
    slope: Value,
) -> Value:
    mixed = _additive_logits(op, x, source, target, x, receives, slope)
    by_head = op.Concat([-1], op.Shape(attention), axis=0)
    products = op.Reshape(op.Mul(mixed, op.Reshape(attention, [-1])), by_head)
    return op.ReduceSum(products, [2], keepdims=0)


def sort_edges(op: Builder, source: Value, target: Value, count: Value) -> tuple[Value, ...]:
    """A scatter takes edges in any order, so they stay as they are."""
    return op.Identity(source), op.Identity(target), op.Range(0, rows(op, source), 1)


def with_self_loops(op: Builder, edge_index: Value, count: Value) -> tuple[Value, ...]:
    ends, loops = [op.Gather(edge_index, row) for row in (0, 1)], op.Range(0, count, 1)
    kept = op.Gather(op.NonZero(op.Not(op.Equal(*ends))), 0)
    return tuple(op.Concat(op.Gather(end, kept), loops, axis=0) for end in ends)


NEIGHBOUR_OPS = {
    "WeightedNeighbourSum": Op("fiiif", "f", weighted_neighbour_sum),
    **{
        f"Neighbour{kind}": _of_neighbours(SEGMENT_OPS[f"Segment{kind}"])
        for kind in ("Sum", "Mean", "Max", "Min")
    },
}
FINISHED_OPS = {
    "ScaledNeighbourSum": Op("fiiifff", "f", scaled_neighbour_sum),
    "AttentionSum": _attention("f", lambda op, x, source, target, logits: logits),
    "SourceAttentionSum": _attention("ff", _source_logits),
    "AdditiveAttentionSum": _attention("fff", _additive_logits),
    "DynamicAttentionSum": _attention("fff", _dynamic_logits),
}
EDGE_OPS = {
    "SortEdges": Op("iii", "iii", sort_edges),
    "WithSelfLoops": Op("ii", "ii", with_self_loops),
}
