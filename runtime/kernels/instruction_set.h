// Compiles every op for one instruction set, in the namespace GNNSERVE_SET.
//
// The including file names the set, its vector length and, if any, its target features. Only the
// code in that namespace gets those features. Shared headers come first and keep the baseline, so
// the linker can never hand an older processor an AVX copy of a shared function.

#include <cmath>
#include <cstring>
#include <type_traits>

#include "call.h"
#include "groups.h"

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
#include "vector.h"

#include "ops/segment_reduce.h"
#include "ops/segment_softmax.h"

#include "ops/epilogue.h"
#include "ops/moments.h"

#include "ops/agn.h"
#include "ops/gated_aggregate.h"
#include "ops/graph_norm.h"
#include "ops/neighbour_reduce.h"

// A kernel replaces a stored function body by name, so a released row never changes its signature
// or its maths. The bodies are in export/bodies.py.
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
    {"GatedAggregate", "fffffi", "ff", gated_aggregate},
    {"GraphNorm", "fiif", "f", graph_norm<Plain>},
    {"GraphNormReluAdd", "fiiff", "f", graph_norm<ReluAdd>},
    {"GraphNormEluAdd", "fiiff", "f", graph_norm<EluAdd>},
    {"NodeAGN", "fiiif", "f", agn<OnNodes, Plain>},
    {"NodeAGNReluAdd", "fiiiff", "f", agn<OnNodes, ReluAdd>},
    {"NodeAGNEluAdd", "fiiiff", "f", agn<OnNodes, EluAdd>},
    {"EdgeAGN", "fiiif", "f", agn<OnEdges, Plain>},
    {"EdgeAGNReluAdd", "fiiiff", "f", agn<OnEdges, ReluAdd>},
    {"EdgeAGNEluAdd", "fiiiff", "f", agn<OnEdges, EluAdd>},
    {},
};

}  // namespace gnnserve::GNNSERVE_SET

#if defined(GNNSERVE_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif
