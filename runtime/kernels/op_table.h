// Every op: its name, its inputs and outputs in order, and its kernel.
//
// Kernels ask for inputs by these names. A test checks this table against the one in export/ops,
// which also has each op's standard-op body. A kernel replaces a stored body by name, so a released
// row never changes its types, their order or its maths.
#pragma once

#include "onnxruntime/call.h"
#include "ops/adaptive_elu.h"
#include "ops/agn.h"
#include "ops/attention_sum.h"
#include "ops/epilogue.h"
#include "ops/fused_rows.h"
#include "ops/gated_aggregate.h"
#include "ops/gated_layer.h"
#include "ops/graph_norm.h"
#include "ops/linear.h"
#include "ops/log_sigmoid.h"
#include "ops/neighbour_reduce.h"
#include "ops/neighbour_search.h"
#include "ops/scaled_neighbour_sum.h"
#include "ops/segment_reduce.h"
#include "ops/segment_softmax.h"
#include "ops/self_loops.h"
#include "ops/sort_edges.h"
#include "ops/sort_order.h"
#include "ops/weighted_neighbour_sum.h"
#include "simd/target.h"

GNNSERVE_BEGIN_TARGET

extern const Op kOps[] = {
    {"SegmentSum", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Sum>>},
    {"SegmentMean", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Mean>>},
    {"SegmentMax", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Max>>},
    {"SegmentMin", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Min>>},
    {"SegmentProduct", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Product, 1>>},
    {"SegmentVariance", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_reduce<Variance>>},
    {"SegmentSoftmax", "float32 values, int64 index, int64 count", "float32 out",
     stateless<segment_softmax>},
    {"NeighbourSum", "float32 x, int64 source, int64 target, int64 count", "float32 out",
     stateless<neighbour_reduce<Sum>>},
    {"NeighbourMean", "float32 x, int64 source, int64 target, int64 count", "float32 out",
     stateless<neighbour_reduce<Mean>>},
    {"NeighbourMax", "float32 x, int64 source, int64 target, int64 count", "float32 out",
     stateless<neighbour_reduce<Max>>},
    {"NeighbourMin", "float32 x, int64 source, int64 target, int64 count", "float32 out",
     stateless<neighbour_reduce<Min>>},
    {"WeightedNeighbourSum", "float32 x, int64 source, int64 target, int64 count, float32 weight",
     "float32 out", stateless<weighted_neighbour_sum>},
    {"ScaledNeighbourSum",
     "float32 x, int64 source, int64 target, int64 count, float32 source_scale, float32 "
     "target_scale, float32 epilogue",
     "float32 out", stateless<scaled_neighbour_sum>},
    {"AttentionSum",
     "float32 x, int64 source, int64 target, int64 count, float32 logits, float32 epilogue",
     "float32 out", stateless<attention_sum<GivenLogits>>},
    {"SourceAttentionSum",
     "float32 x, int64 source, int64 target, int64 count, float32 source_logits, float32 offset, "
     "float32 epilogue",
     "float32 out", stateless<attention_sum<SourceLogits>>},
    {"AdditiveAttentionSum",
     "float32 x, int64 source, int64 target, int64 count, float32 source_logits, float32 "
     "target_logits, float32 slope, float32 epilogue",
     "float32 out", stateless<attention_sum<AdditiveLogits>>},
    {"DynamicAttentionSum",
     "float32 x, int64 source, int64 target, int64 count, float32 x_target, float32 attention, "
     "float32 slope, float32 epilogue",
     "float32 out", stateless<attention_sum<DynamicLogits>>},
    {"GatedAggregate",
     "float32 own, float32 message, float32 at_target, float32 at_source, float32 edge, int64 "
     "edge_index",
     "float32 nodes, float32 edges", stateless<gated_aggregate>},
    {"GatedNodes", "float32 maps, float32 edge, float32 weight, int64 edge_index", "float32 nodes",
     stateless<gated_nodes>},
    {"GatedLayer",
     "float32 maps, float32 edge, float32 weight, int64 edge_index, int64 batch, int64 count, "
     "float32 weights, float32 residual",
     "float32 nodes, float32 edges", stateless<gated_layer>},
    {"Linear", "float32 x, float32 weight, float32 bias", "float32 out", prepared<Linear<false>>},
    {"LinearRelu", "float32 x, float32 weight, float32 bias", "float32 out",
     prepared<Linear<true>>},
    {"AdaptiveElu", "float32 x, float32 logits", "float32 out", stateless<adaptive_elu>},
    {"LogSigmoid", "float32 x", "float32 out", stateless<log_sigmoid>},
    {"SortEdges", "int64 source, int64 target, int64 count",
     "int64 sorted_source, int64 sorted_target, int64 order", stateless<sort_edges>},
    {"WithSelfLoops", "int64 edge_index, int64 count", "int64 source, int64 target",
     stateless<with_self_loops>},
    {"FloatOrder", "float32 keys, int64 limit", "int64 order", stateless<float_order>},
    {"IntegerOrder", "int64 keys, int64 limit", "int64 order", stateless<integer_order>},
    {"RadiusSearch",
     "float32 x, float32 y, int64 batch_x, int64 batch_y, int64 limit, int64 skip_self, float32 "
     "squared_radius",
     "int64 pairs", stateless<neighbour_search<false>>},
    {"NearestSearch",
     "float32 x, float32 y, int64 batch_x, int64 batch_y, int64 limit, int64 skip_self",
     "int64 pairs", stateless<neighbour_search<true>>},
    {"GraphNorm", "float32 x, int64 batch, int64 count, float32 weights", "float32 out",
     stateless<graph_norm<NoEpilogue>>},
    {"GraphNormReluAdd", "float32 x, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<graph_norm<ReluAdd>>},
    {"GraphNormEluAdd", "float32 x, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<graph_norm<EluAdd>>},
    {"NodeAGN", "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights",
     "float32 out", stateless<node_agn<NoEpilogue>>},
    {"NodeAGNReluAdd",
     "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<node_agn<ReluAdd>>},
    {"NodeAGNEluAdd",
     "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<node_agn<EluAdd>>},
    {"EdgeAGN", "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights",
     "float32 out", stateless<edge_agn<NoEpilogue>>},
    {"EdgeAGNReluAdd",
     "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<edge_agn<ReluAdd>>},
    {"EdgeAGNEluAdd",
     "float32 x, int64 edge_index, int64 batch, int64 count, float32 weights, float32 residual",
     "float32 out", stateless<edge_agn<EluAdd>>},
    {"FusedRows", "any inputs...", "float32 outputs...", prepared<FusedRows>},
    {},
};

GNNSERVE_END_TARGET
