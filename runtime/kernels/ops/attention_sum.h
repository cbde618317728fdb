// Edge softmax with its weighted sum: x [N, d], source [E], target [E], count, the inputs of the
// logits, finish [2, d] -> [count, d]. Each head takes d / heads columns.
//
//   out[v] = finish(Σ softmax(logits)[e] · x[u]) over the edges e = u -> v
//
// The ops differ in their logits, which each class below writes for one tile. LeakyRelu(s) is
// max(s, slope · s).

// AttentionSum: logits [E, heads], as given.
struct GivenLogits {
  Matrix<const float> given;
  GivenLogits(Call& call, const Neighbours& from)
      : given(call.matrix("logits", from.source.size)) {}
  int64_t heads() const { return given.width; }
  void write(const Neighbours& from, Tile tile, ByPlace logits, Floats&) const {
    logits.gather(from.incoming, tile.places, given);
  }
};

// SourceAttentionSum (DiagGCN): sends [N, heads], offset [E, 1] give sends[u] + offset[e].
struct SourceLogits {
  Matrix<const float> sends, offset;
  SourceLogits(Call& call, const Neighbours& from)
      : sends(call.matrix("sends", from.x.rows)),
        offset(call.matrix("offset", from.source.size, 1)) {}
  int64_t heads() const { return sends.width; }
  void write(const Neighbours& from, Tile tile, ByPlace logits, Floats&) const {
    across(heads(), [&, *this](auto heads) {
      for (int64_t place : tile.places) {
        heads.store(logits[place], heads.load(sends[from.incoming.source(place)]) +
                                       offset.data[from.incoming.edge(place)]);
      }
    });
  }
};

// AdditiveAttentionSum (GAT): sends [N, heads], receives [count, heads], slope [1, 1] give
// LeakyRelu(sends[u] + receives[v]).
struct AdditiveLogits {
  Matrix<const float> sends, receives;
  float slope;
  AdditiveLogits(Call& call, const Neighbours& from)
      : sends(call.matrix("sends", from.x.rows)),
        receives(call.matrix("receives", from.count, sends.width)),
        slope(*call.matrix("slope", 1, 1).data) {}
  int64_t heads() const { return sends.width; }
  void write(const Neighbours& from, Tile tile, ByPlace logits, Floats&) const {
    across(heads(), [&, *this](auto heads) {
      for (int64_t v : tile.nodes) {
        const Vec here = heads.load(receives[v]);
        for (int64_t place : from.incoming.into(v)) {
          heads.store(logits[place],
                      leaky_relu(heads.load(sends[from.incoming.source(place)]) + here, slope));
        }
      }
    });
  }
};

// DynamicAttentionSum (GATv2): receives [count, d], attention [heads, d / heads], slope [1, 1]
// give attention · LeakyRelu(x[u] + receives[v]) for each head.
struct DynamicLogits {
  Matrix<const float> receives, attention;
  float slope;
  DynamicLogits(Call& call, const Neighbours& from)
      : receives(call.matrix("receives", from.count, from.x.width)),
        attention(call.matrix("attention")),
        slope(*call.matrix("slope", 1, 1).data) {
    if (attention.rows * attention.width != from.x.width) {
      throw std::invalid_argument("attention must have as many values as a row of x");
    }
  }
  int64_t heads() const { return attention.rows; }
  void write(const Neighbours& from, Tile tile, ByPlace logits, Floats& storage) const {
    // A register for each edge and head, whose lanes are summed at the end.
    const int64_t count = tile.places.size() * heads();
    float* products = storage.reserve((count + kLanes) * kLanes);
    if (!attention.width) std::memset(products, 0, count * sizeof(Vec));
    across(attention.width, [&, *this](auto columns) {
      float* slot = products;
      for (int64_t v : tile.nodes) {
        for (int64_t place : from.incoming.into(v)) {
          if (!columns.at) from.incoming.prefetch(from.x, place, 0, from.x.width);
          const float *sent = from.x[from.incoming.source(place)], *here = receives[v];
          for (int64_t at = 0; at < receives.width; at += attention.width, slot += kLanes) {
            const Vec mixed = leaky_relu(columns.load(sent + at) + columns.load(here + at), slope);
            const Vec product = mixed * columns.load(attention.data + at);
            Whole{0}.store(slot, columns.at ? Whole{0}.load(slot) + product : product);
          }
        }
      }
    });
    sum_each(products, count, logits.values.data);
  }
};

// e^(logit - the largest of its node's).
inline void exponentiate(const Incoming& incoming, Tile tile, ByPlace logits, ByPlace weights) {
  across(logits.values.width, [&](auto heads) {
    for (int64_t v : tile.nodes) {
      Vec largest = splat(-INFINITY);  // A NaN need not win here, as it spoils the sum anyway.
      for (int64_t place : incoming.into(v)) largest = at_least(largest, heads.load(logits[place]));
      for (int64_t place : incoming.into(v))
        heads.store(weights[place], heads.load(logits[place]) - largest);
    }
  });
  float* flat = weights.values.data;
  across(weights.values.rows * weights.values.width,
         [=](auto some) { some.store(flat, exp(some.load(flat))); });
}

template <typename Logits>
void attention_sum(Call& call) {
  const Neighbours from(call);
  const Logits rule(call, from);
  const Heads heads(rule.heads(), from.x.width);
  const Finish finish(call, from.x);
  const auto out = call.output(from.count, from.x.width);

  from.each_tile(call, [&](Tile tile, Scratch& scratch) {
    const ByPlace logits(scratch.first, tile.places, heads.count),
        weights(scratch.second, tile.places, heads.count);
    rule.write(from, tile, logits, scratch.third);
    exponentiate(from.incoming, tile, logits, weights);
    across_wide(out.width, [&](auto columns) {
      from.each_node(tile.nodes, columns,
                     [=, spread = heads.spread(columns)](int64_t v, Span places, auto load) {
                       decltype(load(0)) received{}, total{};
                       for (int64_t from = 0; from < places.size(); from += kSumBlock) {
                         decltype(total) block_received{}, block_total{};
                         for (int64_t place : places.part(from, kSumBlock)) {
                           const auto weight = spread(weights[place]);
                           block_received += load(place) * weight, block_total += weight;
                         }
                         received += block_received, total += block_total;
                       }
                       columns.store(
                           out[v], finish(places.size() ? received / total : received, v, columns));
                     });
    });
  });
}
