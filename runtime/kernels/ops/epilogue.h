// What a norm does with a result before it stores it. The op's name ends in the epilogue's.

struct Plain {
  Plain(Call&, Matrix<const float>) {}
  template <typename Columns>
  Vec operator()(Vec value, int64_t, Columns) const {
    return value;
  }
};

// residual + activation(value), where residual is one more input.
template <Vec (*activation)(Vec)>
struct Residual {
  Matrix<const float> residual;
  Residual(Call& call, Matrix<const float> x)
      : residual(call.matrix("residual", x.rows, x.width)) {}
  template <typename Columns>
  Vec operator()(Vec value, int64_t row, Columns columns) const {
    return columns.load(residual[row]) + activation(value);
  }
};

using ReluAdd = Residual<relu>;
using EluAdd = Residual<elu>;
