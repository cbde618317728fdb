// SegmentSum, SegmentMean, SegmentMax, SegmentMin, SegmentVariance, SegmentProduct:
//   values [rows, d], index [rows], count -> [count, d].
//   An empty segment gives 0, except that its product is 1.
//
// Each struct below reduces one segment. It takes the segment's rows, of which there is at least
// one, and a function that loads a row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "../graph/groups.h"
#include "../graph/index_checks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

struct Sum {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    return sum(rows, load);
  }
};

struct Mean {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    return sum(rows, load) / float(rows.size());
  }
};

struct Max {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    auto largest = load(*rows.begin());
    for (int64_t row : rows) largest = map_vectors(max, largest, load(row));
    return largest;
  }
};

struct Min {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    return Max::of(rows, [&](int64_t row) { return load(row) * -1.f; }) * -1.f;
  }
};

struct Product {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    Vec product = splat(1);
    for (int64_t row : rows) product *= load(row);
    return product;
  }
};

struct Variance {
  template <typename Range, typename Load>
  static auto of(Range rows, Load load) {
    const Vec mean = Mean::of(rows, load);
    return Mean::of(rows, [&](int64_t row) {
      const Vec centred = load(row) - mean;
      return centred * centred;
    });
  }
};

// For one column, as in a count of degrees, sorting the rows would cost more than adding them.
inline void sum_column(const float* values, Indices index, Matrix<float> out) {
  check_range(index, out.rows);
  std::vector<double> totals(out.rows);
  for (int64_t row = 0; row < index.size; ++row) totals[index[row]] += values[row];
  std::copy(totals.begin(), totals.end(), out.data);
}

template <typename Reduction, int kEmpty = 0>
void segment_reduce(const Call& call) {
  const auto values = call.matrix("values");
  const Indices index = call.indices("index", values.rows);
  const auto out = call.output("out", call.count("count"), values.width);
  if (std::is_same_v<Reduction, Sum> && values.width == 1) {
    return sum_column(values.data, index, out);
  }

  const Groups segments(index, out.rows);
  segments.for_each(call, values.width, [=](int64_t segment, GroupRows rows) {
    for_each_vector(values.width, [&](auto columns) {
      auto load = [&](int64_t row) { return columns.load(values[row]); };
      columns.store(out[segment], rows.size() ? Reduction::of(rows, load) : splat(kEmpty));
    });
  });
}

GNNSERVE_END_TARGET
