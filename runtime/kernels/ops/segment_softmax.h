// SegmentSoftmax: values [rows, d], index [rows], count -> [rows, d].

inline void segment_softmax(Call& call) {
  const auto values = call.matrix("values");
  const Indices index = call.indices("index", values.rows);
  const Groups segments(index, call.count("count"));
  const auto out = call.output(values.rows, values.width);

  segments.each(call, values.width, [=](int64_t, Rows rows) {
    if (!rows.size()) return;
    across(values.width, [&](auto columns) {
      auto load = [&](int64_t row) { return columns.load(values[row]); };
      const Vec largest = Max::of(rows, load);
      auto weight = [&](int64_t row) { return exp(load(row) - largest); };
      // A load from a masked store stalls, so computing each weight twice beats storing it.
      const Vec share = 1 / sum(rows, weight);
      for (int64_t row : rows) columns.store(out[row], weight(row) * share);
    });
  });
}
