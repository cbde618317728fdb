"""The table of ops: each one's inputs, outputs, meaning and body.

Rewrite rules refer to inputs by these names. The kernels' table, `runtime/kernels/op_table.h`, is
tested against this one, and `docs/ops.md` is generated from it. The one op that is not here is
`FusedRows`, whose inputs and body depend on its program: see `fused.py`.
"""

from functools import partial

from . import gated, neighbours, norms, order, rowwise, search, segments
from .signature import Body, Op, Parameter, floats, integers

_COUNT = integers("count")
_EDGE_INDEX = integers("edge_index", 2, "edges")
_SOURCE = integers("source", "edges")
_TARGET = integers("target", "edges")
_SLOPE = floats("slope", 1, 1)


def _segment_op(summary: str, body: Body, out_rows: str = "count") -> Op:
    arguments = (floats("values", "rows", "d"), integers("index", "rows"), _COUNT)
    return Op(summary, arguments, (floats("out", out_rows, "d"),), body)


SEGMENT_OPS = {
    "SegmentSum": _segment_op("The sum of the rows that share each index.", segments.segment_sum),
    "SegmentMean": _segment_op("Their mean, or 0 if there are none.", segments.segment_mean),
    "SegmentMax": _segment_op("Their maximum, or 0 if there are none.", segments.segment_max),
    "SegmentMin": _segment_op("Their minimum, or 0 if there are none.", segments.segment_min),
    "SegmentProduct": _segment_op(
        "Their product, or 1 if there are none.", segments.segment_product
    ),
    "SegmentVariance": _segment_op(
        "Their biased variance, or 0 if there are none.", segments.segment_variance
    ),
    "SegmentSoftmax": _segment_op(
        "Their softmax, column by column.", segments.segment_softmax, "rows"
    ),
}


def _neighbour_op(summary: str, body: Body, *more: Parameter) -> Op:
    arguments = (floats("x", "nodes", "d"), _SOURCE, _TARGET, _COUNT, *more)
    return Op(summary, arguments, (floats("out", "count", "d"),), body)


NEIGHBOUR_OPS = {
    **{
        f"Neighbour{kind}": _neighbour_op(
            f"`Segment{kind}(x[source], target, count)`.",
            partial(neighbours.reduce_neighbours, SEGMENT_OPS[f"Segment{kind}"].body),
        )
        for kind in ("Sum", "Mean", "Max", "Min")
    },
    "WeightedNeighbourSum": _neighbour_op(
        "`SegmentSum(weight * x[source], target, count)`. Each head scales `d / heads` columns.",
        neighbours.weighted_neighbour_sum,
        floats("weight", "edges", "heads"),
    ),
}

_EPILOGUE = floats("epilogue", 2, "d")

# These end with `max(result + epilogue[0], epilogue[1])`: a bias, then a ReLU or nothing.
EPILOGUE_OPS = {
    "ScaledNeighbourSum": _neighbour_op(
        "GCN's sum: `target_scale * NeighbourSum(source_scale * x)`, then the epilogue.",
        neighbours.scaled_neighbour_sum,
        floats("source_scale", "nodes", 1),
        floats("target_scale", "count", 1),
        _EPILOGUE,
    ),
    "AttentionSum": _neighbour_op(
        "`WeightedNeighbourSum` with the weights `SegmentSoftmax(logits)`, then the epilogue.",
        neighbours.attention_sum,
        floats("logits", "edges", "heads"),
        _EPILOGUE,
    ),
    "SourceAttentionSum": _neighbour_op(
        "DiagGCN's `AttentionSum`. The logits are `source_logits[source] + offset`.",
        neighbours.source_attention_sum,
        floats("source_logits", "nodes", "heads"),
        floats("offset", "edges", 1),
        _EPILOGUE,
    ),
    "AdditiveAttentionSum": _neighbour_op(
        "GAT's `AttentionSum`. The logits are "
        "`LeakyRelu(source_logits[source] + target_logits[target])`.",
        neighbours.additive_attention_sum,
        floats("source_logits", "nodes", "heads"),
        floats("target_logits", "count", "heads"),
        _SLOPE,
        _EPILOGUE,
    ),
    "DynamicAttentionSum": _neighbour_op(
        "GATv2's `AttentionSum`. A head's logit is "
        "`attention · LeakyRelu(x[source] + x_target[target])`.",
        neighbours.dynamic_attention_sum,
        floats("x_target", "count", "d"),
        floats("attention", "heads", "d / heads"),
        _SLOPE,
        _EPILOGUE,
    ),
}

EDGE_OPS = {
    "SortEdges": Op(
        "The edges in whatever order suits the runtime. The kernel sorts them by target.",
        (_SOURCE, _TARGET, _COUNT),
        tuple(integers(name, "edges") for name in ("sorted_source", "sorted_target", "order")),
        neighbours.sort_edges,
    ),
    "WithSelfLoops": Op(
        "The edges that are not self-loops, and then one self-loop for each of `count` nodes.",
        (_EDGE_INDEX, _COUNT),
        (integers("source", "new edges"), integers("target", "new edges")),
        neighbours.with_self_loops,
    ),
}

ORDER_OPS = {
    "FloatOrder": Op(
        "The positions of each row's `limit` lowest keys, the lowest first. "
        "Equal keys keep their order. No key may be NaN.",
        (floats("keys", "rows", "d"), integers("limit")),
        (integers("order", "rows", "limit"),),
        order.ascending_order,
    ),
    "IntegerOrder": Op(
        "The same, for integers.",
        (integers("keys", "rows", "d"), integers("limit")),
        (integers("order", "rows", "limit"),),
        order.ascending_order,
    ),
}

_SEARCH = (
    floats("x", "points", "d"),
    floats("y", "queries", "d"),
    integers("batch_x", "points"),
    integers("batch_y", "queries"),
    integers("limit"),
    integers("skip_self"),
)

SEARCH_OPS = {
    "NearestSearch": Op(
        "Pairs (row of `y`, row of `x`): each query's `limit` nearest points in its own graph. "
        "Unless `skip_self` is 0, no pair has the same row twice.",
        _SEARCH,
        (integers("pairs", 2, "pairs"),),
        search.nearest_search,
    ),
    "RadiusSearch": Op(
        "The same, for the first `limit` points at a squared distance below `squared_radius`.",
        (*_SEARCH, floats("squared_radius")),
        (integers("pairs", 2, "pairs"),),
        search.radius_search,
    ),
}

_BATCH = integers("batch", "nodes")
_AGN_WEIGHTS = floats("weights", 5, "d")
_NODES = floats("nodes", "nodes", "d")
_EDGES = floats("edges", "edges", "d")
_GATED = (
    floats("maps", "nodes", "4d"),
    floats("edge", "edges", "k"),
    floats("weight", "k", "d"),
    _EDGE_INDEX,
)

GATED_OPS = {
    "GatedAggregate": Op(
        "GatedGCN's message passing. `edges = edge + at_target[target] + at_source[source]`, and "
        "`nodes = own + Σ sigmoid(edges) * message[source] / (Σ sigmoid(edges) + 1e-6)`.",
        (
            *(floats(name, "nodes", "d") for name in ("own", "message", "at_target", "at_source")),
            floats("edge", "edges", "d"),
            _EDGE_INDEX,
        ),
        (_NODES, _EDGES),
        gated.gated_aggregate,
    ),
    "GatedNodes": Op(
        "The nodes of `GatedAggregate`, whose `edge` is `edge · weight`. "
        "`maps` holds `own`, `at_target`, `at_source` and `message` side by side.",
        _GATED,
        (_NODES,),
        gated.gated_nodes,
    ),
    "GatedLayer": Op(
        "`GatedNodes`, and also `EdgeAGNReluAdd` of its edges: all of a layer's work on edges.",
        (*_GATED, _BATCH, _COUNT, _AGN_WEIGHTS, floats("residual", "edges", "d")),
        (_NODES, _EDGES),
        gated.gated_layer,
    ),
}

NORM_OPS = {
    "GraphNorm": Op(
        "`weights[0] * (x standardised by column within its graph) + weights[1] * x + weights[2]`.",
        (floats("x", "rows", "d"), integers("batch", "rows"), _COUNT, floats("weights", 3, "d")),
        (floats("out", "rows", "d"),),
        norms.graph_norm,
    ),
    "NodeAGN": Op(
        "The node-wise, adjacency-wise and graph-wise norms of `x`, then `x`, then 1, "
        "summed with the five rows of `weights`. The last two terms hold the batch norm.",
        (floats("x", "nodes", "d"), _EDGE_INDEX, _BATCH, _COUNT, _AGN_WEIGHTS),
        (floats("out", "nodes", "d"),),
        partial(norms.agn, on_edges=False),
    ),
    "EdgeAGN": Op(
        "The same for edges. An edge's neighbours are the edges that enter the same node.",
        (floats("x", "edges", "d"), _EDGE_INDEX, _BATCH, _COUNT, _AGN_WEIGHTS),
        (floats("out", "edges", "d"),),
        partial(norms.agn, on_edges=True),
    ),
}

RESIDUAL_OPS = {
    f"{name}{activation}Add": Op(
        f"`residual + {activation}({name}(...))`.",
        (*norm.arguments, floats("residual", *norm.results[0].axes)),
        norm.results,
        partial(norms.with_residual, norm.body, activation),
    )
    for name, norm in NORM_OPS.items()
    for activation in ("Relu", "Elu")
}

_LINEAR = (floats("x", "rows", "k"), floats("weight", "k", "d"), floats("bias", 1, "d"))
_X = floats("x", "rows", "d")
_OUT = (floats("out", "rows", "d"),)

ROW_OPS = {
    "Linear": Op("`x · weight + bias`.", _LINEAR, _OUT, rowwise.linear),
    "LinearRelu": Op("`Relu(x · weight + bias)`.", _LINEAR, _OUT, rowwise.linear_relu),
    "AdaptiveElu": Op(
        "`x` where it is positive, and elsewhere `sigmoid(its head's logit) * (exp(x) - 1)`.",
        (_X, floats("logits", "rows", "heads")),
        _OUT,
        rowwise.adaptive_elu,
    ),
    "LogSigmoid": Op("`log(sigmoid(x))`.", (_X,), _OUT, rowwise.log_sigmoid),
}

OPS = (
    SEGMENT_OPS
    | NEIGHBOUR_OPS
    | EPILOGUE_OPS
    | EDGE_OPS
    | ORDER_OPS
    | SEARCH_OPS
    | GATED_OPS
    | NORM_OPS
    | RESIDUAL_OPS
    | ROW_OPS
)
