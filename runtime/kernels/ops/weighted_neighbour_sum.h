// WeightedNeighbourSum: x [N, d], source [E], target [E], count, weight [E, heads] -> [count, d].
//
//   out[v] = Σ weight[e] · x[u] over the edges e = u -> v, where each head scales d / heads
//   columns.

// Spreads a row of one value for each head over the columns of those heads.
class Heads {
 public:
  Heads(int64_t heads, int64_t width) : count(heads), registers_((width + kLanes - 1) / kLanes) {
    if (heads == 0 || width % heads)
      throw std::invalid_argument("the heads must divide the width of x");
    for (int64_t column = 0, head = 0, end = width / heads; column < width; ++column) {
      if (column == end) ++head, end += width / heads;
      Register& here = registers_[column / kLanes];
      if (column % kLanes == 0) here.first = head;
      here.lanes[column % kLanes] = head - here.first;
    }
  }

  // A function of such a row, which must be in Floats, as this may read past its end.
  template <typename Columns>
  GNNSERVE_INLINE auto spread(Columns columns) const {
    const Register& here = registers_[columns.at / kLanes];
    Bits lanes;
    std::memcpy(&lanes, here.lanes, sizeof lanes);
    return [lanes, from = Whole{here.first}](const float* row) {
      return shuffle(from.load(row), lanes);
    };
  }
  GNNSERVE_INLINE auto spread(Wide columns) const {
    return [a = spread(columns.part(0)), b = spread(columns.part(1)), c = spread(columns.part(2)),
            d = spread(columns.part(3))](const float* row) {
      return Pack{{a(row), b(row), c(row), d(row)}};
    };
  }

  const int64_t count;

 private:
  struct Register {
    int64_t first;
    uint32_t lanes[kLanes];
  };
  std::vector<Register> registers_;
};

// A tile's values for each edge and head, by place.
struct ByPlace {
  ByPlace(Floats& storage, Span places, int64_t heads)
      : values(storage.reserve(places.size(), heads)), first(places.first) {}
  float* operator[](int64_t place) const { return values[place - first]; }

  void gather(const Incoming& incoming, Span places, Matrix<const float> by_edge) const {
    across(values.width, [&](auto heads) {
      for (int64_t place : places)
        heads.store((*this)[place], heads.load(by_edge[incoming.edge(place)]));
    });
  }

  Matrix<float> values;
  int64_t first;
};

inline void weighted_neighbour_sum(Call& call) {
  const Neighbours from(call);
  const auto weight = call.matrix("weight", from.source.size);
  const Heads heads(weight.width, from.x.width);
  const auto out = call.output(from.count, from.x.width);
  from.each_tile(call, [&](Tile tile, Scratch& scratch) {
    const ByPlace weights(scratch.first, tile.places, heads.count);
    weights.gather(from.incoming, tile.places, weight);
    across_wide(out.width, [&](auto columns) {
      from.each_node(tile.nodes, columns,
                     [=, spread = heads.spread(columns)](int64_t v, Span places, auto load) {
                       columns.store(out[v], sum(places, [=](int64_t place) {
                                       return load(place) * spread(weights[place]);
                                     }));
                     });
    });
  });
}
