// A k-d tree over the points of one graph, in any number of dimensions.
//
// A squared distance is summed in float32, one dimension after another, with no fused multiply-add.
// So every instruction set and the standard-op body get the same bits, and break ties alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

// Returns x², rounded by itself: the compiler may not fuse it with a later addition.
template <typename Value>
GNNSERVE_INLINE Value rounded_square(Value x) {
  Value square = x * x;
#if defined(__x86_64__)
  asm("" : "+x"(square));
#elif defined(__aarch64__)
  asm("" : "+w"(square));
#else
  asm("" : "+m"(square));
#endif
  return square;
}

class KdTree {
 public:
  // `points` are row numbers of x. One with a NaN or an infinity is near nothing, and is left out.
  KdTree(Matrix<const float> x, std::vector<int32_t> points) : x_(x), points_(std::move(points)) {
    auto is_far = [=](int32_t point) {
      return !std::all_of(x[point], x[point] + x.width, [](float v) { return std::isfinite(v); });
    };
    points_.erase(std::remove_if(points_.begin(), points_.end(), is_far), points_.end());
    if (points_.empty()) return;
    cells_.push_back({{0, int64_t(points_.size())}});
    for (size_t cell = 0; cell < cells_.size(); ++cell) build(cell);
  }

  // Calls best.offer(squared distance, point) for every point that `best` might want.
  //
  // best.rank(distance, point) orders points, lowest first, and best.wants(distance, point) says
  // whether one would be kept. A cell is judged by its lowest distance and lowest point number.
  template <typename Best>
  void search(const float* query, Best& best) const {
    if (!cells_.empty()) search_cell(0, query, best);
  }

 private:
  struct Cell {
    Span span;  // Its range of `points_`.
    int32_t lowest_point = 0;
    int64_t first_child = 0;  // The second child follows it. A leaf has 0.
    int64_t coordinates = 0;  // Where a leaf starts in `coordinates_`.
  };

  // A leaf's points are compared with a query in blocks of this many.
  static constexpr int64_t kBlock = FullPack::kColumns;

  // In many dimensions few cells can be skipped, so larger leaves waste less time on boxes.
  int64_t leaf_size() const { return x_.width <= 8 ? 64 : 512; }

  // Finds a cell's bounding box. Then makes it a leaf, or halves it along the box's longest side.
  void build(int64_t number) {
    const Span span = cells_[number].span;
    int32_t* first = points_.data() + span.first;
    int32_t* last = points_.data() + span.last;
    cells_[number].lowest_point = *std::min_element(first, last);
    low_.resize(low_.size() + x_.width, INFINITY);
    high_.resize(high_.size() + x_.width, -INFINITY);
    float* low = low_.data() + number * x_.width;
    float* high = high_.data() + number * x_.width;
    for (int64_t at : span) {
      for (int64_t axis = 0; axis < x_.width; ++axis) {
        low[axis] = std::min(low[axis], x_[points_[at]][axis]);
        high[axis] = std::max(high[axis], x_[points_[at]][axis]);
      }
    }
    if (span.size() <= leaf_size() || x_.width == 0) return store_leaf(cells_[number]);

    int64_t longest = 0;
    for (int64_t axis = 1; axis < x_.width; ++axis) {
      if (high[axis] - low[axis] > high[longest] - low[longest]) longest = axis;
    }
    const int64_t half = span.size() / 2;
    std::nth_element(first, first + half, last, [&](int32_t a, int32_t b) {
      return std::pair(x_[a][longest], a) < std::pair(x_[b][longest], b);
    });
    cells_[number].first_child = cells_.size();
    cells_.push_back({{span.first, span.first + half}});
    cells_.push_back({{span.first + half, span.last}});
  }

  // Copies a leaf's points as blocks [dimensions, kBlock]. Spare columns are infinitely far away.
  void store_leaf(Cell& leaf) {
    std::sort(points_.begin() + leaf.span.first, points_.begin() + leaf.span.last);
    leaf.coordinates = coordinates_.size();
    coordinates_.resize(
        coordinates_.size() + divide_up(leaf.span.size(), kBlock) * kBlock * x_.width, INFINITY);
    for (int64_t at = 0; at < leaf.span.size(); ++at) {
      const float* point = x_[points_[leaf.span.first + at]];
      const int64_t block = leaf.coordinates + at / kBlock * kBlock * x_.width;
      for (int64_t axis = 0; axis < x_.width; ++axis)
        coordinates_[block + axis * kBlock + at % kBlock] = point[axis];
    }
  }

  // Rounding keeps order, so this never exceeds the rounded distance of a point in the box.
  float distance_to_box(int64_t cell, const float* query) const {
    float total = 0;
    for (int64_t axis = 0, at = cell * x_.width; axis < x_.width; ++axis, ++at) {
      total += rounded_square(query[axis] - std::min(std::max(query[axis], low_[at]), high_[at]));
    }
    return total;
  }

  template <typename Best>
  void search_cell(int64_t number, const float* query, Best& best) const {
    const int64_t child = cells_[number].first_child;
    if (!child) return search_leaf(cells_[number], query, best);
    const float distance[2] = {distance_to_box(child, query), distance_to_box(child + 1, query)};
    const int32_t lowest[2] = {cells_[child].lowest_point, cells_[child + 1].lowest_point};
    const int better = best.rank(distance[1], lowest[1]) < best.rank(distance[0], lowest[0]);
    for (int side : {better, 1 - better}) {
      if (best.wants(distance[side], lowest[side])) search_cell(child + side, query, best);
    }
  }

  template <typename Best>
  void search_leaf(const Cell& leaf, const float* query, Best& best) const {
    const float* coordinates = coordinates_.data() + leaf.coordinates;
    for (int64_t offset = 0; offset < leaf.span.size(); offset += kBlock) {
      Pack totals{};
      for (int64_t axis = 0; axis < x_.width; ++axis, coordinates += kBlock) {
        totals += map_vectors(rounded_square<Vec>, FullPack{0}.load(coordinates) - query[axis]);
      }
      const Span block = leaf.span.part(offset, kBlock);
      for (int64_t part = 0; part * kLanes < block.size(); ++part) {
        const Vec distances = totals.parts[part];
        if (all_lanes(distances > best.max_distance())) continue;
        const Span lanes = block.part(part * kLanes, kLanes);
        for (int64_t at : lanes) best.offer(distances[at - lanes.first], points_[at]);
      }
    }
  }

  Matrix<const float> x_;
  std::vector<int32_t> points_;
  std::vector<Cell> cells_;
  std::vector<float> low_, high_;  // The corners of each cell's bounding box.
  std::vector<float> coordinates_;
};

GNNSERVE_END_TARGET
