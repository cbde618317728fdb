// Launches the kernels of the segment, neighbour and attention ops. docs/ops.md has their maths.
#pragma once

#include <stdexcept>
#include <string>

#include "node.h"

namespace gnnserve::cuda {

template <Combination kind>
void segment_reduce(Node& node) {
  const auto values = node.matrix("values");
  const int64_t count = node.count("count");
  Index& index = node.index("index", values.rows, count);
  const auto out = node.output("out", count, values.width);
  node.reduce(index, values.width, Combine{kind, values.data, values.width, out.data});
}

inline void segment_variance(Node& node) {
  const auto values = node.matrix("values");
  const int64_t count = node.count("count");
  Index& index = node.index("index", values.rows, count);
  const auto out = node.output("out", count, values.width);
  const Groups groups = index.groups(node.stream);
  node.reduce(index, values.width,
              ColumnMoments{values.data, values.width, groups, nullptr, out.data});
}

// Writes the softmax of `logits` within each segment to `out`, which may be the logits themselves.
inline void softmax_into(float* out, Node& node, Matrix<const float> logits, Index& index) {
  const int64_t count = index.groups(node.stream).count;
  const auto sums = node.stream.allocate<ExpSum>(count * logits.width);
  node.reduce(index, logits.width, SumExps{logits.data, logits.width, sums.get()});
  node.stream.launch(logits.rows * logits.width,
                     Softmax{logits.data, logits.width, index.entries(), sums.get(), out});
}

inline void segment_softmax(Node& node) {
  const auto values = node.matrix("values");
  Index& index = node.index("index", values.rows, node.count("count"));
  softmax_into(node.output("out", values.rows, values.width).data, node, values, index);
}

inline void sort_edges(Node& node) {
  const int64_t count = node.count("count");
  const CheckedEdges edges = node.source_and_target(count, count);
  node.stream.launch(edges.size,
                     WriteSortedEdges{edges.target.groups(node.stream), edges.source.entries(),
                                      node.output_indices("sorted_source", {edges.size}),
                                      node.output_indices("sorted_target", {edges.size}),
                                      node.output_indices("order", {edges.size})});
}

// The inputs that every neighbour op has, and the reduction that it goes on to fill in.
struct Neighbours {
  Neighbours(Node& node, Combination kind)
      : node(node),
        x(node.matrix("x")),
        count(node.count("count")),
        edges(node.source_and_target(x.rows, count)),
        combine{kind, x.data, x.width, node.output("out", count, x.width).data,
                edges.source.entries()} {}

  // Returns `heads`, which the input `name` has, if the columns of x can be shared among them.
  int64_t checked_heads(const char* name, int64_t heads) const {
    if (heads > 0 && x.width % heads == 0) return heads;
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(heads) +
                                " heads, but they must divide " + std::to_string(x.width));
  }

  void reduce() const { node.reduce(edges.target, x.width, combine); }

  void reduce_with_epilogue() {
    combine.epilogue = node.matrix("epilogue", 2, x.width).data;
    reduce();
  }

  // Sums with the softmax of `logits` [edges, heads] as weights, which it writes to `weights`.
  void attend(const float* logits, int64_t heads, float* weights) {
    softmax_into(weights, node, {logits, edges.size, heads}, edges.target);
    combine.weight = weights;
    combine.heads = heads;
    reduce_with_epilogue();
  }

  Node& node;
  Matrix<const float> x;
  int64_t count;
  CheckedEdges edges;
  Combine combine;
};

template <Combination kind>
void neighbour_reduce(Node& node) {
  Neighbours(node, kind).reduce();
}

inline void weighted_neighbour_sum(Node& node) {
  Neighbours sum(node, Combination::kSum);
  const auto weight = node.matrix("weight", sum.edges.size);
  sum.combine.weight = weight.data;
  sum.combine.heads = sum.checked_heads("weight", weight.width);
  sum.reduce();
}

inline void scaled_neighbour_sum(Node& node) {
  Neighbours sum(node, Combination::kSum);
  sum.combine.source_scale = node.matrix("source_scale", sum.x.rows, 1).data;
  sum.combine.target_scale = node.matrix("target_scale", sum.count, 1).data;
  sum.reduce_with_epilogue();
}

inline void attention_sum(Node& node) {
  Neighbours sum(node, Combination::kSum);
  const auto logits = node.matrix("logits", sum.edges.size);
  const int64_t heads = sum.checked_heads("logits", logits.width);
  const auto weights = node.stream.allocate<float>(sum.edges.size * heads);
  sum.attend(logits.data, heads, weights.get());
}

// The attention ops that compute their own logits.
template <Attention kind>
void computed_attention_sum(Node& node) {
  Neighbours sum(node, Combination::kSum);
  Logits logits{kind, sum.edges.source.entries(), sum.edges.target.entries()};
  if (kind == Attention::kDynamic) {
    logits.heads = sum.checked_heads("attention", node.matrix("attention").rows);
    logits.columns = sum.x.width / logits.heads;
    logits.attention = node.matrix("attention", logits.heads, logits.columns).data;
    logits.at_source = sum.x.data;
    logits.at_target = node.matrix("x_target", sum.count, sum.x.width).data;
  } else {
    const auto at_source = node.matrix("source_logits", sum.x.rows);
    logits.heads = sum.checked_heads("source_logits", at_source.width);
    logits.at_source = at_source.data;
  }
  if (kind == Attention::kAdditive) {
    logits.at_target = node.matrix("target_logits", sum.count, logits.heads).data;
  }
  if (kind == Attention::kSource) {
    logits.offset = node.matrix("offset", sum.edges.size, 1).data;
  } else {
    logits.slope = node.matrix("slope", 1, 1).data;
  }
  const auto buffer = node.stream.allocate<float>(sum.edges.size * logits.heads);
  logits.out = buffer.get();
  node.stream.launch(sum.edges.size * logits.heads, logits);
  sum.attend(logits.out, logits.heads, logits.out);
}

}  // namespace gnnserve::cuda
