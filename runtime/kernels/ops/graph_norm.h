// GraphNorm: x [rows, d], graph of each row [rows], count, weights [3, d] -> [rows, d].
//
//   weights[0] · (x standardised by feature within its graph) + weights[1] · x + weights[2]

template <typename Epilogue>
void graph_norm(Call& call) {
  const auto x = call.matrix("x");
  const Indices batch = call.indices("batch", x.rows);
  const Groups graphs(batch, call.count("count"));
  const auto weights = call.matrix("weights", 3, x.width);
  const Epilogue finish(call, x);
  const auto out = call.output(x.rows, x.width);

  GraphMoments moments(graphs, x.width);
  moments.each_tile(call, [&](int64_t tile, auto) { moments.measure(tile, x); });
  moments.merge(weights[0]);
  moments.each_tile(call, [=, &moments](int64_t, GraphMoments::Tile tile) {
    const float *mean = moments.mean(tile.first_of_graph),
                *gain = moments.gain(tile.first_of_graph);
    for (int64_t row : tile.rows) {
      across(x.width, [&](auto columns) {
        const Vec value = columns.load(x[row]);
        Vec mixed = value * columns.load(weights[1]) + columns.load(weights[2]);
        mixed += (value - columns.load(mean)) * columns.load(gain);
        columns.store(out[row], finish(mixed, row, columns));
      });
    }
  });
}
