// Range checks on indices, compiled with vector instructions.
#pragma once

#include <cstdint>

#include "../onnxruntime/arrays.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

// Returns whether every entry of this part is in [0, limit).
inline bool within(Indices index, Span part, int64_t limit) {
  uint64_t bad = 0;
  for (int64_t at : part) bad |= uint64_t(index[at]) | (uint64_t(limit) - 1 - index[at]);
  return int64_t(bad) >= 0;
}

// Throws unless every entry is in [0, limit).
inline void check_range(Indices index, int64_t limit) {
  if (!within(index, {0, index.size}, limit)) index.check(limit);
}

GNNSERVE_END_TARGET
