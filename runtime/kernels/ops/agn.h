// NodeAGN, EdgeAGN: x [N or E, d], edge_index [2, E], batch [N], count, weights [5, d] -> like x.
//
//   weights[0] · node-wise + weights[1] · adjacency-wise + weights[2] · graph-wise
//     + weights[3] · x + weights[4]
//
// The last two terms hold batch-wise normalisation, whose statistics are constants here.

// The steps that nodes and edges share. Rows go by number: a node's own, or an edge's place.
class Agn {
 public:
  Agn(int64_t rows, int64_t tiles, Matrix<const float> weights)
      : weights_(weights), graph_(tiles, weights.width), rows_(storage_.reserve(4, rows)) {}

  template <typename Row>
  void measure(int64_t tile, int64_t graph, Span rows, Row row) {
    graph_.measure(tile, graph, rows, row);
    row_moments(rows, row, weights_.width, rows_[kMean], rows_[kSpread]);
  }

  // A node's surroundings are itself and its in-neighbours. A self-loop does not count it again.
  void surround_nodes(Edges edges) {
    const float *mean = rows_[kMean], *variance = rows_[kSpread];
    std::vector<Pool> pools(rows_.width);
    for (int64_t e = 0; e < edges.target.size; ++e) {
      const int64_t u = edges.source[e], v = edges.target[e];
      if (u != v) pools[v].add(mean[u], variance[u]);
    }
    for (int64_t v = 0; v < rows_.width; ++v) {
      pools[v].add(mean[v], variance[v]);
      pools[v].finish(rows_[kMeanAround][v], rows_[kSpreadAround][v]);
    }
  }

  // An edge's surroundings are the edges that enter the same node.
  void surround_edges(const Incoming& incoming, Span nodes) {
    for (int64_t v : nodes) {
      Pool pool;
      float mean, variance;
      for (int64_t place : incoming.into(v)) pool.add(rows_[kMean][place], rows_[kSpread][place]);
      pool.finish(mean, variance);
      for (int64_t place : incoming.into(v)) {
        rows_[kMeanAround][place] = mean, rows_[kSpreadAround][place] = variance;
      }
    }
  }

  void merge(int64_t graphs) { graph_.merge(graphs, weights_[2]); }

  // `id` gives a row's number in x and out, which may be the same matrix.
  template <typename Id, typename Epilogue>
  void apply(int64_t tile, Span rows, Id id, Matrix<const float> x, Epilogue finish,
             Matrix<float> out) {
    for (float* spread : {rows_[kSpread], rows_[kSpreadAround]}) {
      for (int64_t row : rows) spread[row] = 1 / __builtin_sqrtf(spread[row] + kNormEpsilon);
    }
    across_wide(x.width, [=, own = rows_, weights = weights_, &graph = graph_](auto columns) {
      const auto mean = columns.load(graph.mean(tile)), gain = columns.load(graph.gain(tile));
      const auto node = columns.load(weights[0]), adjacency = columns.load(weights[1]);
      const auto scale = columns.load(weights[3]), shift = columns.load(weights[4]);
      for (int64_t row : rows) {
        const int64_t at = id(row);
        const auto value = columns.load(x[at]);
        auto mixed = value * scale + shift + (value - mean) * gain;
        mixed += (value - own[kMean][row]) * own[kSpread][row] * node;
        mixed += (value - own[kMeanAround][row]) * own[kSpreadAround][row] * adjacency;
        columns.store(out[at], finish(mixed, at, columns));
      }
    });
  }

 private:
  // A spread is a variance until `apply` makes it 1 / √(variance + ε).
  enum { kMean, kSpread, kMeanAround, kSpreadAround };

  Matrix<const float> weights_;
  GraphMoments graph_;
  Floats storage_;
  Matrix<float> rows_;
};

template <typename Epilogue>
void node_agn(Call& call) {
  const auto x = call.matrix("x");
  const Edges edges = call.edges();
  const Indices batch = call.indices("batch", x.rows);
  check_range(edges.source, x.rows), check_range(edges.target, x.rows);
  const int64_t graphs = call.count("count");
  const std::vector<Span> tiles = tiles_within_graphs(batch, graphs);
  Agn agn(x.rows, tiles.size(), call.matrix("weights", 5, x.width));
  const Epilogue finish(call, x);
  const auto out = call.output(x.rows, x.width);

  each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    agn.measure(tile, batch[tiles[tile].first], tiles[tile], [=](int64_t row) { return x[row]; });
  });
  agn.surround_nodes(edges);
  agn.merge(graphs);
  each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    agn.apply(
        tile, tiles[tile], [](int64_t row) { return row; }, x, finish, out);
  });
}

// Normalises x into out. prepare(tile) comes first for each tile, and may write its rows of x.
template <typename Epilogue, typename Prepare>
void normalise_edges(const Call& call, const Incoming& incoming, Indices batch, int64_t graphs,
                     Matrix<const float> weights, Matrix<const float> x, Epilogue finish,
                     Matrix<float> out, Prepare prepare) {
  check_range(batch, graphs);
  const std::vector<Tile> tiles = incoming.tiles(batch.data);
  Agn agn(x.rows, tiles.size(), weights);
  auto edge = [&](int64_t place) { return incoming.edge(place); };
  each_tile(call, tiles.size(), [&](int64_t number, Scratch&) {
    const Tile tile = tiles[number];
    prepare(tile);
    agn.measure(number, batch[tile.nodes.first], tile.places,
                [=](int64_t place) { return x[edge(place)]; });
    agn.surround_edges(incoming, tile.nodes);
  });
  agn.merge(graphs);
  each_tile(call, tiles.size(), [&](int64_t number, Scratch&) {
    agn.apply(number, tiles[number].places, edge, x, finish, out);
  });
}

template <typename Epilogue>
void edge_agn(Call& call) {
  const auto x = call.matrix("x");
  const Edges edges = call.edges(x.rows);
  const Indices batch = call.indices("batch");
  const Incoming incoming(call, edges, batch.size, batch.size);
  const int64_t graphs = call.count("count");
  const auto weights = call.matrix("weights", 5, x.width);
  const Epilogue finish(call, x);
  normalise_edges(call, incoming, batch, graphs, weights, x, finish, call.output(x.rows, x.width),
                  [](Tile) {});
}
