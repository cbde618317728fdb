"""The rules for what typed graphs and padded batches spell out. `rewritten` checks the numbers."""

import numpy as np
import onnx_ir as ir
import pytest

from small_graphs import SmallGraph, floats_per_edge, op_counts


@pytest.mark.parametrize(("weight_row", "fires"), [((4, 1), True), ((1, 3), False)])
def test_heads_may_be_flattened_before_their_weighted_sum(weight_row, fires):
    g = SmallGraph()
    messages = g.op.Mul(
        g.op.Gather(g.input("nodes", 4, 3), g.source), g.input("edges", *weight_row)
    )
    graph = g.rewritten(g.reduce("Sum", g.op.Reshape(messages, [0, 12]), 12), fuse_rows=False)
    assert op_counts(graph)["WeightedNeighbourSum"] == fires


def test_attention_with_flattened_heads_is_one_op():
    g = SmallGraph()
    op = g.op
    ends = (op.Gather(g.input("nodes", 4), index) for index in (g.source, g.target))
    logits = op.LeakyRelu(op.Add(*ends), alpha=0.2)
    (weights,) = op.node("SegmentSoftmax", logits, g.target, g.count, domain="gnnserve").outputs
    weights.shape, weights.dtype = ir.Shape(["edges", 4]), ir.DataType.FLOAT
    messages = op.Mul(op.Gather(g.input("nodes", 4, 3), g.source), op.Unsqueeze(weights, [2]))
    graph = g.rewritten(g.reduce("Sum", op.Reshape(messages, [0, 12]), 12))
    assert op_counts(graph)["AdditiveAttentionSum"] == 1
    assert floats_per_edge(graph) == 0


@pytest.mark.parametrize(
    ("case", "maps"), [("one input", 2), ("two inputs", 3), ("a term goes out", 3)]
)
def test_maps_of_one_tensor_in_a_sum_become_one(case, maps):
    g = SmallGraph()
    x, y, z = (g.input("nodes", 6) for _ in range(3))
    first, second, third = (g.linear(v, 6, 5) for v in (x, y, z if case == "two inputs" else x))
    total = g.op.Add(g.op.Add(first, second), g.op.Add(g.input("nodes", 5), third))
    outputs = [total, first] if case == "a term goes out" else [total]
    assert op_counts(g.rewritten(*outputs, fuse_rows=False))["Linear"] == maps


@pytest.mark.parametrize("fuse_rows", [False, True])
@pytest.mark.parametrize(
    ("axis", "weights", "fires"),
    [
        (0, lambda g: g.op.Reshape(g.op.ReduceMean(g.input("nodes", 3), [0]), [3, 1, 1]), True),
        (1, lambda g: g.input("nodes", 3, 1), True),
        (-1, lambda g: g.floats(1, 5, 3), True),
        (1, lambda g: g.input("nodes", 1, 5), False),
        (0, lambda g: g.floats(5), False),
    ],
)
def test_a_stack_is_not_built_for_a_weighted_sum(axis, weights, fires, fuse_rows):
    g = SmallGraph()
    parts = [g.op.Unsqueeze(g.input("nodes", 5), [axis]) for _ in range(3)]
    total = g.op.ReduceSum(g.op.Mul(weights(g), g.op.Concat(*parts, axis=axis)), [axis], keepdims=0)
    counts = op_counts(g.rewritten(total, fuse_rows=fuse_rows))
    if fires or not fuse_rows:
        assert counts["Concat"] == (not fires)


@pytest.mark.parametrize(("tiled", "fires"), [([[2.0]], True), ([[2.0, 3.0]], False)])
def test_only_one_number_is_expanded_in_place_of_tiled(tiled, fires):
    g = SmallGraph()
    result = g.op.Tile(tiled, g.op.Shape(g.input("nodes", 5)))
    result.shape, result.dtype = ir.Shape(["nodes", 5 * len(tiled[0])]), ir.DataType.FLOAT
    assert op_counts(g.rewritten(result))["Tile"] == (not fires)


@pytest.mark.parametrize(
    ("index", "base_width", "width", "reduction", "fires"),
    [
        ([7, -1, 0, 7], 16, 16, "none", True),
        ([], 16, 16, "none", True),
        ([7, 2], 4, 4, "none", False),
        ([7, 2], 20, 16, "none", False),
        ([7, 2], 16, 16, "add", False),
    ],
)
def test_whole_wide_rows_are_replaced_by_a_gather(index, base_width, width, reduction, fires):
    g = SmallGraph()
    rows = g.input("chosen", array=g.floats(len(index), width))
    column = g.op.Unsqueeze(g.input("chosen", array=np.array(index, np.int64)), [1])
    for_each_element = g.op.Expand(column, g.op.Shape(rows))
    base = g.input("nodes", base_width)
    graph = g.rewritten(g.op.ScatterElements(base, for_each_element, rows, reduction=reduction))
    assert op_counts(graph)["Gather"] == fires
