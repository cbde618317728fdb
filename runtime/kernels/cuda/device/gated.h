// The Reducer of GatedGCN's message passing.
//
//   edges = edge + at_target[target] + at_source[source]
//   nodes = own + Σ sigmoid(edges) * message[source] / (Σ sigmoid(edges) + 1e-6)
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

struct Gate {
  struct State {
    float messages, gates;
  };
  static constexpr float kEpsilon = 1e-6f;

  const float *own, *at_target, *at_source, *message;
  int64_t node_stride;  // Of those four, which may stand side by side in one matrix.
  const float* edge;
  int64_t width;
  const int32_t* source;
  float* nodes;
  float* edges;  // It may be `edge`, or null if nothing reads the new edges.

  GNNSERVE_DEVICE State empty() const { return {0.0f, 0.0f}; }

  GNNSERVE_DEVICE State load(int64_t row, int64_t target, int64_t column) const {
    const int64_t from = source[row] * node_stride + column;
    const int64_t to = target * node_stride + column;
    const float state = edge[row * width + column] + at_target[to] + at_source[from];
    if (edges) edges[row * width + column] = state;
    const float gate = sigmoid(state);
    return {gate * message[from], gate};
  }

  GNNSERVE_DEVICE State merge(State a, State b) const {
    return {a.messages + b.messages, a.gates + b.gates};
  }

  GNNSERVE_DEVICE void store(State total, int64_t node, int64_t column, int64_t) const {
    const float received = total.messages / (total.gates + kEpsilon);
    nodes[node * width + column] = own[node * node_stride + column] + received;
  }
};

}  // namespace gnnserve::cuda
