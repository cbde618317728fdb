// A matrix product for small weights, read as they are stored. GatedLayer uses it.
//
// A function finds each input row, so rows may lie anywhere. Another takes each result straight
// from its register.
#pragma once

#include <cstdint>
#include <type_traits>

#include "../onnxruntime/arrays.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

// The most rows whose sums fit in registers, beside one row of weights and one input.
template <typename Columns>
constexpr int kProductRows = !std::is_same_v<Columns, FullPack> ? 8
                             : kLanes == 16                     ? 6
                                                                : 2;

template <int kRows, typename Columns, typename Input, typename Emit>
GNNSERVE_INLINE void multiply_block(int64_t first, Input input, Matrix<const float> weight,
                                    Columns columns, Emit emit) {
  const float* rows[kRows];
  using Sum = decltype(columns.load(nullptr));
  Sum sums[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    rows[row] = input(first + row);
    sums[row] = Sum{};
  }
  for (int64_t k = 0; k < weight.rows; ++k) {
    const auto factors = columns.load(weight[k]);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) sums[row] += factors * rows[row][k];
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) emit(first + row, sums[row]);
}

// Calls emit(row, input(row) · weight) for these columns of each row.
template <typename Columns, int kRows = kProductRows<Columns>, typename Input, typename Emit>
[[gnu::flatten]] void multiply(Span rows, Input input, Matrix<const float> weight, Columns columns,
                               Emit emit) {
  for (; rows.size() >= kRows; rows.first += kRows) {
    multiply_block<kRows>(rows.first, input, weight, columns, emit);
  }
  if constexpr (kRows > 1) multiply<Columns, (kRows + 2) / 3>(rows, input, weight, columns, emit);
}

GNNSERVE_END_TARGET
