// The arithmetic of each step of a fused program, on one tile of rows.
//
// Steps write whole registers, row after row. Where a width is not a multiple of kLanes, they spill
// into the next row, or just past the last. So `out` must then be in a FloatBuffer of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "../graph/moments.h"
#include "../onnxruntime/arrays.h"
#include "../simd/packed_product.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "program.h"

GNNSERVE_BEGIN_TARGET

// A tile's rows of one value.
struct Operand {
  RowView rows;
  int64_t width;
  bool is_contiguous() const { return !rows.index && rows.stride == width; }
  bool is_one_number() const { return rows.stride == 0 && width == 1; }
};

// One row of an operand: a vector, or one number to broadcast.
struct Argument {
  const float* data;
  bool broadcast;
  template <typename Columns>
  GNNSERVE_INLINE Vec load(Columns columns) const {
    return broadcast ? splat(*data) : columns.load(data);
  }
};

template <auto function, typename... Arguments>
GNNSERVE_INLINE void map_row(float* out, int64_t size, Arguments... arguments) {
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + kLanes <= size; at += kLanes) {
    FullVector{at}.store(out, function(arguments.load(FullVector{at})...));
  }
  if (at < size)
    FullVector{at}.store(out, function(arguments.load(PartialVector{at, int(size - at)})...));
}

// Applies `function` to each element. An operand of width 1 is broadcast along its row.
template <auto function, typename... Operands>
[[gnu::flatten, gnu::noinline]] void element_wise(Matrix<float> out, Operands... operands) {
  // A tile of contiguous operands is one long row, so narrow values still fill the registers.
  const bool flat =
      ((operands.is_one_number() || (operands.is_contiguous() && operands.width == out.width)) &&
       ...);
  if (flat) out = {out.data, 1, out.rows * out.width};
  for (int64_t row = 0; row < out.rows; ++row) {
    map_row<function>(
        out[row], out.width,
        Argument{operands.rows[row], flat ? operands.is_one_number() : operands.width == 1}...);
  }
}

inline Vec add(Vec a, Vec b) { return a + b; }
inline Vec subtract(Vec a, Vec b) { return a - b; }
inline Vec times(Vec a, Vec b) { return a * b; }
inline Vec divide(Vec a, Vec b) { return a / b; }
inline Vec less(Vec a, Vec b) { return a < b ? splat(1) : Vec{}; }
inline Vec less_or_equal(Vec a, Vec b) { return a <= b ? splat(1) : Vec{}; }
inline Vec where(Vec condition, Vec a, Vec b) { return condition != 0 ? a : b; }

// Copies `size` floats, and may spill.
GNNSERVE_INLINE void copy_spilling(const float* from, int64_t size, float* to) {
  for_each_vector(size,
                  [=](auto columns) { FullVector{columns.at}.store(to, columns.load(from)); });
}

// Copies x to adjacent rows.
inline void copy_rows(Matrix<float> out, Operand x) {
  if (out.width == 1) {
    for (int64_t row = 0; row < out.rows; ++row) out.data[row] = *x.rows[row];
    return;
  }
  for (int64_t row = 0; row < out.rows; ++row) copy_spilling(x.rows[row], out.width, out[row]);
}

// Sums contiguous groups of `size` floats, if that is a power of two of at most kSize, kLanes
// groups at a time. Returns how many of the `count` groups it has summed.
template <int kSize = kLanes>
int64_t sum_small_groups(const float* x, int64_t size, int64_t count, float* out) {
  if constexpr (kSize == 1) {
    return 0;
  } else {
    if (size != kSize) return sum_small_groups<kSize / 2>(x, size, count, out);
    int64_t done = 0;
    for (; done + kLanes <= count; done += kLanes)
      FullVector{done}.store(out, sum_each<kSize>(x + done * kSize));
    return done;
  }
}

// Writes the sum of each group of adjacent columns of x. There are out.width groups in a row.
inline void sum_groups(Matrix<float> out, Operand x) {
  const int64_t size = x.width / out.width;
  const int64_t done =
      x.is_contiguous() ? sum_small_groups(x.rows.data, size, out.rows * out.width, out.data) : 0;
  // Each other group is first added into one register. Then kLanes of those are summed at once.
  alignas(64) float registers[kLanes * kLanes] = {};
  int64_t waiting = 0;
  float* next = out.data + done;
  for (int64_t row = done / out.width, number = done % out.width; row < out.rows;
       ++row, number = 0) {
    for (; number < out.width; ++number) {
      const float* group = x.rows[row] + number * size;
      Vec total{};
      for_each_vector(size, [&](auto columns) { total += columns.load(group); });
      FullVector{waiting * kLanes}.store(registers, total);
      if (++waiting < kLanes) continue;
      FullVector{0}.store(next, sum_each(registers));
      next += kLanes;
      waiting = 0;
    }
  }
  if (waiting) FullVector{0}.store(next, sum_each(registers));
}

// Normalises each row of x, which has the width of `out`.
inline void layer_norm(Matrix<float> out, RowView x, const float* scale, const float* shift,
                       float epsilon) {
  constexpr int64_t kBlockRows = 48;
  float mean[kBlockRows], variance[kBlockRows];
  for (int64_t first = 0; first < out.rows; first += kBlockRows) {
    const Span block{0, std::min(kBlockRows, out.rows - first)};
    auto row_of = [=](int64_t row) { return x[first + row]; };
    row_moments(block, row_of, out.width, mean, variance);
    for (int64_t row : block) {
      const float gain = 1 / __builtin_sqrtf(variance[row] + epsilon);
      for_each_vector(out.width, [=, from = row_of(row), to = out[first + row],
                                  centre = mean[row]](auto columns) {
        const Vec normalised = (columns.load(from) - centre) * gain;
        FullVector{columns.at}.store(to, normalised * columns.load(scale) + columns.load(shift));
      });
    }
  }
}

// Picks columns of a row in any order, with repeats.
class ColumnPicker {
 public:
  explicit ColumnPicker(const std::vector<int64_t>& columns) : columns_(columns) {
    for (size_t first = 0; first < columns.size(); first += kLanes) {
      const size_t last = std::min(columns.size(), first + kLanes);
      const auto [lowest, highest] =
          std::minmax_element(columns.begin() + first, columns.begin() + last);
      Window window{*lowest, *highest - *lowest + 1, {}};
      for (size_t at = first; at < last; ++at) window.lanes[at - first] = columns[at] - *lowest;
      windows_.push_back(window);
    }
  }

  // The last register of a row may spill into the next row's first, so it is written before that.
  void pick(Matrix<float> out, RowView x) const {
    for (int64_t number = windows_.size() - 1; number >= 0; --number) {
      const Window& window = windows_[number];
      const FullVector to{number * kLanes};
      Bits lanes;
      std::memcpy(&lanes, window.lanes, sizeof lanes);
      if (window.size == 1) {
        const int64_t column = window.first;
        for (int64_t row = 0; row < out.rows; ++row) to.store(out[row], splat(x[row][column]));
      } else if (window.size < kLanes) {
        shuffle_rows(out, to, x, PartialVector{window.first, int(window.size)}, lanes);
      } else if (window.size == kLanes) {
        shuffle_rows(out, to, x, FullVector{window.first}, lanes);
      } else {
        for (int64_t row = 0; row < out.rows; ++row) {
          for (int64_t column : Span{0, out.width}.part(to.at, kLanes))
            out[row][column] = x[row][columns_[column]];
        }
      }
    }
  }

 private:
  // The columns that one register of the result comes from. If they fit in one, it is a shuffle.
  struct Window {
    int64_t first, size;
    uint32_t lanes[kLanes];
  };

  template <typename Columns>
  static void shuffle_rows(Matrix<float> out, FullVector to, RowView x, Columns from, Bits lanes) {
    for (int64_t row = 0; row < out.rows; ++row)
      to.store(out[row], shuffle(from.load(x[row]), lanes));
  }

  std::vector<int64_t> columns_;
  std::vector<Window> windows_;
};

// Combines `rows` of x into `total`, in order. With `resume`, it goes on from what `total` holds.
template <Vec (*combine)(Vec, Vec)>
[[gnu::flatten]] void accumulate_with(float* total, bool resume, Operand x, Span rows) {
  for_each_pack(x.width, [=](auto columns) {
    auto value = columns.load(resume ? total : x.rows[rows.first]);
    for (int64_t row : Span{rows.first + !resume, rows.last})
      value = map_vectors(combine, value, columns.load(x.rows[row]));
    columns.store(total, value);
  });
}

// Adds the products of `rows` of a and b to `total`. If b has one column, it scales a's whole row.
[[gnu::flatten]] inline void accumulate_products(float* total, bool resume, Operand a, Operand b,
                                                 Span rows) {
  for_each_pack(a.width, [=](auto columns) {
    decltype(columns.load(total)) value{};
    if (resume) value = columns.load(total);
    if (b.width == 1) {
      for (int64_t row : rows) value += columns.load(a.rows[row]) * *b.rows[row];
    } else {
      for (int64_t row : rows) value += columns.load(a.rows[row]) * columns.load(b.rows[row]);
    }
    columns.store(total, value);
  });
}

inline void accumulate(Opcode reduction, float* total, bool resume, Operand x, Span rows) {
  if (reduction == Opcode::kSegmentMax) return accumulate_with<max>(total, resume, x, rows);
  if (reduction == Opcode::kSegmentMin) return accumulate_with<min>(total, resume, x, rows);
  accumulate_with<add>(total, resume, x, rows);
}

GNNSERVE_END_TARGET
