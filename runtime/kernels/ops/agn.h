// NodeAGN, EdgeAGN: x [N or E, d], edge_index [2, E], batch [N], count, weights [5, d] -> like x.
//
//   weights[0] · node-wise + weights[1] · adjacency-wise + weights[2] · graph-wise
//     + weights[3] · x + weights[4]
//
// The last two terms hold batch-wise normalisation, whose statistics are constants here.

struct OnNodes {
  static Edges edges(Call& call, int64_t) { return call.edges(); }
  static Indices batch(Call& call, int64_t rows) { return call.indices("batch", rows); }
  static Groups graphs(Indices batch, int64_t count, Edges) { return Groups(batch, count); }

  // A node and its in-neighbours. A self-loop does not count its node again.
  static void surround(int64_t v, Rows incoming, Edges edges, const Moments* own, Moments* around) {
    around[v] = pool([&](auto add) {
      add(own[v]);
      for (int64_t e : incoming) {
        if (edges.source[e] != v) add(own[edges.source[e]]);
      }
    });
  }
};

struct OnEdges {
  static Edges edges(Call& call, int64_t rows) { return call.edges(rows); }
  static Indices batch(Call& call, int64_t) { return call.indices("batch"); }
  static Groups graphs(Indices batch, int64_t count, Edges edges) {
    batch.check(count);
    std::vector<int64_t> owner(edges.target.size);
    for (int64_t e = 0; e < edges.target.size; ++e) owner[e] = batch[edges.target[e]];
    return Groups({"batch", owner.data(), edges.target.size}, count);
  }

  // The edges that enter one node.
  static void surround(int64_t, Rows incoming, Edges, const Moments* own, Moments* around) {
    if (!incoming.size()) return;
    const Moments shared = pool([&](auto add) {
      for (int64_t e : incoming) add(own[e]);
    });
    for (int64_t e : incoming) around[e] = shared;
  }
};

template <typename On, typename Epilogue>
void agn(Call& call) {
  const auto x = call.matrix("x");
  const Edges edges = On::edges(call, x.rows);
  const Indices batch = On::batch(call, x.rows);
  edges.source.check(batch.size);
  const Groups incoming(edges.target, batch.size);
  const Groups graphs = On::graphs(batch, call.count("count"), edges);
  const auto weights = call.matrix("weights", 5, x.width);
  const Epilogue finish(call, x);
  const auto out = call.output(x.rows, x.width);

  std::vector<Moments> own(x.rows), around(x.rows);
  GraphMoments moments(graphs, x.width);
  moments.each_tile(call, [&](int64_t number, GraphMoments::Tile tile) {
    for (int64_t row : tile.rows) own[row] = row_moments(x[row], x.width);
    moments.measure(number, x);
  });
  moments.merge(weights[2]);
  incoming.each(call, 1, [&](int64_t v, Rows rows) {
    On::surround(v, rows, edges, own.data(), around.data());
  });

  moments.each_tile(call, [=, &moments, &own, &around](int64_t, GraphMoments::Tile tile) {
    const float *mean = moments.mean(tile.first_of_graph),
                *gain = moments.gain(tile.first_of_graph);
    for (int64_t row : tile.rows) {
      const Moments node = own[row], adjacency = around[row];
      const float node_gain = 1 / __builtin_sqrtf(node.variance + kNormEpsilon);
      const float adjacency_gain = 1 / __builtin_sqrtf(adjacency.variance + kNormEpsilon);
      across(x.width, [&](auto columns) {
        const Vec value = columns.load(x[row]);
        Vec mixed = value * columns.load(weights[3]) + columns.load(weights[4]);
        mixed += (value - node.mean) * node_gain * columns.load(weights[0]);
        mixed += (value - adjacency.mean) * adjacency_gain * columns.load(weights[1]);
        mixed += (value - columns.load(mean)) * columns.load(gain);
        columns.store(out[row], finish(mixed, row, columns));
      });
    }
  });
}
