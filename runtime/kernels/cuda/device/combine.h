// The Reducer of the plain segment ops, and of every op that sums or compares neighbours.
//
//   out[s] = epilogue(target_scale[s] * combine(weight[e] * source_scale[j] * values[j]))
//
// e runs over the rows of segment s, and j is source[e]. A null pointer leaves its term out.
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

enum class Combination { kSum, kMean, kMax, kMin, kProduct };

struct Combine {
  using State = float;

  Combination kind;
  const float* values;
  int64_t width;
  float* out;
  const int32_t* source = nullptr;
  const float* weight = nullptr;  // [edges, heads]
  int64_t heads = 1;
  const float* source_scale = nullptr;
  const float* target_scale = nullptr;
  const float* epilogue = nullptr;  // [2, width]: a bias, and then a floor.

  GNNSERVE_DEVICE float empty() const {
    if (kind == Combination::kMax) return -GNNSERVE_INFINITY;
    if (kind == Combination::kMin) return GNNSERVE_INFINITY;
    return kind == Combination::kProduct ? 1.0f : 0.0f;
  }

  GNNSERVE_DEVICE float load(int64_t row, int64_t, int64_t column) const {
    const int64_t from = source ? source[row] : row;
    float value = values[from * width + column];
    if (source_scale) value *= source_scale[from];
    if (weight) value *= weight[row * heads + column / (width / heads)];
    return value;
  }

  GNNSERVE_DEVICE float merge(float a, float b) const {
    if (kind == Combination::kMax) return larger(a, b);
    if (kind == Combination::kMin) return smaller(a, b);
    return kind == Combination::kProduct ? a * b : a + b;
  }

  GNNSERVE_DEVICE void store(float result, int64_t segment, int64_t column, int64_t rows) const {
    if (rows == 0) {  // Its scale may be infinite, and is not applied.
      result = kind == Combination::kProduct ? 1.0f : 0.0f;
    } else if (kind == Combination::kMean) {
      result /= float(rows);
    } else if (target_scale) {
      result *= target_scale[segment];
    }
    if (epilogue) result = larger(result + epilogue[column], epilogue[width + column]);
    out[segment * width + column] = result;
  }
};

}  // namespace gnnserve::cuda
