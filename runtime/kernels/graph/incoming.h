// A graph's edges in order of their targets, cut into tiles that stay in the first-level cache.
//
// An edge's "position" is where it stands in that order. One thread takes each node's edges in one
// fixed order, so nothing races and no node's result depends on another's.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "index_checks.h"
#include "tasks.h"

GNNSERVE_BEGIN_TARGET

// Some adjacent nodes, and the positions of the edges into them.
struct Tile {
  Span nodes, positions;
};

class IncomingEdges {
 public:
  // Throws unless targets are in [0, nodes) and sources in [lowest, sources). As in Gather, a
  // negative source counts from the end. If the edges need sorting, `sort_buffer` can supply the
  // memory.
  IncomingEdges(const Call& call, Edges edges, int64_t sources, int64_t nodes, int64_t lowest = 0,
                int64_t* sort_buffer = nullptr)
      : nodes_(nodes), entries_(edges.source.data), starts_(nodes + 1) {
    const auto [source, target] = edges;
    std::atomic<bool> in_range{true}, sorted{true};
    for_each_chunk(call, target.size, [&, source = source, target = target](Span part) {
      if (!within(source, part, sources) || !within(target, part, nodes)) in_range = false;
      uint64_t descents = 0;
      for (int64_t e : Span{std::max<int64_t>(part.first, 1), part.last})
        descents |= uint64_t(target[e]) - target[e - 1];
      if (int64_t(descents) < 0) sorted = false;
    });
    if (!in_range) {  // A negative source may still be allowed.
      target.check(nodes);
      source.check(sources, lowest);
    }
    if (sorted && in_range) {
      find_starts(call, target);
    } else {
      sort(call, edges, sources, sort_buffer);
    }
  }

  Span positions_into(int64_t node) const { return {starts_[node], starts_[node + 1]}; }
  int64_t source(int64_t position) const { return uint32_t(entries_[position]); }
  int64_t edge(int64_t position) const { return reordered_ ? entries_[position] >> 32 : position; }
  int64_t size() const { return starts_[nodes_]; }

  // Cuts the nodes into tiles. If `batch` is given, no tile spans two graphs.
  std::vector<Tile> tiles(const int64_t* batch = nullptr) const {
    constexpr int64_t kTileWork = 96;
    std::vector<Tile> tiles;
    for (int64_t first = 0, last = 1; last <= nodes_; ++last) {
      const Tile tile{{first, last}, {starts_[first], starts_[last]}};
      if (last == nodes_ || tile.nodes.size() + tile.positions.size() >= kTileWork ||
          (batch && batch[last] != batch[first])) {
        tiles.push_back(tile);
        first = last;
      }
    }
    return tiles;
  }

  // In a large graph each neighbour is a cache miss, so this prefetches the row of a later edge.
  GNNSERVE_INLINE void prefetch(Matrix<const float> x, int64_t position, int64_t column,
                                int64_t columns) const {
    constexpr int64_t kCachedFloats = 1 << 19, kPrefetchDistance = 32;
    if (x.rows * x.width < kCachedFloats) return;
    const float* later = x[source(std::min(position + kPrefetchDistance, size() - 1))] + column;
    for (int64_t at = 0; at < columns; at += kCacheLineFloats) __builtin_prefetch(later + at, 0, 2);
  }

 private:
  void find_starts(const Call& call, Indices target) {
    int32_t* ends = starts_.data() + 1;
    for_each_chunk(call, target.size, [=](Span part) {
      // A node's last edge says where it ends, so skip a node whose edges continue in the next
      // part.
      while (part.size() && part.last < target.size && target[part.last - 1] == target[part.last]) {
        --part.last;
      }
      for (int64_t e : part) ends[target[e]] = e + 1;
    });
    // A node with no edges ends where the one before it does.
    for (int64_t node = 1; node < nodes_; ++node) ends[node] = std::max(ends[node], ends[node - 1]);
  }

  // A stable counting sort, which moves an edge's number and source as one int64. Each share of the
  // edges has counters of its own, so shares run in parallel.
  void sort(const Call& call, Edges edges, int64_t sources, int64_t* sort_buffer) {
    constexpr int64_t kMinShareEdges = 1 << 15, kMaxShares = 4, kPrefetchDistance = 16;
    const int64_t size = edges.target.size;
    const int64_t shares =
        std::clamp<int64_t>(size / std::max(2 * nodes_, kMinShareEdges), 1, kMaxShares);
    auto share = [=](int64_t number) {
      return Span{size * number / shares, size * (number + 1) / shares};
    };
    if (!sort_buffer) {
      storage_.reset(new int64_t[size]);
      sort_buffer = storage_.get();
    }
    std::vector<int32_t> counters(shares * nodes_);
    call.parallel(shares, [&](int64_t number) {
      int32_t* count = counters.data() + number * nodes_;
      for (int64_t e : share(number)) ++count[edges.target[e]];
    });
    for (int64_t node = 0, position = 0; node < nodes_; ++node) {
      for (int64_t number = 0; number < shares; ++number) {
        position += std::exchange(counters[number * nodes_ + node], position);
      }
      starts_[node + 1] = position;
    }
    call.parallel(shares, [&, edges, sort_buffer, sources](int64_t number) {
      int32_t* next = counters.data() + number * nodes_;
      const Span own = share(number);
      for (int64_t e : own) {
        if (shares > 1 && e + kPrefetchDistance < own.last)
          __builtin_prefetch(sort_buffer + next[edges.target[e + kPrefetchDistance]], 1);
        const int64_t source = edges.source[e];
        sort_buffer[next[edges.target[e]]++] = e << 32 | (source < 0 ? source + sources : source);
      }
    });
    entries_ = sort_buffer;
    reordered_ = true;
  }

  int64_t nodes_;
  // One for each position. The low 32 bits are the source. After a sort, the high 32 are the edge's
  // number.
  const int64_t* entries_;
  bool reordered_ = false;
  std::vector<int32_t> starts_;
  std::unique_ptr<int64_t[]> storage_;
};

GNNSERVE_END_TARGET
