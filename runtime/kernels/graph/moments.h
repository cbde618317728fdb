// The means and variances that the norms need. In float32 a variance is taken around its mean,
// because E[x²] - E[x]² cancels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../simd/buffer.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "groups.h"
#include "index_checks.h"

GNNSERVE_BEGIN_TARGET

constexpr float kNormEpsilon = 1e-5f;

// Cuts rows into tiles that fit in cache and lie in one graph. Throws for a bad graph number.
inline std::vector<Span> tiles_within_graphs(Indices batch, int64_t count) {
  constexpr int64_t kTileRows = 96;
  check_range(batch, count);
  std::vector<Span> tiles;
  for (int64_t first = 0, last = 1; last <= batch.size; ++last) {
    if (last == batch.size || last - first == kTileRows || batch[last] != batch[first]) {
      tiles.push_back({first, last});
      first = last;
    }
  }
  return tiles;
}

// Each feature's mean and variance within each graph.
//
// Tiles are measured in parallel and then merged, so one huge graph uses every thread, and is read
// from memory once.
class GraphMoments {
 public:
  GraphMoments(int64_t tiles, int64_t width)
      : graph_(tiles), size_(tiles), first_(tiles), values_(storage_.reserve(2 * tiles, width)) {}

  // Records one tile's mean and sum of squared deviations. row(number) points at each of its rows.
  template <typename Row>
  void measure(int64_t tile, int64_t graph, Span rows, Row row) {
    graph_[tile] = graph;
    size_[tile] = rows.size();
    for_each_pack(values_.width, [=, values = values_](auto columns) {
      auto load = [=](int64_t number) { return columns.load(row(number)); };
      const auto centre = sum(rows, load) / float(std::max<int64_t>(rows.size(), 1));
      columns.store(values[2 * tile], centre);
      columns.store(values[2 * tile + 1], sum(rows, [=](int64_t number) {
                      const auto centred = load(number) - centre;
                      return centred * centred;
                    }));
    });
  }

  // Once every tile is measured, this leaves in each graph's first tile the graph's mean, and
  // weight / √(variance + ε) in position of the sum of squares.
  void merge(int64_t graphs, const float* weight) {
    const Groups tiles({"batch", graph_.data(), int64_t(graph_.size())}, graphs);
    const int64_t width = values_.width;
    std::vector<double> centre(width), squares(width);
    for (int64_t graph = 0; graph < graphs; ++graph) {
      if (!tiles[graph].size()) continue;
      std::fill(centre.begin(), centre.end(), 0);
      std::fill(squares.begin(), squares.end(), 0);
      const int64_t first = *tiles[graph].begin();
      double count = 0;
      for (int64_t tile : tiles[graph]) {
        first_[tile] = first;
        if (!size_[tile]) continue;
        const double share = size_[tile] / (count + size_[tile]);
        const double cross = count * share;
        const float *mean = values_[2 * tile], *own = values_[2 * tile + 1];
        for (int64_t j = 0; j < width; ++j) {
          const double gap = mean[j] - centre[j];
          centre[j] += gap * share;
          squares[j] += own[j] + gap * gap * cross;
        }
        count += size_[tile];
      }
      float *mean = values_[2 * first], *gain = values_[2 * first + 1];
      const double share = 1 / std::max(count, 1.0);
      for (int64_t j = 0; j < width; ++j) mean[j] = centre[j];
      for (int64_t j = 0; j < width; ++j) {
        gain[j] = weight[j] / __builtin_sqrtf(float(squares[j] * share) + kNormEpsilon);
      }
    }
  }

  const float* mean(int64_t tile) const { return values_[2 * first_[tile]]; }
  const float* gain(int64_t tile) const { return values_[2 * first_[tile] + 1]; }

 private:
  std::vector<int64_t> graph_, size_, first_;
  FloatBuffer storage_;
  Matrix<float> values_;
};

// Writes the mean and the variance of each of `rows` to mean[row] and variance[row].
template <typename Row>
void row_moments(Span rows, Row row, int64_t width, float* mean, float* variance) {
  constexpr int64_t kBlock = 48;
  alignas(64) float partial[kBlock * kLanes], sums[kBlock];
  for (int64_t from = 0; from < rows.size(); from += kBlock) {
    const Span block = rows.part(from, kBlock);
    auto average = [&](float* into, auto term) {
      for_each_pack(width, [&](auto columns) {
        for (int64_t number : block) {
          const FullVector slot{(number - block.first) * kLanes};
          const Vec part = fold(term(columns, number));
          slot.store(partial, columns.at ? slot.load(partial) + part : part);
        }
      });
      sum_each(partial, width ? block.size() : 0, sums);
      const float share = 1.f / width;
      for (int64_t at = 0; width && at < block.size(); ++at)
        into[block.first + at] = sums[at] * share;
    };
    average(mean, [=](auto columns, int64_t number) { return columns.load(row(number)); });
    average(variance, [=](auto columns, int64_t number) {
      const auto centred = columns.keep(columns.load(row(number)) - mean[number]);
      return centred * centred;
    });
  }
}

// The mean and variance of all the values in several rows. Doubles make E[x²] - E[x]² safe here.
struct PooledMoments {
  double count = 0, total = 0, squares = 0;
  void add(double mean, double variance) {
    count += 1;
    total += mean;
    squares += variance + mean * mean;
  }
  void write(float& mean, float& variance) const {
    const double share = 1 / count;
    const double centre = total * share;
    const double spread = squares * share - centre * centre;
    mean = centre;
    variance = spread < 0 ? 0 : spread;
  }
};

GNNSERVE_END_TARGET
