// NodeAGN, EdgeAGN: x [N or E, d], edge_index [2, E], batch [N], count, weights [5, d] -> like x.
//
//   weights[0] · node-wise + weights[1] · adjacency-wise + weights[2] · graph-wise
//     + weights[3] · x + weights[4]
//
// The last two terms hold batch-wise normalisation, whose statistics are constants here.
#pragma once

#include <cstdint>
#include <vector>

#include "../graph/incoming.h"
#include "../graph/index_checks.h"
#include "../graph/moments.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/buffer.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

// The steps that NodeAGN and EdgeAGN share: measure, pool, merge and apply.
// A row is identified by its node's number, or by its edge's position in order of targets.
class Agn {
 public:
  Agn(int64_t rows, int64_t tiles, Matrix<const float> weights)
      : weights_(weights), graph_(tiles, weights.width), moments_(storage_.reserve(4, rows)) {}

  // Measures one tile's moments, by feature and by row.
  template <typename Row>
  void measure(int64_t tile, int64_t graph, Span rows, Row row) {
    graph_.measure(tile, graph, rows, row);
    row_moments(rows, row, weights_.width, moments_[kMean], moments_[kScale]);
  }

  // Pools each node's moments with those of its in-neighbours. A self-loop does not count it again.
  void pool_node_neighbours(Edges edges) {
    const float *mean = moments_[kMean], *variance = moments_[kScale];
    std::vector<PooledMoments> pools(moments_.width);
    for (int64_t e = 0; e < edges.target.size; ++e) {
      const int64_t u = edges.source[e], v = edges.target[e];
      if (u != v) pools[v].add(mean[u], variance[u]);
    }
    for (int64_t v = 0; v < moments_.width; ++v) {
      pools[v].add(mean[v], variance[v]);
      pools[v].write(moments_[kNeighbourMean][v], moments_[kNeighbourScale][v]);
    }
  }

  // Pools the moments of the edges that enter the same node.
  void pool_edges_by_target(const IncomingEdges& incoming, Span nodes) {
    for (int64_t v : nodes) {
      PooledMoments pool;
      float mean, variance;
      for (int64_t position : incoming.positions_into(v))
        pool.add(moments_[kMean][position], moments_[kScale][position]);
      pool.write(mean, variance);
      for (int64_t position : incoming.positions_into(v)) {
        moments_[kNeighbourMean][position] = mean;
        moments_[kNeighbourScale][position] = variance;
      }
    }
  }

  void merge(int64_t graphs) { graph_.merge(graphs, weights_[2]); }

  // Normalises one tile. `id` gives a row's number in x and out, which may be the same matrix.
  template <typename Id, typename Epilogue>
  void apply(int64_t tile, Span rows, Id id, Matrix<const float> x, Epilogue epilogue,
             Matrix<float> out) {
    for (float* scales : {moments_[kScale], moments_[kNeighbourScale]}) {
      for (int64_t row : rows) scales[row] = 1 / __builtin_sqrtf(scales[row] + kNormEpsilon);
    }
    for_each_pack(x.width, [=, moments = moments_, weights = weights_,
                            &graph = graph_](auto columns) {
      const auto mean = columns.load(graph.mean(tile)), gain = columns.load(graph.gain(tile));
      const auto node = columns.load(weights[0]), adjacency = columns.load(weights[1]);
      const auto scale = columns.load(weights[3]), shift = columns.load(weights[4]);
      for (int64_t row : rows) {
        const int64_t at = id(row);
        const auto value = columns.load(x[at]);
        auto mixed = value * scale + shift + (value - mean) * gain;
        mixed += (value - moments[kMean][row]) * moments[kScale][row] * node;
        mixed += (value - moments[kNeighbourMean][row]) * moments[kNeighbourScale][row] * adjacency;
        columns.store(out[at], epilogue(mixed, at, columns));
      }
    });
  }

 private:
  // The rows of `moments_`. A scale holds a variance at first.
  // `apply` turns it into 1 / √(variance + ε).
  enum { kMean, kScale, kNeighbourMean, kNeighbourScale };

  Matrix<const float> weights_;
  GraphMoments graph_;
  FloatBuffer storage_;
  Matrix<float> moments_;
};

template <typename Epilogue>
void node_agn(const Call& call) {
  const auto x = call.matrix("x");
  const Edges edges = call.edges("edge_index");
  const Indices batch = call.indices("batch", x.rows);
  check_range(edges.source, x.rows);
  check_range(edges.target, x.rows);
  const int64_t graphs = call.count("count");
  const std::vector<Span> tiles = tiles_within_graphs(batch, graphs);
  Agn agn(x.rows, tiles.size(), call.matrix("weights", 5, x.width));
  const Epilogue epilogue(call, x);
  const auto out = call.output("out", x.rows, x.width);

  for_each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    agn.measure(tile, batch[tiles[tile].first], tiles[tile], [=](int64_t row) { return x[row]; });
  });
  agn.pool_node_neighbours(edges);
  agn.merge(graphs);
  for_each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    agn.apply(
        tile, tiles[tile], [](int64_t row) { return row; }, x, epilogue, out);
  });
}

// Normalises x into out. prepare(tile) comes first for each tile, and may write its rows of x.
template <typename Epilogue, typename Prepare>
void normalise_edges(const Call& call, const IncomingEdges& incoming, Indices batch, int64_t graphs,
                     Matrix<const float> weights, Matrix<const float> x, Epilogue epilogue,
                     Matrix<float> out, Prepare prepare) {
  check_range(batch, graphs);
  const std::vector<Tile> tiles = incoming.tiles(batch.data);
  Agn agn(x.rows, tiles.size(), weights);
  auto edge = [&](int64_t position) { return incoming.edge(position); };
  for_each_tile(call, tiles.size(), [&](int64_t number, Scratch&) {
    const Tile tile = tiles[number];
    prepare(tile);
    agn.measure(number, batch[tile.nodes.first], tile.positions,
                [=](int64_t position) { return x[edge(position)]; });
    agn.pool_edges_by_target(incoming, tile.nodes);
  });
  agn.merge(graphs);
  for_each_tile(call, tiles.size(), [&](int64_t number, Scratch&) {
    agn.apply(number, tiles[number].positions, edge, x, epilogue, out);
  });
}

template <typename Epilogue>
void edge_agn(const Call& call) {
  const auto x = call.matrix("x");
  const Edges edges = call.edges("edge_index", x.rows);
  const Indices batch = call.indices("batch");
  const IncomingEdges incoming(call, edges, batch.size, batch.size);
  const int64_t graphs = call.count("count");
  const auto weights = call.matrix("weights", 5, x.width);
  const Epilogue epilogue(call, x);
  normalise_edges(call, incoming, batch, graphs, weights, x, epilogue,
                  call.output("out", x.rows, x.width), [](Tile) {});
}

GNNSERVE_END_TARGET
