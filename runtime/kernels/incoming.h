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
  // negative source counts from the end.
  Incoming(const Call& call, Edges edges, int64_t sources, int64_t nodes, int64_t lowest = 0)
      : nodes_(nodes), source_(edges.source.data), starts_(nodes + 1) {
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
    sorted&& plain ? find_starts(call, target) : sort(call, edges, sources);
  }

  Span into(int64_t node) const { return {starts_[node], starts_[node + 1]}; }
  int64_t source(int64_t place) const { return source_[place]; }
  int64_t edge(int64_t place) const { return order_ ? order_[place] : place; }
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

  // A stable counting sort.
  void sort(const Call& call, Edges edges, int64_t sources) {
    const int64_t size = edges.target.size;
    order_.reset(new int32_t[size]), sorted_source_.reset(new int64_t[size]);
    int32_t *starts = starts_.data(), *order = order_.get();
    for (int64_t e = 0; e < size; ++e) ++starts[edges.target[e]];
    for (int64_t node = 1; node <= nodes_; ++node) starts[node] += starts[node - 1];
    for (int64_t e = size; e-- > 0;) order[--starts[edges.target[e]]] = e;
    in_parts(call, size, [=, sorted = sorted_source_.get()](Span part) {
      for (int64_t place : part) {
        const int64_t source = edges.source[order[place]];
        sorted[place] = source < 0 ? source + sources : source;
      }
    });
    source_ = sorted_source_.get();
  }

  int64_t nodes_;
  const int64_t* source_;
  std::vector<int32_t> starts_;
  std::unique_ptr<int32_t[]> order_;
  std::unique_ptr<int64_t[]> sorted_source_;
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
