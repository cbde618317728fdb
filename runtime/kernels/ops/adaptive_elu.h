// AdaptiveElu: x [N, d], logits [N, heads] -> [N, d]. This is DiagGCN's encoder:
//
//   x where it is positive, and sigmoid(the logit of the column's head) · (e^x - 1) where not.
#pragma once

#include <cstdint>

#include "../graph/neighbours.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/heads.h"
#include "../simd/maths.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

inline void adaptive_elu(const Call& call) {
  const auto x = call.matrix("x");
  const auto logits = call.matrix("logits", x.rows);
  const Heads heads(logits.width, x.width);
  const auto out = call.output("out", x.rows, x.width);

  constexpr int64_t kTileRows = 96;
  for_each_tile(call, divide_up(x.rows, kTileRows), [&](int64_t tile, Scratch& scratch) {
    const Span rows = Span{0, x.rows}.part(tile * kTileRows, kTileRows);
    const EdgeValues slopes(scratch.first, rows, heads.count);
    for_each_vector(rows.size() * heads.count, [=](auto lanes) {
      lanes.store(slopes[rows.first], sigmoid(lanes.load(logits[rows.first])));
    });
    for_each_vector(x.width, [&](auto columns) {
      const auto spread = heads.spread(columns);
      for (int64_t row : rows) {
        const Vec value = columns.load(x[row]);
        columns.store(out[row],
                      relu(value) + spread(slopes[row]) * expm1_of_negative(at_most(value, 0)));
      }
    });
  });
}

GNNSERVE_END_TARGET
