// The GatedGCN fusion: all of one layer's work on edges in one op.
//
// For a tile of edges it applies the edges' linear map, then GatedAggregate (gated_aggregate.h),
// and then measures the edges for their norm. The tile stays in cache throughout, so no E x d
// tensor is written in between. export/rewrites/gated.py is the rule that makes these nodes,
// and gives the layer's equations.
//
// GatedNodes: maps [N, 4d], edge [E, k], weight [k, d], edge_index [2, E] -> nodes [N, d].
//   `maps` holds GatedAggregate's own, at_target, at_source and message side by side.
//   Its `edge` is edge · weight.
// GatedLayer: the same, then batch, count, weights [5, d] and residual [E, d]
//   -> nodes, and EdgeAGNReluAdd of the edges.
//   `weights` holds the norm's five weights for each column. They multiply the node-wise,
//   adjacency-wise and graph-wise norms of an edge's state, the state itself, and 1. The last two
//   hold the batch norm. See agn.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "../graph/incoming.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/product.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "agn.h"
#include "epilogue.h"
#include "gated_aggregate.h"

GNNSERVE_BEGIN_TARGET

// The inputs of a layer, and the work on one tile that GatedNodes and GatedLayer share.
class GatedTiles {
 public:
  explicit GatedTiles(const Call& call)
      : maps(call.matrix("maps")),
        edge(call.matrix("edge")),
        weight(call.matrix("weight", edge.width, maps.width / 4)),
        incoming(call, call.edges("edge_index", edge.rows), maps.rows, maps.rows) {
    if (maps.width % 4) throw std::invalid_argument("the width of maps must divide by 4");
    gate_ = {map(kOwn), map(kMessage), map(kAtTarget), map(kAtSource),
             call.output("nodes", maps.rows, weight.width)};
  }

  // Writes the tile's nodes, and each of its edges' states to state(position).
  template <typename State>
  void run(Tile tile, State state) const {
    // In a large graph, prefetch during the product, which leaves the load units partly idle.
    constexpr int64_t kPrefetchDistance = 12, kCachedFloats = 1 << 20;
    const bool large = edge.rows * weight.width > kCachedFloats;
    auto input = [=, &incoming = incoming, edge = edge, senders = map(kAtSource),
                  width = weight.width](int64_t position) {
      if (large) {
        const int64_t next = std::min(position + kPrefetchDistance, edge.rows - 1);
        for (int64_t at = 0; at < edge.width; at += kCacheLineFloats)
          __builtin_prefetch(edge[incoming.edge(next)] + at);
        for (int64_t at = 0; at < width; at += kCacheLineFloats) {
          __builtin_prefetch(senders[incoming.source(position)] + at, 0, 2);
          __builtin_prefetch(senders[incoming.source(position)] + width + at, 0, 2);
          __builtin_prefetch(state(position) + at, 1);
        }
      }
      return edge[incoming.edge(position)];
    };
    for_each_pack(weight.width, [&](auto columns) {
      multiply(tile.positions, input, weight, columns,
               [=](int64_t position, auto product) { columns.store(state(position), product); });
    });
    gate_(incoming, tile.nodes, state, state);
  }

  const Matrix<const float> maps, edge, weight;
  const IncomingEdges incoming;

 private:
  enum { kOwn, kAtTarget, kAtSource, kMessage };

  // Returns one of the four column ranges of `maps`.
  Matrix<const float> map(int number) const {
    return {maps.data + number * weight.width, maps.rows, maps.width};
  }

  Gating gate_;
};

inline void gated_nodes(const Call& call) {
  const GatedTiles layer(call);
  const std::vector<Tile> tiles = layer.incoming.tiles();
  for_each_tile(call, tiles.size(), [&](int64_t number, Scratch& scratch) {
    const Tile tile = tiles[number];
    const auto states = scratch.first.reserve(tile.positions.size(), layer.weight.width);
    layer.run(tile, [=](int64_t position) { return states[position - tile.positions.first]; });
  });
}

inline void gated_layer(const Call& call) {
  const GatedTiles layer(call);
  const Indices batch = call.indices("batch", layer.maps.rows);
  const int64_t graphs = call.count("count");
  const auto weights = call.matrix("weights", 5, layer.weight.width);
  const auto edges = call.output("edges", layer.edge.rows, layer.weight.width);
  const ReluAdd epilogue(call, edges);
  normalise_edges(
      call, layer.incoming, batch, graphs, weights, edges, epilogue, edges, [&](Tile tile) {
        layer.run(tile,
                  [&, edges](int64_t position) { return edges[layer.incoming.edge(position)]; });
      });
}

GNNSERVE_END_TARGET
