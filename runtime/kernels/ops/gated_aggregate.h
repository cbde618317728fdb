// GatedAggregate: own, message, at_target, at_source [N, d], edge [E, d], edge_index [2, E]
//   -> nodes [N, d], edges [E, d]. For an edge u -> v:
//
//   edges    = edge + at_target[v] + at_source[u]
//   nodes[v] = own[v] + Σ sigmoid(edges) · message[u] / (Σ sigmoid(edges) + 1e-6)

inline void gated_aggregate(Call& call) {
  const auto own = call.matrix("own");
  const auto message = call.matrix("message", own.rows, own.width);
  const auto at_target = call.matrix("at_target", own.rows, own.width);
  const auto at_source = call.matrix("at_source", own.rows, own.width);
  const auto edge = call.matrix("edge", kAny, own.width);
  const Edges index = call.edges(edge.rows);
  index.source.check(own.rows);
  const Groups incoming(index.target, own.rows);
  const auto nodes = call.output(own.rows, own.width);
  const auto edges = call.output(edge.rows, own.width);

  incoming.each(call, own.width, [=](int64_t v, Rows rows) {
    across(own.width, [&](auto columns) {
      const Vec here = columns.load(at_target[v]);
      Vec received{}, gates{};
      for (int64_t from = 0; from < rows.size(); from += kSumBlock) {
        Vec block_gates{};
        received += sum(rows.part(from, kSumBlock), [&](int64_t e) {
          const int64_t u = index.source[e];
          const Vec state = columns.load(edge[e]) + here + columns.load(at_source[u]);
          columns.store(edges[e], state);
          const Vec gate = sigmoid(state);
          block_gates += gate;
          return gate * columns.load(message[u]);
        });
        gates += block_gates;
      }
      columns.store(nodes[v], columns.load(own[v]) + received / (gates + 1e-6f));
    });
  });
}
