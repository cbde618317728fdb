// Checks indices, and groups rows by them with a stable radix sort.
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

// One of the bad indices of a run. All is 0 if there is none.
struct BadIndex {
  int32_t check;  // The number of the check that found it, from 1.
  int64_t position, value;
};

// Copies an index into 32 bits. A bad entry is reported, and clamped so that the run stays within
// its arrays until the host reads the report. One thread for each entry.
struct CheckIndex {
  const int64_t* index;
  const int32_t* through;  // If not null, entry i is index[through[i]].
  int64_t lowest, limit;   // A negative entry that is allowed counts from the end.
  int32_t check;
  int32_t* checked;
  int32_t* is_unsorted;  // Set if the entries ever fall. It starts at 0.
  BadIndex* report;

  GNNSERVE_DEVICE void operator()(int64_t entry) const;
};

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
constexpr int64_t kSortTile = 1024;  // The keys that one warp takes.

// What the three kernels of one pass of the sort share. None does anything to sorted keys.
struct SortPass {
  const int32_t* is_unsorted;
  const int32_t* keys;
  const int32_t* rows;  // Null stands for 0, 1, 2...
  int64_t size, tiles;
  int shift, digits;  // The pass sorts by (key >> shift) % kDigits, which is below `digits`.
  int32_t* counts;    // [digits, tiles]
  int32_t* totals;    // [digits]
  int32_t *sorted_keys, *sorted_rows;
};

// Counts each digit in each tile. One warp for each tile.
struct CountDigits {
  SortPass pass;
  GNNSERVE_DEVICE void operator()(int64_t thread) const;
};

// Turns each count into the sum of that digit's counts in earlier tiles. One warp for each digit.
struct SumCounts {
  SortPass pass;
  GNNSERVE_DEVICE void operator()(int64_t thread) const;
};

// Moves each key and its row to their sorted position. One warp for each tile.
struct PlaceKeys {
  SortPass pass;
  GNNSERVE_DEVICE void operator()(int64_t thread) const;
};

// Completes the arrays of a Groups. One thread for each position, and at least count + 1.
struct FinishGroups {
  const int32_t* is_unsorted;
  const int32_t* keys;  // As they were given.
  int64_t count, size;
  int32_t *starts, *rows, *segments;

  GNNSERVE_DEVICE void operator()(int64_t thread) const {
    const bool was_in_order = !*is_unsorted;
    if (was_in_order && thread < size) {
      rows[thread] = int32_t(thread);
      segments[thread] = keys[thread];
    }
    if (thread > count) return;
    const int32_t* sorted = was_in_order ? keys : segments;
    int64_t low = 0, high = size;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (sorted[middle] < thread) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[thread] = int32_t(low);
  }
};

// Writes the outputs of SortEdges. One thread for each edge.
struct WriteSortedEdges {
  Groups by_target;
  const int32_t* source;
  int64_t *sorted_source, *sorted_target, *order;

  GNNSERVE_DEVICE void operator()(int64_t position) const {
    const int32_t edge = by_target.rows[position];
    sorted_source[position] = source[edge];
    sorted_target[position] = by_target.segments[position];
    order[position] = edge;
  }
};

}  // namespace gnnserve::cuda
