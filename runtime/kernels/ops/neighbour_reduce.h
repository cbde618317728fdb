// NeighbourSum, NeighbourMean, NeighbourMax, NeighbourMin:
//   x [N, d], source [E], target [E], count -> [count, d], the reduction of x[source] by target.
//
// Gathering and reducing in one pass writes no E x d tensor. As in Gather, a negative source counts
// from the end.

// The first four inputs of every op that reads its neighbours' rows.
class Neighbours {
 public:
  explicit Neighbours(Call& call)
      : x(call.matrix("x")),
        source(call.indices("source")),
        target(call.indices("target", source.size)),
        count(call.count("count")),
        incoming(call, {source, target}, x.rows, count, -x.rows) {}

  // Runs visit(tile, scratch) for every tile.
  template <typename Visit>
  void each_tile(const Call& call, Visit visit) const {
    const std::vector<Tile> tiles = incoming.tiles();
    GNNSERVE_SET::each_tile(call, tiles.size(),
                            [&](int64_t tile, Scratch& scratch) { visit(tiles[tile], scratch); });
  }

  // Runs visit(v, places, load) for each node, where load(place) is these columns of a neighbour.
  template <typename Columns, typename Visit>
  [[gnu::flatten]] void each_node(Span nodes, Columns columns, Visit visit) const {
    auto load = [=, x = x, &incoming = incoming](int64_t place) {
      incoming.prefetch(x, place, columns.at, sizeof columns.load(nullptr) / sizeof(float));
      return columns.load(x[incoming.source(place)]);
    };
    for (int64_t v : nodes) visit(v, incoming.into(v), load);
  }

  const Matrix<const float> x;
  const Indices source, target;
  const int64_t count;
  const Incoming incoming;
};

template <typename Reduction>
void neighbour_reduce(Call& call) {
  const Neighbours from(call);
  const auto out = call.output(from.count, from.x.width);
  from.each_tile(call, [&](Tile tile, Scratch&) {
    across_wide(out.width, [&](auto columns) {
      from.each_node(tile.nodes, columns, [=](int64_t v, Span places, auto load) {
        columns.store(out[v], places.size() ? Reduction::of(places, load) : decltype(load(0)){});
      });
    });
  });
}
