// Gather and reduce in one pass, so that no E x d tensor is written.
//
// NeighbourSum, NeighbourMean, NeighbourMax, NeighbourMin:
//   x [N, d], source [E], target [E], count -> [count, d], the reduction of x[source] by target.
// WeightedNeighbourSum: the same and weight [E, heads], where each head scales d / heads columns.
//
// As in Gather, a negative source counts from the end.

class Neighbours {
 public:
  explicit Neighbours(Call& call)
      : x(call.matrix("x")),
        source(call.indices("source")),
        target(call.indices("target", source.size)),
        incoming(target, call.count("count")) {
    source.check(x.rows, -x.rows);
  }

  const float* row(int64_t edge) const { return x[source[edge] + (source[edge] < 0 ? x.rows : 0)]; }

  // In a large graph each neighbour is a cache miss, so this asks for those of the next edges.
  void prefetch(Rows done) const {
    constexpr int64_t kCachedFloats = 1 << 19, kLineFloats = 16, kMostFloats = 128;
    if (x.rows * x.width < kCachedFloats) return;
    for (int64_t edge : incoming.ahead_of(done)) {
      for (int64_t at = 0; at < std::min(x.width, kMostFloats); at += kLineFloats) {
        __builtin_prefetch(row(edge) + at);
      }
    }
  }

  const Matrix<const float> x;
  const Indices source, target;
  const Groups incoming;
};

template <typename Reduction>
void neighbour_reduce(Call& call) {
  const Neighbours from(call);
  const auto out = call.output(from.incoming.count(), from.x.width);

  from.incoming.each(call, out.width, [&](int64_t v, Rows edges) {
    from.prefetch(edges);
    across(out.width, [&](auto columns) {
      auto load = [&](int64_t e) { return columns.load(from.row(e)); };
      columns.store(out[v], edges.size() ? Reduction::of(edges, load) : Vec{});
    });
  });
}

inline void weighted_neighbour_sum(Call& call) {
  const Neighbours from(call);
  const auto weight = call.matrix("weight", from.source.size);
  if (weight.width == 0 || from.x.width % weight.width) {
    throw std::invalid_argument("the heads of weight must divide the width of x");
  }
  const auto out = call.output(from.incoming.count(), from.x.width);

  // For each register of a row: its first head, how many it spans, and each lane's among them.
  struct Heads {
    int64_t first;
    int count;
    uint32_t of_lane[kLanes];
  };
  std::vector<Heads> heads((out.width + kLanes - 1) / kLanes);
  for (int64_t column = 0; column < out.width; ++column) {
    Heads& here = heads[column / kLanes];
    const int64_t head = column / (out.width / weight.width);
    if (column % kLanes == 0) here.first = head;
    here.of_lane[column % kLanes] = head - here.first;
    here.count = head - here.first + 1;
  }

  from.incoming.each(call, out.width, [&](int64_t v, Rows edges) {
    from.prefetch(edges);
    across(out.width, [&](auto columns) {
      const Heads& here = heads[columns.at / kLanes];
      auto weighted = [&](auto weights) {
        return sum(edges,
                   [&](int64_t e) { return weights(weight[e]) * columns.load(from.row(e)); });
      };
      Bits lanes;
      std::memcpy(&lanes, here.of_lane, sizeof lanes);
      auto one = [&](const float* row) { return row[here.first]; };
      auto each = [&](const float* row) { return Whole{here.first}.load(row); };
      auto some = [&](const float* row) {
        return shuffle(Rest{here.first, here.count}.load(row), lanes);
      };
      columns.store(out[v], here.count == 1        ? weighted(one)
                            : here.count == kLanes ? weighted(each)
                                                   : weighted(some));
    });
  });
}
