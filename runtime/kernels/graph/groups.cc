#include "groups.h"

#include <numeric>

namespace gnnserve {

// The floats in one task: enough to outweigh handing it to another thread.
constexpr int64_t kTaskSize = 1 << 15;

Groups::Groups(Indices index, int64_t count) : starts_(count + 1), rows_(index.size) {
  index.check(count);
  in_order_ = std::is_sorted(index.data, index.data + index.size);
  if (in_order_) {
    std::iota(rows_.begin(), rows_.end(), 0);
    for (int64_t row = 0; row < index.size; ++row) starts_[index[row] + 1] = row + 1;
    for (int64_t group = 0; group < count; ++group) {
      starts_[group + 1] = std::max(starts_[group + 1], starts_[group]);
    }
    return;
  }
  for (int64_t row = 0; row < index.size; ++row) ++starts_[index[row]];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (int64_t row = index.size; row-- > 0;) rows_[--starts_[index[row]]] = row;
}

std::vector<int64_t> Groups::task_boundaries(int64_t width) const {
  const int64_t rows_per_task = kTaskSize / std::clamp<int64_t>(width, 16, kTaskSize);
  std::vector<int64_t> boundaries{0};
  for (int64_t group = 1; group <= count(); ++group) {
    const int64_t work = starts_[group] - starts_[boundaries.back()] + group - boundaries.back();
    if (work >= rows_per_task || group == count()) boundaries.push_back(group);
  }
  return boundaries;
}

}  // namespace gnnserve
