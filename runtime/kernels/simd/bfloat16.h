// bfloat16: the upper half of a float32. Two of them share each 32-bit lane of a register.
#pragma once

#include <cstdint>
#include <cstring>

#include "../onnxruntime/arrays.h"
#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

constexpr uint32_t kUpperHalf = 0xffff0000;

// Rounds to the nearest bfloat16, with ties to even. The lower half of each lane is then 0.
inline Bits round_to_bfloat16(Vec x) {
  constexpr uint32_t kQuietNaN = 0x7fc00000;
  const Bits rounded = (Bits(x) + 0x7fff + ((Bits(x) >> 16) & 1)) & kUpperHalf;
  return x == x ? rounded : Bits{} + kQuietNaN;
}

// Returns both values, rounded, in each lane. The result is only bits, and not a float.
inline Vec pair_up(Vec lower, Vec upper) {
  return Vec(round_to_bfloat16(lower) >> 16 | round_to_bfloat16(upper));
}

// Writes a row of `size` floats as (size + 1) / 2 pairs, and may spill past them.
// Pair k holds entry k of the row's first half and entry k of its second.
inline void pair_up_row(const float* row, int64_t size, float* pairs) {
  const int64_t half = divide_up(size, 2);
  for_each_vector(half, [=](auto columns) {
    const int64_t remaining = size - half - columns.at;
    const Vec upper = remaining >= kLanes ? FullVector{columns.at}.load(row + half)
                      : remaining > 0 ? PartialVector{columns.at, int(remaining)}.load(row + half)
                                      : Vec{};
    FullVector{columns.at}.store(pairs, pair_up(columns.load(row), upper));
  });
}

// The ways to multiply a register of weights by one 32-bit input, and add that to float32 sums.
// `add` is called once for each of kParts parts.

struct FloatProducts {
  static constexpr int kParts = 1;
  GNNSERVE_INLINE static Vec add(Vec sums, Vec weights, const float* input, int) {
    return sums + weights * *input;
  }
};

inline Bits splat_bits(const float* input) {
  uint32_t bits;
  std::memcpy(&bits, input, sizeof bits);
  return Bits{} + bits;
}

// What AVX-512 BF16 does, in float32 instructions: the upper halves first, then the lower ones.
struct EmulatedPairProducts {
  static constexpr int kParts = 2;
  GNNSERVE_INLINE static Vec add(Vec sums, Vec weights, const float* input, int part) {
    if (part == 0)
      return sums + Vec(Bits(weights) & kUpperHalf) * Vec(splat_bits(input) & kUpperHalf);
    return sums + Vec(Bits(weights) << 16) * Vec(splat_bits(input) << 16);
  }
};

#if GNNSERVE_LANES == 16
// Only for a processor with AVX-512 BF16. An intrinsic would need a fourth build of every kernel.
struct NativePairProducts {
  static constexpr int kParts = 1;
  GNNSERVE_INLINE static Vec add(Vec sums, Vec weights, const float* input, int) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(splat_bits(input)));
    return sums;
  }
};
#endif

GNNSERVE_END_TARGET
