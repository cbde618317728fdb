// Launches the kernels of the norm ops. docs/ops.md has their maths.
#pragma once

#include "node.h"

namespace gnnserve::cuda {

// Returns the last kernel of a norm of `x`, with its statistics and weights still to be filled in.
inline Normalise last_kernel(Node& node, Matrix<const float> x, float* out, Activation activation) {
  const bool has_residual = activation != Activation::kNone;
  const float* residual = has_residual ? node.matrix("residual", x.rows, x.width).data : nullptr;
  return {x.data, x.width, out, activation, residual};
}

// Adds the graph-wise statistics to `last`, and launches it.
inline void finish_norm(Node& node, Normalise last, Index& graph_of_row) {
  const Groups graphs = graph_of_row.groups(node.stream);
  const auto moments = node.stream.allocate<Moments>(graphs.count * last.width);
  node.reduce(graph_of_row, last.width,
              ColumnMoments{last.x, last.width, graphs, moments.get(), nullptr});
  last.of_graphs = moments.get();
  last.graph_of_row = graph_of_row.entries();
  node.stream.launch(graphs.size * last.width, last);
}

template <Activation activation>
void graph_norm(Node& node) {
  const auto x = node.matrix("x");
  Normalise last = last_kernel(node, x, node.output("out", x.rows, x.width).data, activation);
  last.graph_weights = node.matrix("weights", 3, x.width).data;
  finish_norm(node, last, node.index("batch", x.rows, node.count("count")));
}

enum class Rows { kNodes, kEdges };

// Writes the AGN of `x` to `out`, which may be x itself.
inline void agn_into(float* out, Node& node, Matrix<const float> x, Rows rows, int64_t nodes,
                     Activation activation) {
  const bool on_edges = rows == Rows::kEdges;
  const CheckedEdges edges = node.edge_index(nodes, on_edges ? x.rows : kAny);
  const int64_t graphs = node.count("count");
  Index& batch = node.index("batch", nodes, graphs);
  const auto weights = node.matrix("weights", 5, x.width);

  const auto of_rows = node.stream.allocate<Moments>(x.rows);
  node.stream.launch(x.rows * kWarpThreads, RowMoments{x.data, x.width, of_rows.get()});
  const auto pooled = node.stream.allocate<Moments>(nodes);
  node.reduce(edges.target, 1,
              PoolMoments{of_rows.get(), on_edges, edges.source.entries(), pooled.get()});

  Normalise last = last_kernel(node, x, out, activation);
  last.row_weights = weights[0];
  last.graph_weights = weights[2];
  last.of_rows = of_rows.get();
  last.pooled = pooled.get();
  last.node_of_row = on_edges ? edges.target.entries() : nullptr;
  finish_norm(node, last, on_edges ? node.index("batch", nodes, graphs, &edges.target) : batch);
}

template <Rows rows, Activation activation>
void agn(Node& node) {
  const auto x = node.matrix("x");
  const int64_t nodes = rows == Rows::kNodes ? x.rows : node.indices("batch").size;
  agn_into(node.output("out", x.rows, x.width).data, node, x, rows, nodes, activation);
}

}  // namespace gnnserve::cuda
