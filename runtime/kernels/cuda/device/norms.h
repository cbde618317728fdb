// Means and variances, and the norms that are made of them.
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

// Some values' count, mean, and sum of squared distances from that mean.
struct Moments {
  float count, mean, squares;

  GNNSERVE_DEVICE float variance() const { return count > 0.0f ? squares / count : 0.0f; }

  GNNSERVE_DEVICE float standardise(float value) const {
    constexpr float kEpsilon = 1e-5f;
    return (value - mean) / sqrtf(variance() + kEpsilon);
  }

  // Returns the moments of both sets of values. Unlike E[x²] - E[x]², this does not cancel.
  GNNSERVE_DEVICE Moments with(Moments other) const {
    if (other.count == 0.0f) return *this;
    const float share = other.count / (count + other.count);
    const float gap = other.mean - mean;
    const float between = gap * (gap * (count * share));
    return {count + other.count, mean + gap * share, squares + other.squares + between};
  }
};

// The Reducer that finds the moments of each column of each segment. Either output may be null.
struct ColumnMoments {
  using State = Moments;

  const float* values;
  int64_t width;
  Groups groups;
  Moments* moments;
  float* variances;

  // Values are taken relative to their segment's first, so that a large mean costs no digits.
  GNNSERVE_DEVICE float origin(int64_t segment, int64_t column) const {
    return values[groups.rows[groups.starts[segment]] * width + column];
  }

  GNNSERVE_DEVICE Moments empty() const { return {0.0f, 0.0f, 0.0f}; }
  GNNSERVE_DEVICE Moments merge(Moments a, Moments b) const { return a.with(b); }

  GNNSERVE_DEVICE Moments load(int64_t row, int64_t segment, int64_t column) const {
    return {1.0f, values[row * width + column] - origin(segment, column), 0.0f};
  }

  GNNSERVE_DEVICE void store(Moments total, int64_t segment, int64_t column, int64_t rows) const {
    if (rows) total.mean += origin(segment, column);
    if (moments) moments[segment * width + column] = total;
    if (variances) variances[segment * width + column] = total.variance();
  }
};

// Finds the moments of each row, counting the whole row as 1. One warp for each row.
struct RowMoments {
  const float* values;
  int64_t width;
  Moments* out;

  GNNSERVE_DEVICE void operator()(int64_t thread) const;
};

// The Reducer, of one column, that pools rows' moments over the edges that enter each node.
struct PoolMoments {
  using State = Moments;

  const Moments* of_rows;
  // If the rows are nodes, each counts itself once, and then the sources of its edges that are not
  // self-loops.
  bool rows_are_edges;
  const int32_t* source;
  Moments* out;

  GNNSERVE_DEVICE Moments empty() const { return {0.0f, 0.0f, 0.0f}; }
  GNNSERVE_DEVICE Moments merge(Moments a, Moments b) const { return a.with(b); }

  GNNSERVE_DEVICE Moments load(int64_t edge, int64_t node, int64_t) const {
    if (rows_are_edges) return of_rows[edge];
    return source[edge] == node ? empty() : of_rows[source[edge]];
  }

  GNNSERVE_DEVICE void store(Moments total, int64_t node, int64_t, int64_t) const {
    out[node] = rows_are_edges ? total : total.with(of_rows[node]);
  }
};

enum class Activation { kNone, kRelu, kElu };

// Sums the weighted norms of x, as GraphNorm and AGN do. `out` may be `x`.
// One thread for each element.
struct Normalise {
  const float* x;
  int64_t width;
  float* out;
  Activation activation;
  const float* residual;  // Added after an activation.

  const float* graph_weights = nullptr;  // [3, width]: of the graph-wise norm, of x, and of 1.
  const Moments* of_graphs = nullptr;    // [graphs, width]
  const int32_t* graph_of_row = nullptr;

  // AGN's further terms.
  const float* row_weights = nullptr;  // [2, width]: of the node-wise and adjacency-wise norms.
  const Moments* of_rows = nullptr;
  const Moments* pooled = nullptr;       // [nodes]
  const int32_t* node_of_row = nullptr;  // Null if the rows are the nodes.

  GNNSERVE_DEVICE void operator()(int64_t element) const {
    const int64_t row = element / width, column = element % width;
    const float value = x[element];
    const Moments graph = of_graphs[graph_of_row[row] * width + column];
    float sum = graph_weights[column] * graph.standardise(value);
    sum += graph_weights[width + column] * value + graph_weights[2 * width + column];
    if (row_weights) {
      const Moments neighbourhood = pooled[node_of_row ? node_of_row[row] : row];
      sum += row_weights[column] * of_rows[row].standardise(value);
      sum += row_weights[width + column] * neighbourhood.standardise(value);
    }
    if (activation != Activation::kNone) {
      if (sum < 0.0f) sum = activation == Activation::kElu ? expm1f(sum) : 0.0f;
      sum += residual[element];
    }
    out[element] = sum;
  }
};

}  // namespace gnnserve::cuda
