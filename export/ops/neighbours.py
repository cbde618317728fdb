"""Bodies of the ops that reduce each node's in-neighbours, and of those that prepare edges."""

import math

from onnx_ir import Value

from .builder import Builder
from .rowwise import spread_heads
from .segments import rows, scatter, segment_sum, sizes
from .signature import Body


def reduce_neighbours(
    segment_op: Body, op: Builder, x: Value, source: Value, target: Value, count: Value
) -> Value | tuple[Value, ...]:
    return segment_op(op, op.Gather(x, source), target, count)


def weighted_neighbour_sum(
    op: Builder, x: Value, source: Value, target: Value, count: Value, weight: Value
) -> Value:
    columns_per_head = op.Div(op.Shape(x, start=1), op.Shape(weight, start=1))
    by_head = op.Concat(op.Shape(weight), columns_per_head, axis=0)
    messages = op.Reshape(op.Gather(x, source), by_head, allowzero=1)
    weighted = op.Flatten(op.Mul(messages, op.Unsqueeze(weight, [2])), axis=1)
    return segment_sum(op, weighted, target, count)


def _apply_epilogue(op: Builder, values: Value, epilogue: Value) -> Value:
    bias, floor = op.Gather(epilogue, 0), op.Gather(epilogue, 1)
    return op.Max(op.Add(values, bias), floor)


def scaled_neighbour_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    source_scale: Value,
    target_scale: Value,
    epilogue: Value,
) -> Value:
    total = segment_sum(op, op.Gather(op.Mul(x, source_scale), source), target, count)
    # A node with no edges may have a scale of infinity.
    scale = op.Where(op.Greater(sizes(op, target, count), 0.0), target_scale, 0.0)
    return _apply_epilogue(op, op.Mul(total, scale), epilogue)


def attention_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    logits: Value,
    epilogue: Value,
) -> Value:
    largest = scatter(op, logits, target, count, "max", -math.inf)
    weights = op.Exp(op.Sub(logits, op.Gather(largest, target)))
    received = weighted_neighbour_sum(op, x, source, target, count, weights)
    # A total is at least 1, except at a node with no edges.
    totals = op.Max(segment_sum(op, weights, target, count), 1.0)
    return _apply_epilogue(op, op.Div(received, spread_heads(op, totals, x)), epilogue)


def source_attention_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    source_logits: Value,
    offset: Value,
    epilogue: Value,
) -> Value:
    logits = op.Add(op.Gather(source_logits, source), offset)
    return attention_sum(op, x, source, target, count, logits, epilogue)


def _leaky_relu(op: Builder, x: Value, slope: Value) -> Value:
    return op.Max(x, op.Mul(x, op.Squeeze(slope)))


def additive_attention_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    source_logits: Value,
    target_logits: Value,
    slope: Value,
    epilogue: Value,
) -> Value:
    mixed = op.Add(op.Gather(source_logits, source), op.Gather(target_logits, target))
    return attention_sum(op, x, source, target, count, _leaky_relu(op, mixed, slope), epilogue)


def dynamic_attention_sum(
    op: Builder,
    x: Value,
    source: Value,
    target: Value,
    count: Value,
    x_target: Value,
    attention: Value,
    slope: Value,
    epilogue: Value,
) -> Value:
    mixed = _leaky_relu(op, op.Add(op.Gather(x, source), op.Gather(x_target, target)), slope)
    by_head = op.Concat([-1], op.Shape(attention), axis=0)
    products = op.Reshape(op.Mul(mixed, op.Reshape(attention, [-1])), by_head)
    logits = op.ReduceSum(products, [2], keepdims=0)
    return attention_sum(op, x, source, target, count, logits, epilogue)


def sort_edges(op: Builder, source: Value, target: Value, count: Value) -> tuple[Value, ...]:
    """Leave the edges as they are, since a scatter takes them in any order."""
    # onnxruntime would turn a gather by a plain Range into a Slice, with bounds made on the GPU.
    order = op.Neg(op.Range(0, op.Neg(rows(op, source)), -1))
    return op.Identity(source), op.Identity(target), order


def with_self_loops(op: Builder, edge_index: Value, count: Value) -> tuple[Value, ...]:
    source, target = op.Gather(edge_index, 0), op.Gather(edge_index, 1)
    kept = op.Gather(op.NonZero(op.Not(op.Equal(source, target))), 0)
    loops = op.Range(0, count, 1)
    return tuple(op.Concat(op.Gather(nodes, kept), loops, axis=0) for nodes in (source, target))
