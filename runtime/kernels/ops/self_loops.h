// WithSelfLoops: edge_index [2, E], count -> source, target.
//
// The edges that are no self-loops, in their order, and then a loop on each node, as PyG has it.

inline void with_self_loops(Call& call) {
  const Edges edges = call.edges();
  const int64_t count = call.count("count");
  int64_t kept = 0;
  for (int64_t e = 0; e < edges.source.size; ++e) kept += edges.source[e] != edges.target[e];
  int64_t *source = call.output_indices({kept + count}),
          *target = call.output_indices({kept + count});
  for (int64_t e = 0, at = 0; at < kept; ++e) {
    source[at] = edges.source[e], target[at] = edges.target[e];
    at += edges.source[e] != edges.target[e];
  }
  for (int64_t node = 0; node < count; ++node) source[kept + node] = target[kept + node] = node;
}
