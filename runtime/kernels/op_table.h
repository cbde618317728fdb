// Compiles every op for one instruction set, in the namespace GNNSERVE_SET.
//
// The including file names the set, its vector length and, if any, its target features. Only the
// code in that namespace gets those features. Shared headers come first and keep the baseline, so
// the linker can never hand an older processor an AVX copy of a shared function.

#include <cmath>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "onnxruntime/call.h"
#include "graph/groups.h"

#define GNNSERVE_PRAGMA(...) GNNSERVE_PRAGMA_TEXT(__VA_ARGS__)
#define GNNSERVE_PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)

#ifdef GNNSERVE_TARGET
#include <immintrin.h>
#ifdef __clang__
GNNSERVE_PRAGMA(clang attribute push(__attribute__((target(GNNSERVE_TARGET))), apply_to = function))
#else
GNNSERVE_PRAGMA(GCC target(GNNSERVE_TARGET))
#endif
#endif

namespace gnnserve::GNNSERVE_SET {

// In order of dependence.
#include "simd/vector.h"

#include "graph/incoming.h"
#include "simd/product.h"

#include "ops/epilogue.h"
#include "graph/moments.h"
#include "ops/segment_reduce.h"

#include "ops/agn.h"
#include "ops/neighbour_reduce.h"

#include "ops/weighted_neighbour_sum.h"

#include "ops/adaptive_elu.h"
#include "ops/attention_sum.h"
#include "ops/gated_aggregate.h"
#include "ops/graph_norm.h"
#include "ops/linear.h"
#include "ops/log_sigmoid.h"
#include "ops/scaled_neighbour_sum.h"
#include "ops/segment_softmax.h"
#include "ops/self_loops.h"
#include "ops/sort_edges.h"

#include "ops/gated_layer.h"

// A kernel replaces a stored function body by name, so a released row never changes its signature
// or its maths. The bodies are in export/bodies.
extern const Op kOps[] = {
    {"SegmentSum", "fii", "f", segment_reduce<Sum>},
    {"SegmentMean", "fii", "f", segment_reduce<Mean>},
    {"SegmentMax", "fii", "f", segment_reduce<Max>},
    {"SegmentMin", "fii", "f", segment_reduce<Min>},
    {"SegmentProduct", "fii", "f", segment_reduce<Product, 1>},
    {"SegmentVariance", "fii", "f", segment_reduce<Variance>},
    {"SegmentSoftmax", "fii", "f", segment_softmax},
    {"NeighbourSum", "fiii", "f", neighbour_reduce<Sum>},
    {"NeighbourMean", "fiii", "f", neighbour_reduce<Mean>},
    {"NeighbourMax", "fiii", "f", neighbour_reduce<Max>},
    {"NeighbourMin", "fiii", "f", neighbour_reduce<Min>},
    {"WeightedNeighbourSum", "fiiif", "f", weighted_neighbour_sum},
    {"ScaledNeighbourSum", "fiiifff", "f", scaled_neighbour_sum},
    {"AttentionSum", "fiiiff", "f", attention_sum<GivenLogits>},
    {"SourceAttentionSum", "fiiifff", "f", attention_sum<SourceLogits>},
    {"AdditiveAttentionSum", "fiiiffff", "f", attention_sum<AdditiveLogits>},
    {"DynamicAttentionSum", "fiiiffff", "f", attention_sum<DynamicLogits>},
    {"GatedAggregate", "fffffi", "ff", gated_aggregate},
    {"GatedNodes", "fffi", "f", gated_nodes},
    {"GatedLayer", "fffiiiff", "ff", gated_layer},
    {"Linear", "fff", "f", linear<same>},
    {"LinearRelu", "fff", "f", linear<relu>},
    {"AdaptiveElu", "ff", "f", adaptive_elu},
    {"LogSigmoid", "f", "f", log_sigmoid},
    {"SortEdges", "iii", "iii", sort_edges},
    {"WithSelfLoops", "ii", "ii", with_self_loops},
    {"GraphNorm", "fiif", "f", graph_norm<Plain>},
    {"GraphNormReluAdd", "fiiff", "f", graph_norm<ReluAdd>},
    {"GraphNormEluAdd", "fiiff", "f", graph_norm<EluAdd>},
    {"NodeAGN", "fiiif", "f", node_agn<Plain>},
    {"NodeAGNReluAdd", "fiiiff", "f", node_agn<ReluAdd>},
    {"NodeAGNEluAdd", "fiiiff", "f", node_agn<EluAdd>},
    {"EdgeAGN", "fiiif", "f", edge_agn<Plain>},
    {"EdgeAGNReluAdd", "fiiiff", "f", edge_agn<ReluAdd>},
    {"EdgeAGNEluAdd", "fiiiff", "f", edge_agn<EluAdd>},
    {},
};

}  // namespace gnnserve::GNNSERVE_SET

#if defined(GNNSERVE_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif
