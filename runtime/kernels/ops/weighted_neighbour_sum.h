// WeightedNeighbourSum: x [N, d], source [E], target [E], count, weight [E, heads] -> [count, d].
//
//   out[v] = Σ weight[e] · x[u] over the edges e = u -> v
//
// Each head scales d / heads columns.
#pragma once

#include <cstdint>

#include "../graph/incoming.h"
#include "../graph/neighbours.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/heads.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

inline void weighted_neighbour_sum(const Call& call) {
  const Neighbours graph(call);
  const auto weight = call.matrix("weight", graph.source.size);
  const Heads heads(weight.width, graph.x.width);
  const auto out = call.output("out", graph.count, graph.x.width);
  graph.for_each_tile(call, [&](Tile tile, Scratch& scratch) {
    const EdgeValues weights(scratch.first, tile.positions, heads.count);
    weights.gather(graph.incoming, tile.positions, weight);
    for_each_pack(out.width, [&](auto columns) {
      graph.for_each_node(
          tile.nodes, columns,
          [=, spread = heads.spread(columns)](int64_t v, Span positions, auto load) {
            columns.store(out[v], sum(positions, [=](int64_t position) {
                            return load(position) * spread(weights[position]);
                          }));
          });
    });
  });
}

GNNSERVE_END_TARGET
