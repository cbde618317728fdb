// Linear, LinearRelu: x [rows, k], weight [k, d], bias [1, d] -> activation(x · weight + bias).

template <Vec (*activation)(Vec)>
void linear(Call& call) {
  const auto x = call.matrix("x");
  const auto weight = call.matrix("weight", x.width);
  const float* bias = call.matrix("bias", 1, weight.width).data;
  const auto out = call.output(x.rows, weight.width);

  constexpr int64_t kTaskRows = 96, kMostPackedRows = 128;
  call.parallel((x.rows + kTaskRows - 1) / kTaskRows, [=](int64_t task) {
    across_wide(out.width, [=](auto columns) {
      // Columns of a wide matrix lie a power of two apart, and crowd each other out of the cache.
      alignas(64) float packed[kMostPackedRows * Wide::kColumns];
      Matrix<const float> panel{weight.data + columns.at, weight.rows, weight.width};
      auto from_start = columns;
      from_start.at = 0;
      if (weight.width >= 4 * Wide::kColumns && weight.rows <= kMostPackedRows) {
        for (int64_t k = 0; k < weight.rows; ++k) {
          from_start.store(packed + k * Wide::kColumns, columns.load(weight[k]));
        }
        panel = {packed, weight.rows, Wide::kColumns};
      }
      multiply(
          Span{0, x.rows}.part(task * kTaskRows, kTaskRows), [=](int64_t row) { return x[row]; },
          panel, from_start,
          [=](int64_t row, auto product) {
            columns.store(out[row], each(activation, product + columns.load(bias)));
          });
    });
  });
}
