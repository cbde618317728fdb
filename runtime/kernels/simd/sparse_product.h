// A matrix product that skips the zeros of its input rows, such as bags of words or one-hot codes.
//
// It adds the same terms in the same order as the dense product. With finite weights a zero adds
// nothing, so the two give the same numbers, and each row may take whichever is quicker.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

class SparseRow {
 public:
  // Finds the entries of `row` that are not 0. Returns false as soon as there are over `limit`.
  bool find_entries(const float* row, int64_t size, int64_t limit) {
    constexpr int64_t kWordBits = 64;
    row_ = row;
    positions_.resize(limit + kWordBits);
    int32_t* next = positions_.data();
    for (int64_t first = 0; first < size; first += kWordBits) {
      uint64_t found = 0;
      for_each_vector(std::min(kWordBits, size - first), [&](auto columns) {
        found |= uint64_t(lane_bits(columns.load(row + first) != 0)) << columns.at;
      });
      for (; found; found &= found - 1) *next++ = first + __builtin_ctzll(found);
      count_ = next - positions_.data();
      if (count_ > limit) return false;
    }
    return true;
  }

  // Writes max(row · weight + bias, floor) to these columns of `out`.
  [[gnu::flatten]] void multiply(Matrix<const float> weight, const float* bias, float floor,
                                 Span columns, float* out) const {
    const int32_t* positions = positions_.data();
    for_each_pack(columns.size(), [&](auto lanes) {
      decltype(lanes.load(bias)) sums{};
      for (int64_t at = 0; at < count_; ++at)
        sums += lanes.load(weight[positions[at]] + columns.first) * row_[positions[at]];
      lanes.store(out + columns.first,
                  map_vectors(floored, sums + lanes.load(bias + columns.first), floor));
    });
  }

 private:
  static Vec floored(Vec x, float floor) { return at_least(x, splat(floor)); }

  const float* row_ = nullptr;
  std::vector<int32_t> positions_;
  int64_t count_ = 0;
};

GNNSERVE_END_TARGET
