// A matrix product for weights of any size, which are first packed into the order it reads them in.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/precision.h"
#include "bfloat16.h"
#include "buffer.h"
#include "sparse_product.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

// Rows that need not be adjacent: row i starts at data + stride · (index ? index[i] : i).
struct RowView {
  const float* data;
  int64_t stride;
  const int32_t* index = nullptr;
  const float* operator[](int64_t row) const { return data + stride * (index ? index[row] : row); }
  RowView from(int64_t row) const {
    return index ? RowView{data, stride, index + row} : RowView{data + stride * row, stride};
  }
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
//
// In bfloat16, a panel has half as many rows, each of which holds a pair of weight rows. Input rows
// are paired up in the same way. The sums and the bias are float32 either way.
class PackedWeights {
 public:
  // A block's sums take 12 of AVX2's 16 registers, or 24 of AVX-512's 32.
  static constexpr int kBlockRows = 6;
  static constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
  static constexpr int kPanelColumns = kPanelVectors * kLanes;

  // A smaller map stays in float32. Rounding its inputs would take about as long as it saves.
  static constexpr int64_t kMinBfloat16Side = 32;

  // `weight` and `bias` must outlive this object, as rows that are mostly 0 read them unpacked.
  PackedWeights(Matrix<const float> weight, const float* bias,
                Precision precision = Precision::kFloat32)
      : weight_(weight),
        bias_(bias),
        depth_(weight.rows),
        width_(weight.width),
        is_paired_(precision == Precision::kBfloat16 &&
                   std::min(depth_, width_) >= kMinBfloat16Side),
        panel_rows_(is_paired_ ? divide_up(depth_, 2) : depth_),
        max_sparse_entries_(sparse_limit(weight)) {
    if (is_paired_) ++bfloat16_maps_prepared;
    float* next = data_ = storage_.reserve((panel_rows_ + 1) * divide_up(width_, kLanes) * kLanes);
    for (int64_t panel = 0; panel < panels(); ++panel) {
      const Span columns = columns_of(panel);
      for (int64_t k = 0; k <= panel_rows_; ++k) {
        for_each_vector(columns.size(), [&](auto lanes) {
          auto weights_at = [&](int64_t row) {
            return row < depth_ ? lanes.load(weight[row] + columns.first) : Vec{};
          };
          const Vec packed = k == panel_rows_ ? lanes.load(bias + columns.first)
                             : is_paired_     ? pair_up(weights_at(k), weights_at(panel_rows_ + k))
                                              : weights_at(k);
          FullVector{0}.store(next, packed);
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
    if (is_paired_) return multiply_pairs(x, floor, panels, out);
    const int64_t done = max_sparse_entries_ ? multiply_sparse_rows(x, floor, panels, out) : 0;
    const Matrix<float> rest{out[done], out.rows - done, out.width};
    for (int64_t panel : panels) multiply_panel<FloatProducts>(x.from(done), floor, panel, rest);
  }

 private:
  Span columns_of(int64_t panel) const {
    return Span{0, width_}.part(panel * kPanelColumns, kPanelColumns);
  }

  // Returns the most entries with which a row is quicker to multiply as a sparse one, or 0.
  static int64_t sparse_limit(Matrix<const float> weight) {
    constexpr int64_t kMinDepth = 64;
    // Finding an entry takes about as long as multiplying it by this many columns.
    constexpr int64_t kColumnsPerSearch = 40 * kLanes;
    // A weight is read for one row only, so its product takes about this many times as long.
    constexpr int64_t kSlowdown = 6;
    const float* end = weight.data + weight.rows * weight.width;
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (weight.rows < kMinDepth || !std::all_of(weight.data, end, is_finite)) return 0;
    return weight.rows * weight.width / (kSlowdown * weight.width + kColumnsPerSearch);
  }

  // Multiplies rows until it meets one that is not sparse, and returns how many it has done.
  int64_t multiply_sparse_rows(RowView x, float floor, Span panels, Matrix<float> out) const {
    const Span columns{panels.first * kPanelColumns, std::min(panels.last * kPanelColumns, width_)};
    SparseRow sparse;
    int64_t row = 0;
    for (; row < out.rows && sparse.find_entries(x[row], depth_, max_sparse_entries_); ++row)
      sparse.multiply(weight_, bias_, floor, columns, out[row]);
    return row;
  }

  void multiply_pairs(RowView x, float floor, Span panels, Matrix<float> out) const {
    FloatBuffer buffer;
    const Matrix<float> pairs = buffer.reserve(out.rows, panel_rows_);
    for (int64_t row = 0; row < out.rows; ++row) pair_up_row(x[row], depth_, pairs[row]);
    const RowView paired{pairs.data, pairs.width};
#if GNNSERVE_LANES == 16
    if (has_bfloat16_instructions()) {
      for (int64_t panel : panels) multiply_panel<NativePairProducts>(paired, floor, panel, out);
      return;
    }
#endif
    for (int64_t panel : panels) multiply_panel<EmulatedPairProducts>(paired, floor, panel, out);
  }

  template <typename Products, int kVectors = kPanelVectors>
  [[gnu::noinline]] void multiply_panel(RowView x, float floor, int64_t panel,
                                        Matrix<float> out) const {
    const Span columns = columns_of(panel);
    if constexpr (kVectors > 1) {
      if (columns.size() <= (kVectors - 1) * kLanes)
        return multiply_panel<Products, kVectors - 1>(x, floor, panel, out);
    }
    const int64_t depth = panel_rows_;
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
#pragma GCC unroll 2
        for (int part = 0; part < Products::kParts; ++part) {
#pragma GCC unroll 6
          for (int row = 0; row < kBlockRows; ++row) {
#pragma GCC unroll 4
            for (int v = 0; v < kVectors; ++v) {
              const Vec factors = FullVector{v * kLanes}.load(weights);
              sums[row][v] = Products::add(sums[row][v], factors, inputs[row] + k, part);
            }
          }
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

  Matrix<const float> weight_;
  const float* bias_;
  int64_t depth_, width_;
  bool is_paired_;
  int64_t panel_rows_;  // Without the bias.
  int64_t max_sparse_entries_;
  FloatBuffer storage_;
  float* data_;
};

GNNSERVE_END_TARGET
