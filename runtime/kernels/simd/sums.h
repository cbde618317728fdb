// Sums across the lanes of registers, and down long columns.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

// Returns the sums of neighbouring lanes: those of `a`, then those of `b`.
template <size_t... lane>
GNNSERVE_INLINE Vec sum_pairs(Vec a, Vec b, std::index_sequence<lane...>) {
#if GNNSERVE_LANES == 8
  // Shuffles within each half of a register are quicker, so the halves are put in order last.
  const Vec sums = _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd);
  return Vec(_mm256_permute4x64_pd(__m256d(sums), 0xd8));
#elif defined(__clang__)
  return __builtin_shufflevector(a, b, 2 * lane...) +
         __builtin_shufflevector(a, b, 2 * lane + 1 ...);
#else
  return __builtin_shuffle(a, b, Bits{2 * lane...}) +
         __builtin_shuffle(a, b, Bits{2 * lane + 1 ...});
#endif
}

// Returns a register whose lane i is the sum of the lanes of register i. Each costs two shuffles.
template <int kCount = kLanes>
GNNSERVE_INLINE Vec sum_each(const float* registers) {
  if constexpr (kCount == 1) {
    return FullVector{0}.load(registers);
  } else {
    return sum_pairs(sum_each<kCount / 2>(registers),
                     sum_each<kCount / 2>(registers + kCount / 2 * kLanes),
                     std::make_index_sequence<kLanes>{});
  }
}

// Writes the sum of each of `count` registers to `sums`. Both need sort_buffer for kLanes more.
inline void sum_each(float* registers, int64_t count, float* sums) {
  std::memset(registers + count * kLanes, 0, (-count & (kLanes - 1)) * sizeof(Vec));
  for (int64_t at = 0; at < count; at += kLanes)
    FullVector{at}.store(sums, sum_each(registers + at * kLanes));
}

// Adding rows in blocks of this many keeps float32 accurate over millions of rows.
constexpr int64_t kSumBlock = 256;

// Returns Σ term(row) over `rows`, which is a Span or GroupRows.
template <typename Range, typename Term>
GNNSERVE_INLINE auto sum(Range rows, Term term) {
  decltype(term(0)) total{};
  for (int64_t from = 0; from < rows.size(); from += kSumBlock) {
    decltype(total) block{};
    for (int64_t row : rows.part(from, kSumBlock)) block += term(row);
    total += block;
  }
  return total;
}

GNNSERVE_END_TARGET
