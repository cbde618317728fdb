// GatedAggregate: own, message, at_target, at_source [N, d], edge [E, d], edge_index [2, E]
//   -> nodes [N, d], edges [E, d]. For an edge u -> v:
//
//   edges    = edge + at_target[v] + at_source[u]
//   nodes[v] = own[v] + Σ sigmoid(edges) · message[u] / (Σ sigmoid(edges) + 1e-6)

struct Gating {
  Matrix<const float> own, message, at_target, at_source;  // Only their rows' starts count.
  Matrix<float> nodes;

  // before(place) and after(place) are an edge's rows of `edge` and `edges`. They may be one.
  template <typename Before, typename After>
  [[gnu::flatten]] void operator()(const Incoming& incoming, Span targets, Before before,
                                   After after) const {
    across_wide(nodes.width, [=, &incoming, *this](auto columns) {
      for (int64_t v : targets) {
        const auto here = columns.load(at_target[v]);
        const Span places = incoming.into(v);
        decltype(columns.load(nullptr)) received{}, gates{};
        for (int64_t from = 0; from < places.size(); from += kSumBlock) {
          decltype(gates) block_received{}, block_gates{};
          for (int64_t place : places.part(from, kSumBlock)) {
            const int64_t u = incoming.source(place);
            const auto state = columns.load(before(place)) + here + columns.load(at_source[u]);
            columns.store(after(place), state);
            const auto gate = each(sigmoid, state);
            block_gates += gate, block_received += gate * columns.load(message[u]);
          }
          received += block_received, gates += block_gates;
        }
        columns.store(nodes[v], columns.load(own[v]) + received / (gates + 1e-6f));
      }
    });
  }
};

inline void gated_aggregate(Call& call) {
  const auto own = call.matrix("own");
  const auto message = call.matrix("message", own.rows, own.width);
  const auto at_target = call.matrix("at_target", own.rows, own.width);
  const auto at_source = call.matrix("at_source", own.rows, own.width);
  const auto edge = call.matrix("edge", kAny, own.width);
  const Incoming incoming(call, call.edges(edge.rows), own.rows, own.rows);
  const Gating gate{own, message, at_target, at_source, call.output(own.rows, own.width)};
  const auto edges = call.output(edge.rows, own.width);

  const std::vector<Tile> tiles = incoming.tiles();
  each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    gate(
        incoming, tiles[tile].nodes,
        [&, edge](int64_t place) { return edge[incoming.edge(place)]; },
        [&, edges](int64_t place) { return edges[incoming.edge(place)]; });
  });
}
