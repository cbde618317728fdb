// FloatOrder, IntegerOrder: keys [rows, n], limit -> order [rows, limit].
//
// Each row of `order` has the positions of that row's `limit` lowest keys, the lowest first. Equal
// keys keep their order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

// These return an unsigned number that sorts as the key does.

inline uint64_t as_unsigned(int64_t key) { return uint64_t(key) ^ (uint64_t(1) << 63); }

inline uint64_t as_unsigned(float key) {
  constexpr uint32_t kSign = 0x80000000;
  uint32_t bits;
  std::memcpy(&bits, &key, sizeof bits);
  const uint32_t magnitude = bits & ~kSign;
  return bits & kSign ? kSign - magnitude : kSign + magnitude;  // So -0 equals 0.
}

// Sorts rows of one length, one after another, in the same working memory.
class RowSorter {
 public:
  explicit RowSorter(int64_t size) : keys_(size), order_(size), spare_(size) {}

  // Returns the positions of the row's keys, in ascending order of the keys.
  template <typename Key>
  const int32_t* sort(const Key* row) {
    constexpr size_t kMaxCountedKeys = 48;
    for (size_t at = 0; at < keys_.size(); ++at) keys_[at] = as_unsigned(row[at]);
    std::iota(order_.begin(), order_.end(), 0);
    if (std::is_sorted(keys_.begin(), keys_.end())) return order_.data();
    if (keys_.size() <= kMaxCountedKeys) {
      count_lower_keys();
    } else {
      radix_sort();
    }
    return order_.data();
  }

 private:
  // A key's place is the number of keys that come before it. Counting those needs no branch.
  void count_lower_keys() {
    const size_t size = keys_.size();
    for (size_t at = 0; at < size; ++at) {
      size_t place = 0;
      for (size_t other = 0; other < at; ++other) place += keys_[other] <= keys_[at];
      for (size_t other = at; other < size; ++other) place += keys_[other] < keys_[at];
      order_[place] = at;
    }
  }

  // Sorts by one byte after another, from the lowest, as far as the range of the keys reaches.
  void radix_sort() {
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (const uint64_t key : keys_) {
      lowest = std::min(lowest, key);
      highest = std::max(highest, key);
    }
    for (uint64_t& key : keys_) key -= lowest;
    for (int shift = 0; shift < 64 && (highest - lowest) >> shift; shift += 8) sort_by_byte(shift);
  }

  void sort_by_byte(int shift) {
    int32_t next[256] = {};
    for (const uint64_t key : keys_) ++next[uint8_t(key >> shift)];
    std::exclusive_scan(next, next + 256, next, 0);
    for (const int32_t at : order_) spare_[next[uint8_t(keys_[at] >> shift)]++] = at;
    std::swap(order_, spare_);
  }

  std::vector<uint64_t> keys_;
  std::vector<int32_t> order_, spare_;
};

template <typename Key>
void write_order(const Call& call, Matrix<const Key> keys) {
  constexpr int64_t kTaskKeys = 1 << 13;
  const int64_t limit = call.count("limit");
  if (limit > keys.width) {
    throw std::invalid_argument("limit is " + std::to_string(limit) +
                                ", but must be at least 0 and at most the number of keys, " +
                                std::to_string(keys.width));
  }
  const Matrix<int64_t> order{call.output_indices("order", {keys.rows, limit}), keys.rows, limit};
  if (limit == 0) return;
  const int64_t task_rows = divide_up(kTaskKeys, keys.width);
  call.parallel(divide_up(keys.rows, task_rows), [&](int64_t task) {
    RowSorter sorter(keys.width);
    for (int64_t row : Span{0, keys.rows}.part(task * task_rows, task_rows))
      std::copy_n(sorter.sort(keys[row]), limit, order[row]);
  });
}

inline void float_order(const Call& call) { write_order(call, call.matrix("keys")); }
inline void integer_order(const Call& call) { write_order(call, call.integer_matrix("keys")); }

GNNSERVE_END_TARGET
