// The rows that share each value of an index: a stable counting sort.
//
// With its rows grouped, a segment is reduced by one thread in one fixed order, so nothing races
// and no result depends on the other segments.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"

namespace gnnserve {

// The numbers of one group's rows, in ascending order.
struct GroupRows {
  const int32_t *first, *last;
  const int32_t* begin() const { return first; }
  const int32_t* end() const { return last; }
  int64_t size() const { return last - first; }
  // Returns at most `limit` rows, after skipping `offset`.
  GroupRows part(int64_t offset, int64_t limit) const {
    return {first + offset, first + std::min(size(), offset + limit)};
  }
};

class Groups {
 public:
  // Throws unless every index is in [0, count).
  Groups(Indices index, int64_t count);

  int64_t count() const { return int64_t(starts_.size()) - 1; }
  GroupRows operator[](int64_t group) const {
    return {rows_.data() + starts_[group], rows_.data() + starts_[group + 1]};
  }

  // The rows of all groups, one group after another, and where each group starts among them.
  const int32_t* order() const { return rows_.data(); }
  int64_t start(int64_t group) const { return starts_[group]; }
  // Whether the index was sorted, so that `order` is 0, 1, 2...
  bool in_order() const { return in_order_; }

  // Runs visit(group, rows) for every group, in tasks of about equal work.
  template <typename Visit>
  void for_each(const Call& call, int64_t width, Visit visit) const {
    const std::vector<int64_t> boundaries = task_boundaries(width);
    call.parallel(boundaries.size() - 1, [&](int64_t task) {
      for (int64_t group = boundaries[task]; group < boundaries[task + 1]; ++group) {
        visit(group, (*this)[group]);
      }
    });
  }

 private:
  std::vector<int64_t> task_boundaries(int64_t width) const;

  std::vector<int32_t> starts_, rows_;
  bool in_order_;
};

}  // namespace gnnserve
