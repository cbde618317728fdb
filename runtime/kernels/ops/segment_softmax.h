// SegmentSoftmax: values [rows, d], index [rows], count -> [rows, d].
#pragma once

#include <cstdint>

#include "../graph/groups.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/maths.h"
#include "../simd/sums.h"
#include "../simd/target.h"
#include "../simd/vector.h"
#include "segment_reduce.h"

GNNSERVE_BEGIN_TARGET

inline void segment_softmax(const Call& call) {
  const auto values = call.matrix("values");
  const Indices index = call.indices("index", values.rows);
  const Groups segments(index, call.count("count"));
  const auto out = call.output("out", values.rows, values.width);

  segments.for_each(call, values.width, [=](int64_t, GroupRows rows) {
    if (!rows.size()) return;
    for_each_pack(values.width, [&](auto columns) {
      auto load = [&](int64_t row) { return columns.load(values[row]); };
      const auto largest = Max::of(rows, load);
      auto weight = [&](int64_t row) { return map_vectors(softmax_weight, load(row) - largest); };
      // A load from a masked store stalls, so computing each weight twice beats storing it.
      const auto share = map_vectors(reciprocal, sum(rows, weight));
      for (int64_t row : rows) columns.store(out[row], weight(row) * share);
    });
  });
}

GNNSERVE_END_TARGET
