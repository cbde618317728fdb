// A graph's edges in order of their targets, cut into tiles that stay in the first-level cache.
//
// An edge's place is its rank in that order. One thread takes each node's edges in one fixed
// order, so nothing races and no node's result depends on another's.

// Whether every entry is in [0, limit). This is the quick look; Indices::check names the fault.
inline bool within(Indices index, Span part, int64_t limit) {
  uint64_t bad = 0;
  for (int64_t at : part) bad |= uint64_t(index[at]) | (uint64_t(limit) - 1 - index[at]);
  return int64_t(bad) >= 0;
}

inline void check_range(Indices index, int64_t limit) {
  if (!within(index, {0, index.size}, limit)) index.check(limit);
}

// Runs visit(part) over [0, size), for work of a cycle or two an item.
template <typename Visit>
void in_parts(const Call& call, int64_t size, Visit visit) {
  constexpr int64_t kPart = 1 << 16;
  call.parallel((size + kPart - 1) / kPart, [&](int64_t task) {
    visit(Span{0, size}.part(task * kPart, kPart));
  });
}

constexpr int64_t kLineFloats = 16;

struct Tile {
  Span nodes, places;
};

class Incoming {
 public:
  // Throws unless targets are in [0, nodes) and sources in [lowest, sources). As in Gather, a
  // negative source counts from the end. A sort takes place in `room`, if that is given.
  Incoming(const Call& call, Edges edges, int64_t sources, int64_t nodes, int64_t lowest = 0,
           int64_t* room = nullptr)
      : nodes_(nodes), words_(edges.source.data), starts_(nodes + 1) {
    const auto [source, target] = edges;
    std::atomic<bool> plain{true}, sorted{true};
    in_parts(call, target.size, [&, source = source, target = target](Span part) {
      if (!within(source, part, sources) || !within(target, part, nodes)) plain = false;
      uint64_t descents = 0;
      for (int64_t e : Span{part.first + !part.first, part.last})
        descents |= uint64_t(target[e]) - target[e - 1];
      if (int64_t(descents) < 0) sorted = false;
    });
    if (!plain) target.check(nodes), source.check(sources, lowest);
    (sorted && plain) ? find_starts(call, target) : sort(call, edges, sources, room);
  }

  Span into(int64_t node) const { return {starts_[node], starts_[node + 1]}; }
  int64_t source(int64_t place) const { return uint32_t(words_[place]); }
  int64_t edge(int64_t place) const { return moved_ ? words_[place] >> 32 : place; }
  int64_t size() const { return starts_[nodes_]; }

  // A tile holds whole nodes, and with `batch`, nodes of one graph.
  std::vector<Tile> tiles(const int64_t* batch = nullptr) const {
    constexpr int64_t kTileWork = 96;
    std::vector<Tile> tiles;
    for (int64_t first = 0, last = 1; last <= nodes_; ++last) {
      const Tile tile{{first, last}, {starts_[first], starts_[last]}};
      if (last == nodes_ || tile.nodes.size() + tile.places.size() >= kTileWork ||
          (batch && batch[last] != batch[first])) {
        tiles.push_back(tile), first = last;
      }
    }
    return tiles;
  }

  // In a large graph each neighbour is a cache miss, so this asks for one a little further on.
  GNNSERVE_INLINE void prefetch(Matrix<const float> x, int64_t place, int64_t column,
                                int64_t columns) const {
    constexpr int64_t kCachedFloats = 1 << 19, kAhead = 32;
    if (x.rows * x.width < kCachedFloats) return;
    const float* later = x[source(std::min(place + kAhead, size() - 1))] + column;
    for (int64_t at = 0; at < columns; at += kLineFloats) __builtin_prefetch(later + at, 0, 2);
  }

 private:
  void find_starts(const Call& call, Indices target) {
    int32_t* ends = starts_.data() + 1;
    in_parts(call, target.size, [=](Span part) {
      // A node's last edge says where it ends, so a part leaves the node that goes on past it.
      while (part.size() && part.last < target.size && target[part.last - 1] == target[part.last]) {
        --part.last;
      }
      for (int64_t e : part) ends[target[e]] = e + 1;
    });
    for (int64_t node = 0, end = 0; node < nodes_; ++node)
      ends[node] = end = std::max<int64_t>(end, ends[node]);
  }

  // A stable counting sort, which moves an edge's number and source as one word. Each share of the
  // edges has counters of its own, so shares run side by side.
  void sort(const Call& call, Edges edges, int64_t sources, int64_t* room) {
    constexpr int64_t kLeastShare = 1 << 15, kMostShares = 4, kAhead = 16;
    const int64_t size = edges.target.size;
    const int64_t shares =
        std::clamp<int64_t>(size / std::max(2 * nodes_, kLeastShare), 1, kMostShares);
    auto share = [=](int64_t number) {
      return Span{size * number / shares, size * (number + 1) / shares};
    };
    if (!room) storage_.reset(room = new int64_t[size]);
    std::vector<int32_t> counters(shares * nodes_);
    call.parallel(shares, [&](int64_t number) {
      int32_t* count = counters.data() + number * nodes_;
      for (int64_t e : share(number)) ++count[edges.target[e]];
    });
    for (int64_t node = 0, place = 0; node < nodes_; starts_[++node] = place) {
      for (int64_t number = 0; number < shares; ++number) {
        place += std::exchange(counters[number * nodes_ + node], place);
      }
    }
    call.parallel(shares, [&, edges, room, sources](int64_t number) {
      int32_t* next = counters.data() + number * nodes_;
      const Span own = share(number);
      for (int64_t e : own) {
        if (shares > 1 && e + kAhead < own.last)
          __builtin_prefetch(room + next[edges.target[e + kAhead]], 1);
        const int64_t source = edges.source[e];
        room[next[edges.target[e]]++] = e << 32 | (source < 0 ? source + sources : source);
      }
    });
    words_ = room, moved_ = true;
  }

  int64_t nodes_;
  const int64_t* words_;  // By place: the source, and if edges were moved, the edge above it.
  bool moved_ = false;
  std::vector<int32_t> starts_;
  std::unique_ptr<int64_t[]> storage_;
};

// Room for what a task works out on the way. It is kept from one tile to the next.
struct Scratch {
  Floats first, second, third;
};

// Runs visit(number, scratch) for each of `count` tiles, several to a task.
template <typename Visit>
void each_tile(const Call& call, int64_t count, Visit visit) {
  const int64_t per_task = std::clamp<int64_t>(count / 8, 6, 64);
  call.parallel((count + per_task - 1) / per_task, [&](int64_t task) {
    Scratch scratch;
    for (int64_t number : Span{0, count}.part(task * per_task, per_task)) visit(number, scratch);
  });
}
