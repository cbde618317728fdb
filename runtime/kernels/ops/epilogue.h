// Epilogues: what an op does with each result just before it stores it.
#pragma once

#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/maths.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

// Leaves the result as it is.
struct NoEpilogue {
  NoEpilogue(const Call&, Matrix<const float>) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t, Columns) const {
    return value;
  }
};

// Returns residual + activation(value). The op has an input called residual.
template <Vec (*activation)(Vec)>
struct Residual {
  Matrix<const float> residual;
  Residual(const Call& call, Matrix<const float> x)
      : residual(call.matrix("residual", x.rows, x.width)) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t row, Columns columns) const {
    return columns.load(residual[row]) + map_vectors(activation, value);
  }
};

using ReluAdd = Residual<relu>;
using EluAdd = Residual<elu>;

// Returns max(value + epilogue[0], epilogue[1]). The op's input epilogue [2, d] holds a bias, then
// a floor of 0 for a ReLU or of -inf for none.
struct BiasAndFloor {
  Matrix<const float> epilogue;
  BiasAndFloor(const Call& call, Matrix<const float> x)
      : epilogue(call.matrix("epilogue", 2, x.width)) {}
  template <typename Value, typename Columns>
  GNNSERVE_INLINE Value operator()(Value value, int64_t, Columns columns) const {
    return map_vectors(at_least, value + columns.load(epilogue[0]), columns.load(epilogue[1]));
  }
};

GNNSERVE_END_TARGET
