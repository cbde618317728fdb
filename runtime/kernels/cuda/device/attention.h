// The softmax within segments, and the logits of each kind of attention.
#pragma once

#include "basics.h"

namespace gnnserve::cuda {

// Σ exp(logit - largest), with the largest logit that it is relative to.
struct ExpSum {
  float largest, sum;
};

// The Reducer that finds the denominators of a softmax.
struct SumExps {
  using State = ExpSum;

  const float* logits;
  int64_t width;
  ExpSum* out;

  GNNSERVE_DEVICE ExpSum empty() const { return {-GNNSERVE_INFINITY, 0.0f}; }

  GNNSERVE_DEVICE ExpSum load(int64_t row, int64_t, int64_t column) const {
    return {logits[row * width + column], 1.0f};
  }

  GNNSERVE_DEVICE ExpSum merge(ExpSum a, ExpSum b) const {
    const float largest = larger(a.largest, b.largest);
    return {largest, relative_to(largest, a) + relative_to(largest, b)};
  }

  GNNSERVE_DEVICE void store(ExpSum total, int64_t segment, int64_t column, int64_t) const {
    total.sum += total.largest - total.largest;  // An infinite logit makes the segment NaN.
    out[segment * width + column] = total;
  }

  // Equal infinities have no difference, so equality is a case of its own.
  GNNSERVE_DEVICE static float relative_to(float largest, ExpSum part) {
    return part.largest == largest ? part.sum : part.sum * expf(part.largest - largest);
  }
};

// Turns logits into their softmax. `out` may be `logits`. One thread for each element.
struct Softmax {
  const float* logits;
  int64_t width;
  const int32_t* segment_of_row;
  const ExpSum* sums;
  float* out;

  GNNSERVE_DEVICE void operator()(int64_t element) const {
    const ExpSum total = sums[segment_of_row[element / width] * width + element % width];
    out[element] = expf(logits[element] - total.largest) / total.sum;
  }
};

enum class Attention { kSource, kAdditive, kDynamic };

// Writes the logits [edges, heads]. One thread for each of them.
//
//   kSource:   at_source[source] + offset
//   kAdditive: LeakyRelu(at_source[source] + at_target[target])
//   kDynamic:  attention · LeakyRelu(at_source[source] + at_target[target]), over a head's columns
struct Logits {
  Attention kind;
  const int32_t *source, *target;
  int64_t heads = 1;
  int64_t columns = 1;  // Of one head, in `at_source` and `at_target`.
  const float* at_source = nullptr;
  const float* at_target = nullptr;
  const float* offset = nullptr;
  const float* attention = nullptr;
  const float* slope = nullptr;
  float* out = nullptr;

  GNNSERVE_DEVICE void operator()(int64_t element) const {
    const int64_t edge = element / heads, head = element % heads;
    const float* from = at_source + (source[edge] * heads + head) * columns;
    if (kind == Attention::kSource) {
      out[element] = *from + offset[edge];
      return;
    }
    const float* to = at_target + (target[edge] * heads + head) * columns;
    float logit = 0.0f;
    for (int64_t column = 0; column < columns; ++column) {
      const float sum = from[column] + to[column];
      const float activated = larger(sum, sum * *slope);
      logit += attention ? activated * attention[head * columns + column] : activated;
    }
    out[element] = logit;
  }
};

}  // namespace gnnserve::cuda
