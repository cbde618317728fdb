// WithSelfLoops: edge_index [2, E], count -> source, target.
//
// As in PyG, the result is the edges that are not self-loops, in their order, and then one
// self-loop for each node.
#pragma once

#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

inline void with_self_loops(const Call& call) {
  const Edges edges = call.edges("edge_index");
  const int64_t count = call.count("count");
  int64_t kept = 0;
  for (int64_t e = 0; e < edges.source.size; ++e) kept += edges.source[e] != edges.target[e];
  int64_t* source = call.output_indices("source", {kept + count});
  int64_t* target = call.output_indices("target", {kept + count});
  // Every edge is written, and the next one overwrites a self-loop. That needs no branch.
  for (int64_t e = 0, at = 0; at < kept; ++e) {
    source[at] = edges.source[e];
    target[at] = edges.target[e];
    at += edges.source[e] != edges.target[e];
  }
  for (int64_t node = 0; node < count; ++node) source[kept + node] = target[kept + node] = node;
}

GNNSERVE_END_TARGET
