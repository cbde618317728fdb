// A matrix product for weights of any size, which are first packed into the order it reads them in.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "buffer.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

// Rows that need not be adjacent: row i starts at data + stride · (index ? index[i] : i).
struct RowView {
  const float* data;
  int64_t stride;
  const int32_t* index = nullptr;
  const float* operator[](int64_t row) const { return data + stride * (index ? index[row] : row); }
};

// While it lives, x86 treats denormal numbers as 0. Some processors take a hundred times longer
// over them.
class DenormalsAsZero {
#ifdef __x86_64__
 public:
  DenormalsAsZero() : before_(_mm_getcsr()) { _mm_setcsr(before_ | kFlushAndReadAsZero); }
  ~DenormalsAsZero() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned kFlushAndReadAsZero = 0x8040;
  unsigned before_;
#endif
};

// A weight matrix [depth, width] and its bias, cut into panels of adjacent columns.
//
// A panel holds its columns of each weight row and then of the bias, padded to whole registers. It
// stays in the first-level cache while blocks of input rows are multiplied by it.
class PackedWeights {
 public:
  // A block's sums take 12 of AVX2's 16 registers, or 24 of AVX-512's 32.
  static constexpr int kBlockRows = 6;
  static constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
  static constexpr int kPanelColumns = kPanelVectors * kLanes;

  PackedWeights(Matrix<const float> weight, const float* bias)
      : depth_(weight.rows), width_(weight.width) {
    float* next = data_ = storage_.reserve((depth_ + 1) * divide_up(width_, kLanes) * kLanes);
    for (int64_t panel = 0; panel < panels(); ++panel) {
      const Span columns = columns_of(panel);
      for (int64_t k = 0; k <= depth_; ++k) {
        const float* row = (k < depth_ ? weight[k] : bias) + columns.first;
        for_each_vector(columns.size(), [&](auto lanes) {
          FullVector{0}.store(next, lanes.load(row));
          next += kLanes;
        });
      }
    }
  }

  int64_t depth() const { return depth_; }
  int64_t width() const { return width_; }
  int64_t panels() const { return divide_up(width_, kPanelColumns); }

  // Writes max(x · weight + bias, floor) to the columns of `out` that these panels hold.
  void multiply(RowView x, float floor, Span panels, Matrix<float> out) const {
    [[maybe_unused]] const DenormalsAsZero scope;
    for (int64_t panel : panels) multiply_panel<kPanelVectors>(x, floor, panel, out);
  }

 private:
  Span columns_of(int64_t panel) const {
    return Span{0, width_}.part(panel * kPanelColumns, kPanelColumns);
  }

  template <int kVectors>
  [[gnu::noinline]] void multiply_panel(RowView x, float floor, int64_t panel,
                                        Matrix<float> out) const {
    const Span columns = columns_of(panel);
    if constexpr (kVectors > 1) {
      if (columns.size() <= (kVectors - 1) * kLanes)
        return multiply_panel<kVectors - 1>(x, floor, panel, out);
    }
    const int64_t depth = depth_;
    const int last_lanes = columns.size() - (kVectors - 1) * kLanes;
    for (int64_t first = 0; first < out.rows; first += kBlockRows) {
      // A short block repeats its last row, and so writes that row's result several times.
      auto row_number = [=](int row) { return std::min(first + row, out.rows - 1); };
      const float* inputs[kBlockRows];
      Vec sums[kBlockRows][kVectors];
#pragma GCC unroll 6
      for (int row = 0; row < kBlockRows; ++row) {
        inputs[row] = x[row_number(row)];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[row][v] = Vec{};
      }
      const float* weights = data_ + columns.first * (depth + 1);
#pragma GCC unroll 2
      for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 6
        for (int row = 0; row < kBlockRows; ++row) {
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[row][v] += FullVector{v * kLanes}.load(weights) * inputs[row][k];
        }
        weights += kVectors * kLanes;
      }
      const float* bias = weights;
#pragma GCC unroll 6
      for (int row = 0; row < kBlockRows; ++row) {
        float* results = out[row_number(row)] + columns.first;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          const FullVector lanes{v * kLanes};
          const Vec result = at_least(sums[row][v] + lanes.load(bias), splat(floor));
          if (v < kVectors - 1 || last_lanes == kLanes) {
            lanes.store(results, result);
          } else {
            PartialVector{lanes.at, last_lanes}.store(results, result);
          }
        }
      }
    }
  }

  int64_t depth_, width_;
  FloatBuffer storage_;
  float* data_;
};

GNNSERVE_END_TARGET
