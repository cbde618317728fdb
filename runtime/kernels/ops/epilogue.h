// What an op does with a result before it stores it.

// A norm's name ends in that of its epilogue.
struct Plain {
  Plain(Call&, Matrix<const float>) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t, Columns) const {
    return value;
  }
};

// residual + activation(value), where residual is one more input.
template <Vec (*activation)(Vec)>
struct Residual {
  Matrix<const float> residual;
  Residual(Call& call, Matrix<const float> x)
      : residual(call.matrix("residual", x.rows, x.width)) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t row, Columns columns) const {
    return columns.load(residual[row]) + each(activation, value);
  }
};

using ReluAdd = Residual<relu>;
using EluAdd = Residual<elu>;

// max(value + finish[0], finish[1]), where finish [2, d] is one more input: a bias, then a floor
// of 0 for a ReLU or of -inf for none.
struct Finish {
  Matrix<const float> finish;
  Finish(Call& call, Matrix<const float> x) : finish(call.matrix("finish", 2, x.width)) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t, Columns columns) const {
    return each(at_least, value + columns.load(finish[0]), columns.load(finish[1]));
  }
};
