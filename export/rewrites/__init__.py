"""Rewrites of the ONNX graph that save passes over memory. This is their order."""

import onnx_ir as ir
from onnx_ir.passes import common as passes

from . import activations, attention, gated, linear, segments, sorting, tidying
from .matching import apply
from .ranks import flatten_ranks


def rewrite(model: ir.Model) -> None:
    apply(model, segments.softmax, segments.neighbours, segments.weighted_neighbours)
    flatten_ranks(model.graph)
    apply(model, tidying.known_size, tidying.only_item, tidying.round_trip, tidying.neutral)
    apply(model, tidying.self_loops, tidying.counted_ones)
    apply(model, segments.mean, segments.scaled_neighbours, segments.residual)
    apply(
        model,
        attention.attention,
        activations.adaptive_elu,
        activations.log_sigmoid,
        tidying.flat_bias,
    )
    apply(model, linear.linear, linear.by_head, tidying.round_trip, linear.affine, linear.finish)
    apply(model, linear.composed, gated.gated_layer)
    sorting.sort_for_neighbours(model.graph)
    sorting.sort_for_gates(model.graph)
    model.graph.sort()
    passes.RemoveUnusedNodesPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=False, size_limit=0)(model)
