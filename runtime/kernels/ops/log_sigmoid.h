// LogSigmoid: x [rows, d] -> min(x, 0) - log(1 + e^-|x|), which DiagGCN takes of each node and
// head.

// log(1 + u) for u in [0, 1], as 2 atanh(u / (2 + u)).
inline Vec log1p(Vec u) {
  const Vec s = u / (2 + u), square = s * s;
  Vec series = splat(2.f / 13);
  for (int power = 11; power > 0; power -= 2) series = series * square + 2.f / power;
  return series * s;
}

inline void log_sigmoid(Call& call) {
  const auto x = call.matrix("x");
  const auto out = call.output(x.rows, x.width);
  in_parts(call, x.rows * x.width, [=](Span part) {
    across(part.size(), [=](auto some) {
      const Vec value = some.load(x.data + part.first), below = at_most(value, 0);
      some.store(out.data + part.first, below - log1p(exp(below - relu(value))));
    });
  });
}
