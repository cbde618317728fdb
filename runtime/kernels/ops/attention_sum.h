// Edge softmax with its weighted sum: x [N, d], source [E], target [E], count, the inputs of the
// logits, epilogue [2, d] -> [count, d]. Each head takes d / heads columns.
//
//   out[v] = epilogue(Σ softmax(logits)[e] · x[u]) over the edges e = u -> v
//
// The ops differ in their logits, which each class below writes for one tile. LeakyRelu(s) is
// max(s, slope · s).
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "../graph/incoming.h"
#include "../graph/neighbours.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/buffer.h"
#include "../simd/heads.h"
#include "../simd/maths.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "epilogue.h"

GNNSERVE_BEGIN_TARGET

// AttentionSum: logits [E, heads], as given.
struct GivenLogits {
  Matrix<const float> given;
  GivenLogits(const Call& call, const Neighbours& graph)
      : given(call.matrix("logits", graph.source.size)) {}
  int64_t heads() const { return given.width; }
  void write(const Neighbours& graph, Tile tile, EdgeValues logits, FloatBuffer&) const {
    logits.gather(graph.incoming, tile.positions, given);
  }
};

// SourceAttentionSum (DiagGCN): source_logits [N, heads], offset [E, 1]
// give source_logits[u] + offset[e].
struct SourceLogits {
  Matrix<const float> source_logits, offset;
  SourceLogits(const Call& call, const Neighbours& graph)
      : source_logits(call.matrix("source_logits", graph.x.rows)),
        offset(call.matrix("offset", graph.source.size, 1)) {}
  int64_t heads() const { return source_logits.width; }
  void write(const Neighbours& graph, Tile tile, EdgeValues logits, FloatBuffer&) const {
    for_each_vector(heads(), [&, *this](auto heads) {
      for (int64_t position : tile.positions) {
        heads.store(logits[position], heads.load(source_logits[graph.incoming.source(position)]) +
                                          offset.data[graph.incoming.edge(position)]);
      }
    });
  }
};

// AdditiveAttentionSum (GAT): source_logits [N, heads], target_logits [count, heads], slope [1, 1]
// give LeakyRelu(source_logits[u] + target_logits[v]).
struct AdditiveLogits {
  Matrix<const float> source_logits, target_logits;
  float slope;
  AdditiveLogits(const Call& call, const Neighbours& graph)
      : source_logits(call.matrix("source_logits", graph.x.rows)),
        target_logits(call.matrix("target_logits", graph.count, source_logits.width)),
        slope(*call.matrix("slope", 1, 1).data) {}
  int64_t heads() const { return source_logits.width; }
  void write(const Neighbours& graph, Tile tile, EdgeValues logits, FloatBuffer&) const {
    for_each_vector(heads(), [&, *this](auto heads) {
      for (int64_t v : tile.nodes) {
        const Vec here = heads.load(target_logits[v]);
        for (int64_t position : graph.incoming.positions_into(v)) {
          heads.store(
              logits[position],
              leaky_relu(heads.load(source_logits[graph.incoming.source(position)]) + here, slope));
        }
      }
    });
  }
};

// DynamicAttentionSum (GATv2): x_target [count, d], attention [heads, d / heads], slope [1, 1]
// give attention · LeakyRelu(x[u] + x_target[v]) for each head.
struct DynamicLogits {
  Matrix<const float> x_target, attention;
  float slope;
  DynamicLogits(const Call& call, const Neighbours& graph)
      : x_target(call.matrix("x_target", graph.count, graph.x.width)),
        attention(call.matrix("attention")),
        slope(*call.matrix("slope", 1, 1).data) {
    if (attention.rows * attention.width != graph.x.width) {
      throw std::invalid_argument("attention must have as many values as a row of x");
    }
  }
  int64_t heads() const { return attention.rows; }
  void write(const Neighbours& graph, Tile tile, EdgeValues logits, FloatBuffer& storage) const {
    // A register for each edge and head, whose lanes are summed at the end.
    const int64_t count = tile.positions.size() * heads();
    float* products = storage.reserve((count + kLanes) * kLanes);
    if (!attention.width) std::memset(products, 0, count * sizeof(Vec));
    for_each_vector(attention.width, [&, *this](auto columns) {
      float* slot = products;
      for (int64_t v : tile.nodes) {
        for (int64_t position : graph.incoming.positions_into(v)) {
          if (!columns.at) graph.incoming.prefetch(graph.x, position, 0, graph.x.width);
          const float *sent = graph.x[graph.incoming.source(position)], *here = x_target[v];
          for (int64_t at = 0; at < x_target.width; at += attention.width, slot += kLanes) {
            const Vec mixed = leaky_relu(columns.load(sent + at) + columns.load(here + at), slope);
            const Vec product = mixed * columns.load(attention.data + at);
            FullVector{0}.store(slot, columns.at ? FullVector{0}.load(slot) + product : product);
          }
        }
      }
    });
    sum_each(products, count, logits.values.data);
  }
};

// Writes each edge's weight: e^(its logit - the largest logit into its target).
inline void exponentiate(const IncomingEdges& incoming, Tile tile, EdgeValues logits,
                         EdgeValues weights) {
  for_each_vector(logits.values.width, [&](auto heads) {
    for (int64_t v : tile.nodes) {
      Vec largest = splat(-INFINITY);  // A NaN need not win here, as it spoils the sum anyway.
      for (int64_t position : incoming.positions_into(v))
        largest = at_least(largest, heads.load(logits[position]));
      for (int64_t position : incoming.positions_into(v))
        heads.store(weights[position], heads.load(logits[position]) - largest);
    }
  });
  float* flat = weights.values.data;
  for_each_vector(weights.values.rows * weights.values.width,
                  [=](auto lanes) { lanes.store(flat, softmax_weight(lanes.load(flat))); });
}

template <typename Logits>
void attention_sum(const Call& call) {
  const Neighbours graph(call);
  const Logits form(call, graph);
  const Heads heads(form.heads(), graph.x.width);
  const BiasAndFloor epilogue(call, graph.x);
  const auto out = call.output("out", graph.count, graph.x.width);

  graph.for_each_tile(call, [&](Tile tile, Scratch& scratch) {
    const EdgeValues logits(scratch.first, tile.positions, heads.count);
    const EdgeValues weights(scratch.second, tile.positions, heads.count);
    form.write(graph, tile, logits, scratch.third);
    exponentiate(graph.incoming, tile, logits, weights);
    for_each_pack(out.width, [&](auto columns) {
      graph.for_each_node(
          tile.nodes, columns,
          [=, spread = heads.spread(columns)](int64_t v, Span positions, auto load) {
            decltype(load(0)) received{}, total{};
            for (int64_t from = 0; from < positions.size(); from += kSumBlock) {
              decltype(total) block_received{}, block_total{};
              for (int64_t position : positions.part(from, kSumBlock)) {
                const auto weight = spread(weights[position]);
                block_received += load(position) * weight;
                block_total += weight;
              }
              received += block_received;
              total += block_total;
            }
            columns.store(out[v],
                          epilogue(positions.size() ? received / total : received, v, columns));
          });
    });
  });
}

GNNSERVE_END_TARGET
