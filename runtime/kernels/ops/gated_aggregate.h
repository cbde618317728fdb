// The message passing of a GatedGCN layer.
//
// GatedAggregate: own, message, at_target, at_source [N, d], edge [E, d], edge_index [2, E]
//   -> nodes [N, d], edges [E, d]. For an edge u -> v:
//
//   edges    = edge + at_target[v] + at_source[u]
//   nodes[v] = own[v] + Σ sigmoid(edges) · message[u] / (Σ sigmoid(edges) + 1e-6)
#pragma once

#include <cstdint>
#include <vector>

#include "../graph/incoming.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/maths.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

// Computes both equations for one tile of nodes.
struct Gating {
  // These may be column ranges of one wider matrix. Their `width` is then its width.
  Matrix<const float> own, message, at_target, at_source;
  Matrix<float> nodes;

  // before(position) points at an edge's row of `edge`, and after(position) at its row of `edges`.
  // They may be the same row.
  template <typename Before, typename After>
  [[gnu::flatten]] void operator()(const IncomingEdges& incoming, Span targets, Before before,
                                   After after) const {
    for_each_pack(nodes.width, [=, &incoming, *this](auto columns) {
      for (int64_t v : targets) {
        const auto here = columns.load(at_target[v]);
        const Span positions = incoming.positions_into(v);
        decltype(columns.load(nullptr)) received{}, gates{};
        for (int64_t from = 0; from < positions.size(); from += kSumBlock) {
          decltype(gates) block_received{}, block_gates{};
          for (int64_t position : positions.part(from, kSumBlock)) {
            const int64_t u = incoming.source(position);
            const auto state = columns.load(before(position)) + here + columns.load(at_source[u]);
            columns.store(after(position), state);
            const auto gate = map_vectors(gate_sigmoid, state);
            block_gates += gate;
            block_received += gate * columns.load(message[u]);
          }
          received += block_received;
          gates += block_gates;
        }
        columns.store(nodes[v], columns.load(own[v]) + received / (gates + 1e-6f));
      }
    });
  }
};

inline void gated_aggregate(const Call& call) {
  const auto own = call.matrix("own");
  const auto message = call.matrix("message", own.rows, own.width);
  const auto at_target = call.matrix("at_target", own.rows, own.width);
  const auto at_source = call.matrix("at_source", own.rows, own.width);
  const auto edge = call.matrix("edge", kAny, own.width);
  const IncomingEdges incoming(call, call.edges("edge_index", edge.rows), own.rows, own.rows);
  const Gating gate{own, message, at_target, at_source, call.output("nodes", own.rows, own.width)};
  const auto edges = call.output("edges", edge.rows, own.width);

  const std::vector<Tile> tiles = incoming.tiles();
  for_each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    gate(
        incoming, tiles[tile].nodes,
        [&, edge](int64_t position) { return edge[incoming.edge(position)]; },
        [&, edges](int64_t position) { return edges[incoming.edge(position)]; });
  });
}

GNNSERVE_END_TARGET
