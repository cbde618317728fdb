// Launches the kernels of GatedGCN's ops. docs/ops.md has their maths.
#pragma once

#include "node.h"
#include "norm_ops.h"

namespace gnnserve::cuda {

inline void gated_aggregate(Node& node) {
  const auto own = node.matrix("own");
  const auto like_own = [&](const char* name) {
    return node.matrix(name, own.rows, own.width).data;
  };
  const CheckedEdges edges = node.edge_index(own.rows);
  node.reduce(edges.target, own.width,
              Gate{
                  .own = own.data,
                  .at_target = like_own("at_target"),
                  .at_source = like_own("at_source"),
                  .message = like_own("message"),
                  .node_stride = own.width,
                  .edge = node.matrix("edge", edges.size, own.width).data,
                  .width = own.width,
                  .source = edges.source.entries(),
                  .nodes = node.output("nodes", own.rows, own.width).data,
                  .edges = node.output("edges", edges.size, own.width).data,
              });
}

// GatedLayer if `with_edges`, and otherwise GatedNodes.
template <bool with_edges>
void gated_layer(Node& node) {
  const auto edge = node.matrix("edge");
  const auto weight = node.matrix("weight", edge.width);
  const int64_t width = weight.width;
  const auto maps = node.matrix("maps", kAny, 4 * width);
  const CheckedEdges edges = node.edge_index(maps.rows, edge.rows);

  // The edges are mapped, updated and normalised in one matrix.
  const auto scratch = node.stream.allocate<float>(with_edges ? 0 : edge.rows * width);
  float* state = with_edges ? node.output("edges", edge.rows, width).data : scratch.get();
  node.stream.multiply(edge, weight, state);
  const auto map = [&](int number) { return maps.rows ? maps.data + number * width : nullptr; };
  node.reduce(edges.target, width,
              Gate{
                  .own = map(0),
                  .at_target = map(1),
                  .at_source = map(2),
                  .message = map(3),
                  .node_stride = maps.width,
                  .edge = state,
                  .width = width,
                  .source = edges.source.entries(),
                  .nodes = node.output("nodes", maps.rows, width).data,
                  .edges = with_edges ? state : nullptr,
              });
  if (with_edges) {
    agn_into(state, node, {state, edge.rows, width}, Rows::kEdges, maps.rows, Activation::kRelu);
  }
}

}  // namespace gnnserve::cuda
