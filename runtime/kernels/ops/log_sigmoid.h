// LogSigmoid: x [rows, d] -> log(sigmoid(x)), which DiagGCN takes for each node and head.
#pragma once

#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/maths.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

inline void log_sigmoid(const Call& call) {
  const auto x = call.matrix("x");
  const auto out = call.output("out", x.rows, x.width);
  for_each_chunk(call, x.rows * x.width, [=](Span part) {
    for_each_vector(part.size(), [=](auto lanes) {
      lanes.store(out.data + part.first, -softplus(-lanes.load(x.data + part.first)));
    });
  });
}

GNNSERVE_END_TARGET
