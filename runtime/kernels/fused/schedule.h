// Divides a fused node's rows into tasks.
//
// With reductions, rows are taken in order of their segments, and a row's "position" is where it
// stands in that order. A task has whole segments, or one piece of a long one. Pieces are counted
// from their segment's start, so no result depends on the threads or on the other segments.
#pragma once

#include <cstdint>
#include <vector>

#include "../graph/groups.h"
#include "../onnxruntime/arrays.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

struct Task {
  Span positions;
  Span segments{0, 0};
  int64_t piece = -1;  // For part of a long segment, the row of partial results that it writes.
};

struct Schedule {
  // Adding rows in pieces also keeps float32 sums accurate.
  static constexpr int64_t kPieceRows = 1024;

  struct LongSegment {
    int64_t segment;
    Span pieces;
  };

  // For a program with no reductions.
  Schedule(int64_t rows, int64_t task_rows) {
    for (int64_t first = 0; first < rows; first += task_rows)
      tasks.push_back({Span{0, rows}.part(first, task_rows)});
  }

  Schedule(const Groups& groups, int64_t task_rows) {
    int64_t first = 0;  // The first segment that has no task yet.
    auto close_task = [&](int64_t last) {
      if (last > first) tasks.push_back({{groups.start(first), groups.start(last)}, {first, last}});
      first = last;
    };
    for (int64_t segment = 0; segment < groups.count(); ++segment) {
      const Span positions{groups.start(segment), groups.start(segment + 1)};
      if (positions.size() > kPieceRows) {
        close_task(segment);
        add_pieces(segment, positions);
        first = segment + 1;
      } else if (positions.last - groups.start(first) >= task_rows) {
        close_task(segment + 1);
      }
    }
    close_task(groups.count());
  }

  std::vector<Task> tasks;
  std::vector<LongSegment> long_segments;
  int64_t pieces = 0;

 private:
  void add_pieces(int64_t segment, Span positions) {
    const int64_t first_piece = pieces;
    for (int64_t offset = 0; offset < positions.size(); offset += kPieceRows) {
      tasks.push_back({positions.part(offset, kPieceRows), {segment, segment + 1}, pieces++});
    }
    long_segments.push_back({segment, {first_piece, pieces}});
  }
};

GNNSERVE_END_TARGET
