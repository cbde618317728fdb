// NeighbourSum, NeighbourMean, NeighbourMax, NeighbourMin:
//   x [N, d], source [E], target [E], count -> [count, d], the reduction of x[source] by target.
//
// Gathering and reducing in one pass writes no E x d tensor. As in Gather, a negative source counts
// from the end.
#pragma once

#include <cstdint>

#include "../graph/incoming.h"
#include "../graph/neighbours.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

template <typename Reduction>
void neighbour_reduce(const Call& call) {
  const Neighbours graph(call);
  const auto out = call.output("out", graph.count, graph.x.width);
  graph.for_each_tile(call, [&](Tile tile, Scratch&) {
    for_each_pack(out.width, [&](auto columns) {
      graph.for_each_node(tile.nodes, columns, [=](int64_t v, Span positions, auto load) {
        columns.store(out[v],
                      positions.size() ? Reduction::of(positions, load) : decltype(load(0)){});
      });
    });
  });
}

GNNSERVE_END_TARGET
