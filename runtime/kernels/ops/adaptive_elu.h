// AdaptiveElu: x [N, d], logits [N, heads] -> [N, d]. This is DiagGCN's encoder:
//
//   x where it is positive, and sigmoid(its head's logit) · (e^x - 1) where not.

inline void adaptive_elu(Call& call) {
  const auto x = call.matrix("x");
  const auto logits = call.matrix("logits", x.rows);
  const Heads heads(logits.width, x.width);
  const auto out = call.output(x.rows, x.width);

  constexpr int64_t kTileRows = 96;
  each_tile(call, (x.rows + kTileRows - 1) / kTileRows, [&](int64_t tile, Scratch& scratch) {
    const Span rows = Span{0, x.rows}.part(tile * kTileRows, kTileRows);
    const ByPlace slopes(scratch.first, rows, heads.count);
    across(rows.size() * heads.count, [=](auto some) {
      some.store(slopes[rows.first], sigmoid(some.load(logits[rows.first])));
    });
    across(x.width, [&](auto columns) {
      const auto spread = heads.spread(columns);
      for (int64_t row : rows) {
        const Vec value = columns.load(x[row]);
        columns.store(out[row], relu(value) + spread(slopes[row]) * (exp(at_most(value, 0)) - 1));
      }
    });
  });
}
