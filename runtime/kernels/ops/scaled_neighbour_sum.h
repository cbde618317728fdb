// ScaledNeighbourSum: x [N, d], source [E], target [E], count, sends [N, 1], receives [count, 1],
//   finish [2, d] -> [count, d]. This is GCN's D^-½ A D^-½ x, with no weight stored for an edge:
//
//   out[v] = finish(receives[v] · Σ sends[u] · x[u]), where the sum over no edges is 0.

inline void scaled_neighbour_sum(Call& call) {
  const Neighbours from(call);
  const float* sends = call.matrix("sends", from.x.rows, 1).data;
  const float* receives = call.matrix("receives", from.count, 1).data;
  const Finish finish(call, from.x);
  const auto out = call.output(from.count, from.x.width);
  from.each_tile(call, [&](Tile tile, Scratch& scratch) {
    float* scale = scratch.first.reserve(tile.places.size());
    for (int64_t place : tile.places)
      scale[place - tile.places.first] = sends[from.incoming.source(place)];
    across_wide(out.width, [&](auto columns) {
      from.each_node(tile.nodes, columns, [=](int64_t v, Span places, auto load) {
        const auto total = sum(
            places, [=](int64_t place) { return load(place) * scale[place - tile.places.first]; });
        columns.store(out[v], finish(total * (places.size() ? receives[v] : 0), v, columns));
      });
    });
  });
}
