"""Rewrites of the ONNX graph that save arithmetic and passes over memory, in the order they run.

`docs/ops.md` lists what each one does. With `GNNSERVE_DEBUG=1`, a rule that declines says why.
"""

import onnx_ir as ir
from onnx_ir.passes import common as passes

from . import (
    attention,
    fewer_rows,
    fusion,
    gated,
    linear,
    padding,
    segments,
    self_loops,
    sorting,
    tidying,
    top_k,
)
from .applying import apply, clean_up
from .constants import fold_constant_messages, fold_weights
from .ranks import flatten_ranks


def rewrite(model: ir.Model, *, fuse_rows: bool = False) -> None:
    """Rewrite the model's graph in place.

    `fuse_rows` adds general fusion. Its nodes need a file of IR version 10 or later, and their
    bodies come from `ops.functions_for`.
    """
    graph = model.graph

    # What tracing spells out goes first, as it would hide the patterns.
    apply(model, tidying.round_trip, tidying.implicit_broadcast, tidying.sum_of_stack)
    apply(model, tidying.count_by_rows, segments.weighted_mean)

    # Message passing of a known form becomes one op.
    apply(model, segments.softmax, segments.neighbours, segments.weighted_neighbours)
    flatten_ranks(graph)
    fold_constant_messages(model)
    apply(model, tidying.measure_earliest(graph))
    apply(model, tidying.only_item, tidying.batch_norm_of_view, tidying.round_trip, tidying.neutral)
    apply(model, self_loops.self_loops, tidying.counted_ones)
    apply(model, segments.mean, segments.scaled_neighbours, segments.residual, attention.attention)

    # Linear maps take in their neighbours, and move to where there are fewer rows.
    fold_weights(model)
    apply(model, tidying.flat_bias, linear.linear, tidying.round_trip, linear.fold_constant)
    apply(model, linear.add_weights, fewer_rows.map_after_reduction)
    apply(model, fewer_rows.before_gathers(graph))
    apply(model, segments.neighbours, fewer_rows.map_before_neighbours)
    apply(model, linear.linear_relu, linear.fold_into_epilogue, linear.compose, gated.gated_layer)

    sorting.sort_for_neighbours(graph)
    sorting.sort_for_gates(graph)
    clean_up(model)

    # Whatever is still row-wise is fused in general.
    if fuse_rows:
        fusion.fuse_rows(model)

    # Of what is left to onnxruntime, some ops have a quicker spelling.
    apply(model, padding.fill, padding.replace_rows, top_k.whole_sort)
    passes.LiftConstantsToInitializersPass(lift_all_constants=False, size_limit=0)(model)
    passes.DeduplicateHashedInitializersPass()(model)
