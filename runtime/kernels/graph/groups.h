// The rows that share each value of an index: a stable counting sort.
//
// With its rows grouped, a segment is reduced by one thread in one fixed order, so nothing races
// and no result depends on the other segments.
#pragma once

#include "../onnxruntime/call.h"

namespace gnnserve {

struct Rows {
  const int32_t *first, *last;
  const int32_t* begin() const { return first; }
  const int32_t* end() const { return last; }
  int64_t size() const { return last - first; }
  // At most `most` rows, from the one at `from`.
  Rows part(int64_t from, int64_t most) const {
    return {first + from, first + std::min(size(), from + most)};
  }
};

class Groups {
 public:
  // Throws unless every index is in [0, count).
  Groups(Indices index, int64_t count);

  int64_t count() const { return int64_t(starts_.size()) - 1; }
  Rows operator[](int64_t group) const {
    return {rows_.data() + starts_[group], rows_.data() + starts_[group + 1]};
  }

  // Runs visit(group, rows) for every group, in tasks of about equal work.
  template <typename Visit>
  void each(const Call& call, int64_t width, Visit visit) const {
    const std::vector<int64_t> cuts = cut(width);
    call.parallel(cuts.size() - 1, [&](int64_t task) {
      for (int64_t group = cuts[task]; group < cuts[task + 1]; ++group) {
        visit(group, (*this)[group]);
      }
    });
  }

 private:
  std::vector<int64_t> cut(int64_t width) const;

  std::vector<int32_t> starts_, rows_;
};

}  // namespace gnnserve
