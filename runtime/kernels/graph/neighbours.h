// What the ops that read each node's neighbours share.
#pragma once

#include <cstdint>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/buffer.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "incoming.h"
#include "tasks.h"

GNNSERVE_BEGIN_TARGET

// The inputs x, source, target and count, checked, with the edges in order of their targets.
class Neighbours {
 public:
  explicit Neighbours(const Call& call)
      : x(call.matrix("x")),
        source(call.indices("source")),
        target(call.indices("target", source.size)),
        count(call.count("count")),
        incoming(call, {source, target}, x.rows, count, -x.rows) {}

  // Runs visit(tile, scratch) for every tile.
  template <typename Visit>
  void for_each_tile(const Call& call, Visit visit) const {
    const std::vector<Tile> tiles = incoming.tiles();
    GNNSERVE_SET::for_each_tile(
        call, tiles.size(), [&](int64_t tile, Scratch& scratch) { visit(tiles[tile], scratch); });
  }

  // Runs visit(v, positions, load) for each node, where load(position) is these columns of a
  // neighbour.
  template <typename Columns, typename Visit>
  [[gnu::flatten]] void for_each_node(Span nodes, Columns columns, Visit visit) const {
    auto load = [=, x = x, &incoming = incoming](int64_t position) {
      incoming.prefetch(x, position, columns.at, sizeof columns.load(nullptr) / sizeof(float));
      return columns.load(x[incoming.source(position)]);
    };
    for (int64_t v : nodes) visit(v, incoming.positions_into(v), load);
  }

  const Matrix<const float> x;
  const Indices source, target;
  const int64_t count;
  const IncomingEdges incoming;
};

// A tile's value for each edge and head. `values[position]` points at one edge's values.
struct EdgeValues {
  EdgeValues(FloatBuffer& storage, Span positions, int64_t heads)
      : values(storage.reserve(positions.size(), heads)), first(positions.first) {}
  float* operator[](int64_t position) const { return values[position - first]; }

  void gather(const IncomingEdges& incoming, Span positions, Matrix<const float> by_edge) const {
    for_each_vector(values.width, [&](auto heads) {
      for (int64_t position : positions)
        heads.store((*this)[position], heads.load(by_edge[incoming.edge(position)]));
    });
  }

  Matrix<float> values;
  int64_t first;
};

GNNSERVE_END_TARGET
