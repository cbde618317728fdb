"""Bodies of the ops that find each point's neighbours within its graph.

They measure every pair of points in a graph, so they take memory for (queries x the points of the
largest graph). The kernels search a k-d tree instead.
"""

import math

import onnx_ir as ir
from onnx_ir import DataType, Value

from .builder import Builder
from .segments import rows, sizes, square


def nearest_search(
    op: Builder, x: Value, y: Value, batch_x: Value, batch_y: Value, limit: Value, skip_self: Value
) -> Value:
    members = _members(op, batch_x, batch_y)
    distances = _squared_distances(op, x, y, members, batch_y)
    candidates = op.Gather(members, batch_y)
    allowed = op.And(op.Less(distances, math.inf), _is_other(op, candidates, skip_self))
    return _best_pairs(op, candidates, op.Where(allowed, distances, math.inf), limit)


def radius_search(
    op: Builder,
    x: Value,
    y: Value,
    batch_x: Value,
    batch_y: Value,
    limit: Value,
    skip_self: Value,
    squared_radius: Value,
) -> Value:
    members = _members(op, batch_x, batch_y)
    distances = _squared_distances(op, x, y, members, batch_y)
    candidates = op.Gather(members, batch_y)
    allowed = op.And(op.Less(distances, squared_radius), _is_other(op, candidates, skip_self))
    return _best_pairs(op, candidates, op.Where(allowed, 0.0, math.inf), limit)


def _members(op: Builder, batch_x: Value, batch_y: Value) -> Value:
    """Return the rows of each graph in ascending order, padded with the number of rows."""
    graphs = op.Add(op.ReduceMax(op.Concat(batch_x, batch_y, [0], axis=0)), 1)
    counts = op.Cast(sizes(op, batch_x, graphs), to=DataType.INT64)
    starts = op.CumSum(counts, 0, exclusive=1)
    # The padding is one more row, in a graph after all the others.
    padded = op.Concat(batch_x, graphs, axis=0)
    _, order = op.node("TopK", padded, op.Shape(padded), largest=0, outputs=2).outputs
    slots = op.Range(0, op.Add(op.ReduceMax(counts, keepdims=0), 1), 1)
    positions = op.Where(op.Less(slots, counts), op.Add(starts, slots), rows(op, batch_x))
    return op.Gather(order, positions)


def _squared_distances(op: Builder, x: Value, y: Value, members: Value, batch_y: Value) -> Value:
    """Return each query's squared distance to each member of its graph. Padding is far away.

    A loop adds one dimension after another. That saves memory, and rounds as the kernel does.
    """
    dimensions = op.Shape(x, start=1)
    far_point = op.Expand(math.inf, op.Concat([1], dimensions, axis=0))
    points = op.Gather(op.Transpose(op.Concat(x, far_point, axis=0)), members, axis=1)
    queries = op.Unsqueeze(op.Transpose(y), [2])

    step = Builder()
    axis = ir.val("axis", DataType.INT64, [])
    go_on = ir.val("go_on", DataType.BOOL, [])
    total = ir.val("total", DataType.FLOAT, [None, None])
    gaps = step.Sub(step.Gather(step.Gather(points, axis), batch_y), step.Gather(queries, axis))
    outputs = [step.Identity(go_on), step.Add(total, square(step, gaps))]
    for number, node in enumerate(step.nodes):
        node.outputs[0].name = f"step_{number}"
    body = ir.Graph([axis, go_on, total], outputs, nodes=step.nodes, name="add_one_dimension")

    zeros = op.Expand(0.0, op.Concat(op.Shape(batch_y), op.Shape(members, start=1), axis=0))
    always = op.Constant(value=ir.tensor(True, DataType.BOOL))
    return op.Loop(op.Squeeze(dimensions), always, zeros, body=body)


def _is_other(op: Builder, candidates: Value, skip_self: Value) -> Value:
    """Return false where a candidate is the query itself, and is to be skipped."""
    queries = op.Unsqueeze(op.Range(0, rows(op, candidates), 1), [1])
    return op.Not(op.Equal(candidates, op.Where(op.Equal(skip_self, 0), -1, queries)))


def _best_pairs(op: Builder, candidates: Value, scores: Value, limit: Value) -> Value:
    """Return (query, candidate) for each query's `limit` lowest finite scores. TopK is stable."""
    taken = op.Min(op.Reshape(limit, [1]), op.Shape(scores, start=1))
    # TopK needs a row to work on, even if there are no queries.
    spare_row = op.Expand(math.inf, op.Concat([1], op.Shape(scores, start=1), axis=0))
    scores = op.Concat(scores, spare_row, axis=0)
    best, slots = op.node("TopK", scores, taken, largest=0, outputs=2).outputs
    found = op.NonZero(op.Less(best, math.inf))
    queries = op.Gather(found, 0)
    slots = op.Gather(op.Reshape(slots, [-1]), op.Add(op.Mul(queries, taken), op.Gather(found, 1)))
    positions = op.Add(op.Mul(queries, op.Shape(candidates, start=1)), slots)
    points = op.Gather(op.Reshape(candidates, [-1]), positions)
    return op.Concat(op.Unsqueeze(queries, [0]), op.Unsqueeze(points, [0]), axis=0)
