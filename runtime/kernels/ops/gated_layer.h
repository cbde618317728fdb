// GatedAggregate with the edges' linear map before it, and their norm after it. A tile of edges
// stays in cache from the product to the norm's statistics, and no E x d tensor lies in between.
//
// GatedNodes: maps [N, 4d], edge [E, k], weight [k, d], edge_index [2, E] -> nodes [N, d].
//   `maps` holds own, at_target, at_source and message side by side, and edge · weight is the edge.
// GatedLayer: the same, then batch, count, weights [5, d] and residual [E, d]
//   -> nodes, and EdgeAGNReluAdd of the edges.

class GatedTiles {
 public:
  explicit GatedTiles(Call& call)
      : maps(call.matrix("maps")),
        edge(call.matrix("edge")),
        weight(call.matrix("weight", edge.width, maps.width / 4)),
        incoming(call, call.edges(edge.rows), maps.rows, maps.rows) {
    if (maps.width % 4) throw std::invalid_argument("the width of maps must divide by 4");
    gate_ = {map(0), map(3), map(1), map(2), call.output(maps.rows, weight.width)};
  }

  // Writes the tile's nodes, and each of its edges' states to state(place).
  template <typename State>
  void run(Tile tile, State state) const {
    // Memory is asked for a few rows ahead of the product, which has loads to spare.
    constexpr int64_t kAhead = 12, kCachedFloats = 1 << 20;
    const bool large = edge.rows * weight.width > kCachedFloats;
    auto input = [=, &incoming = incoming, edge = edge, senders = map(2),
                  width = weight.width](int64_t place) {
      if (large) {
        const int64_t next = std::min(place + kAhead, edge.rows - 1);
        for (int64_t at = 0; at < edge.width; at += kLineFloats)
          __builtin_prefetch(edge[incoming.edge(next)] + at);
        for (int64_t at = 0; at < width; at += kLineFloats) {
          __builtin_prefetch(senders[incoming.source(place)] + at, 0, 2);
          __builtin_prefetch(senders[incoming.source(place)] + width + at, 0, 2);
          __builtin_prefetch(state(place) + at, 1);
        }
      }
      return edge[incoming.edge(place)];
    };
    across_wide(weight.width, [&](auto columns) {
      multiply(tile.places, input, weight, columns,
               [=](int64_t place, auto product) { columns.store(state(place), product); });
    });
    gate_(incoming, tile.nodes, state, state);
  }

  const Matrix<const float> maps, edge, weight;
  const Incoming incoming;

 private:
  Matrix<const float> map(int number) const {
    return {maps.data + number * weight.width, maps.rows, maps.width};
  }

  Gating gate_;
};

inline void gated_nodes(Call& call) {
  const GatedTiles layer(call);
  const std::vector<Tile> tiles = layer.incoming.tiles();
  each_tile(call, tiles.size(), [&](int64_t number, Scratch& scratch) {
    const Tile tile = tiles[number];
    const auto states = scratch.first.reserve(tile.places.size(), layer.weight.width);
    layer.run(tile, [=](int64_t place) { return states[place - tile.places.first]; });
  });
}

inline void gated_layer(Call& call) {
  const GatedTiles layer(call);
  const Indices batch = call.indices("batch", layer.maps.rows);
  const int64_t graphs = call.count("count");
  const auto weights = call.matrix("weights", 5, layer.weight.width);
  const auto edges = call.output(layer.edge.rows, layer.weight.width);
  const ReluAdd finish(call, edges);
  normalise_edges(
      call, layer.incoming, batch, graphs, weights, edges, finish, edges, [&](Tile tile) {
        layer.run(tile, [&, edges](int64_t place) { return edges[layer.incoming.edge(place)]; });
      });
}
