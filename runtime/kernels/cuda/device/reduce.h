// Reduces the rows of each segment, column by column. There are no atomics, so bits repeat.
//
// One thread takes one column of one segment, and neighbouring threads read neighbouring floats.
// So that a hub does not keep one thread busy for long, the sorted rows are also cut into small
// and large chunks. Each chunk that lies within one segment is reduced first, by threads of its
// own.
//
// A Reducer says what is reduced. It has a type State, and four functions:
//   empty()                             the state of no rows
//   load(row, segment, column)          the state of one row; it is called once for each element
//   merge(earlier, later)               the state of both
//   store(state, segment, column, rows) writes the result for a segment of that many rows
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

constexpr int64_t kSmallChunk = 128;
constexpr int64_t kLargeChunk = kSmallChunk * kSmallChunk;

enum class Stage { kSmallChunks, kLargeChunks, kSegments };

// One thread for each column of each chunk or segment.
template <typename Reducer>
struct Reduce {
  using State = typename Reducer::State;

  Reducer reducer;
  Groups groups;
  int64_t width;
  State *small_chunks, *large_chunks;  // [chunks, width]
  Stage stage;

  GNNSERVE_DEVICE void operator()(int64_t thread) const {
    const int64_t part = thread / width, column = thread % width;
    if (stage == Stage::kSegments) {
      const int64_t first = groups.starts[part], end = groups.starts[part + 1];
      reducer.store(over(first, end, part, column), part, column, end - first);
      return;
    }
    const bool is_small = stage == Stage::kSmallChunks;
    const int64_t size = is_small ? kSmallChunk : kLargeChunk;
    const int64_t first = part * size, segment = groups.segments[first];
    if (groups.segments[first + size - 1] != segment) return;
    (is_small ? small_chunks : large_chunks)[thread] = over(first, first + size, segment, column);
  }

  // Returns the state of a run of positions, from the largest chunks that earlier stages finished.
  GNNSERVE_DEVICE State over(int64_t first, int64_t end, int64_t segment, int64_t column) const {
    State total = reducer.empty();
    for (int64_t at = first; at < end;) {
      State next;
      if (stage > Stage::kLargeChunks && at % kLargeChunk == 0 && at + kLargeChunk <= end) {
        next = large_chunks[at / kLargeChunk * width + column];
        at += kLargeChunk;
      } else if (stage > Stage::kSmallChunks && at % kSmallChunk == 0 && at + kSmallChunk <= end) {
        next = small_chunks[at / kSmallChunk * width + column];
        at += kSmallChunk;
      } else {
        next = reducer.load(groups.rows[at], segment, column);
        at += 1;
      }
      total = reducer.merge(total, next);
    }
    return total;
  }
};

}  // namespace gnnserve::cuda
