// ScaledNeighbourSum: x [N, d], source [E], target [E], count, source_scale [N, 1],
//   target_scale [count, 1], epilogue [2, d] -> [count, d].
//
// This is GCN's D^-½ A D^-½ x, with no weight stored for an edge. A sum over no edges is 0.
//
//   out[v] = epilogue(target_scale[v] · Σ source_scale[u] · x[u])
#pragma once

#include <cstdint>

#include "../graph/incoming.h"
#include "../graph/neighbours.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "epilogue.h"

GNNSERVE_BEGIN_TARGET

inline void scaled_neighbour_sum(const Call& call) {
  const Neighbours graph(call);
  const float* source_scale = call.matrix("source_scale", graph.x.rows, 1).data;
  const float* target_scale = call.matrix("target_scale", graph.count, 1).data;
  const BiasAndFloor epilogue(call, graph.x);
  const auto out = call.output("out", graph.count, graph.x.width);
  graph.for_each_tile(call, [&](Tile tile, Scratch& scratch) {
    float* scale = scratch.first.reserve(tile.positions.size());
    for (int64_t position : tile.positions)
      scale[position - tile.positions.first] = source_scale[graph.incoming.source(position)];
    for_each_pack(out.width, [&](auto columns) {
      graph.for_each_node(tile.nodes, columns, [=](int64_t v, Span positions, auto load) {
        const auto total = sum(positions, [=](int64_t position) {
          return load(position) * scale[position - tile.positions.first];
        });
        columns.store(out[v],
                      epilogue(total * (positions.size() ? target_scale[v] : 0), v, columns));
      });
    });
  });
}

GNNSERVE_END_TARGET
