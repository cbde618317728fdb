// RadiusSearch, NearestSearch: x [N, d], y [M, d], batch_x [N], batch_y [M], limit, skip_self
//   -> pairs [2, P]: a row of y, and a row of x that is near it and in the same graph.
//
// NearestSearch finds the `limit` nearest rows, nearest first. Ties go to the lower row.
// RadiusSearch finds the `limit` lowest rows whose squared distance is below `squared_radius`.
// Unless `skip_self` is 0, row i of y is never paired with row i of x.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "../graph/index_checks.h"
#include "../graph/kd_tree.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

// The best `limit` points for one query so far: the nearest, or else the lowest-numbered.
template <bool kNearest>
class BestPoints {
 public:
  BestPoints(int64_t limit, float squared_radius)
      : limit_(limit), squared_radius_(squared_radius) {}

  // The bits of a float that is not negative sort as its value does.
  static uint64_t rank(float distance, int32_t point) {
    uint32_t bits = 0;
    if (kNearest) std::memcpy(&bits, &distance, sizeof bits);
    return uint64_t(bits) << 32 | uint32_t(point);
  }

  // No point that is further away than this is wanted.
  float max_distance() const {
    if (!kNearest || !is_full()) return squared_radius_;
    const uint32_t bits = worst_ >> 32;
    float distance;
    std::memcpy(&distance, &bits, sizeof distance);
    return distance;
  }

  bool wants(float distance, int32_t point) const {
    return distance < squared_radius_ && rank(distance, point) < worst_;
  }

  void offer(float distance, int32_t point) {
    if (!wants(distance, point) || point == skipped_) return;
    if (is_full()) {
      std::pop_heap(ranks_.begin(), ranks_.end());
      ranks_.back() = rank(distance, point);
      std::push_heap(ranks_.begin(), ranks_.end());
    } else {
      ranks_.push_back(rank(distance, point));
      if (!is_full()) return;
      std::make_heap(ranks_.begin(), ranks_.end());
    }
    worst_ = ranks_.front();
  }

  void skip(int32_t point) { skipped_ = point; }

  // Appends (query, point) for each point in order, and gets ready for another query.
  void move_to(std::vector<std::pair<int32_t, int32_t>>& pairs, int32_t query) {
    std::sort(ranks_.begin(), ranks_.end());
    for (uint64_t rank : ranks_) pairs.emplace_back(query, uint32_t(rank));
    ranks_.clear();
    worst_ = UINT64_MAX;
  }

 private:
  bool is_full() const { return int64_t(ranks_.size()) == limit_; }

  int64_t limit_;
  float squared_radius_;
  std::vector<uint64_t> ranks_;  // Once full, a heap with the worst on top.
  int32_t skipped_ = -1;
  uint64_t worst_ = UINT64_MAX;
};

// One k-d tree for each graph that has points.
class GraphTrees {
 public:
  GraphTrees(const Call& call, Matrix<const float> x, Indices batch) {
    std::vector<int32_t> order(x.rows);
    std::iota(order.begin(), order.end(), 0);
    if (!std::is_sorted(batch.data, batch.data + batch.size)) {
      std::sort(order.begin(), order.end(),
                [=](int32_t a, int32_t b) { return batch[a] < batch[b]; });
    }
    std::vector<int64_t> starts;
    for (int64_t at = 0; at < x.rows; ++at) {
      if (at > 0 && batch[order[at]] == graphs_.back()) continue;
      graphs_.push_back(batch[order[at]]);
      starts.push_back(at);
    }
    starts.push_back(x.rows);
    trees_.resize(graphs_.size());
    call.parallel(graphs_.size(), [&](int64_t number) {
      std::vector<int32_t> points(order.begin() + starts[number],
                                  order.begin() + starts[number + 1]);
      trees_[number] = std::make_unique<KdTree>(x, std::move(points));
    });
  }

  // Returns the tree of a graph, or null if it has no points.
  const KdTree* find(int64_t graph) const {
    const auto found = std::lower_bound(graphs_.begin(), graphs_.end(), graph);
    if (found == graphs_.end() || *found != graph) return nullptr;
    return trees_[found - graphs_.begin()].get();
  }

 private:
  std::vector<int64_t> graphs_;
  std::vector<std::unique_ptr<KdTree>> trees_;
};

template <bool kNearest>
void neighbour_search(const Call& call) {
  const auto x = call.matrix("x");
  const auto y = call.matrix("y", kAny, x.width);
  const Indices batch_x = call.indices("batch_x", x.rows);
  const Indices batch_y = call.indices("batch_y", y.rows);
  check_range(batch_x, kMaxRows);
  check_range(batch_y, kMaxRows);
  const int64_t limit = call.count("limit");
  const bool skip_self = call.count("skip_self");
  const float squared_radius = kNearest ? INFINITY : call.scalar("squared_radius");

  constexpr int64_t kTaskQueries = 256;
  const GraphTrees trees(call, x, batch_x);
  std::vector<std::vector<std::pair<int32_t, int32_t>>> found(
      limit ? divide_up(y.rows, kTaskQueries) : 0);
  call.parallel(found.size(), [&](int64_t task) {
    BestPoints<kNearest> best(limit, squared_radius);
    for (int64_t query : Span{0, y.rows}.part(task * kTaskQueries, kTaskQueries)) {
      if (skip_self) best.skip(query);
      if (const KdTree* tree = trees.find(batch_y[query])) tree->search(y[query], best);
      best.move_to(found[task], query);
    }
  });

  int64_t total = 0;
  for (const auto& pairs : found) total += pairs.size();
  int64_t* queries = call.output_indices("pairs", {2, total});
  int64_t* points = queries + total;
  for (const auto& pairs : found) {
    for (const auto& [query, point] : pairs) {
      *queries++ = query;
      *points++ = point;
    }
  }
}

GNNSERVE_END_TARGET
