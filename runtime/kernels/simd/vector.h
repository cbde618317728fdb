// Vector registers, and loops that cover a row of any width with them.
//
// A loop hands its body a "columns" object, which loads and stores those columns of any row. So
// one generic lambda serves for whole registers and for the partial one at the end of a row.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "target.h"

GNNSERVE_BEGIN_TARGET

constexpr int kLanes = GNNSERVE_LANES;
using Vec = float __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

constexpr int64_t kCacheLineFloats = 16;

// Returns `value` in every lane.
inline Vec splat(float value) { return value - Vec{}; }

// The kLanes columns of a row that start at `at`.
struct FullVector {
  int64_t at;
  Vec load(const float* row) const {
    Vec value;
    std::memcpy(&value, row + at, sizeof value);
    return value;
  }
  void store(float* row, Vec value) const { std::memcpy(row + at, &value, sizeof value); }
  Vec keep(Vec value) const { return value; }
};

// The last `size` columns of a row. The lanes beyond them load as 0 and are never stored.
struct PartialVector {
  int64_t at;
  int size;
  // Clears the lanes that lie beyond the row.
  Vec keep(Vec value) const { return inside() ? value : Vec{}; }
#if GNNSERVE_LANES == 16
  Vec load(const float* row) const { return _mm512_maskz_loadu_ps((1 << size) - 1, row + at); }
  void store(float* row, Vec value) const {
    _mm512_mask_storeu_ps(row + at, (1 << size) - 1, value);
  }
#elif GNNSERVE_LANES == 8
  Vec load(const float* row) const { return _mm256_maskload_ps(row + at, __m256i(inside())); }
  void store(float* row, Vec value) const {
    _mm256_maskstore_ps(row + at, __m256i(inside()), value);
  }
#else
  Vec load(const float* row) const {
    return Vec{row[at], size > 1 ? row[at + 1] : 0, size > 2 ? row[at + 2] : 0, 0};
  }
  void store(float* row, Vec value) const {
    for (int lane = 0; lane < size; ++lane) row[at + lane] = value[lane];
  }
#endif

 private:
  Bits inside() const {
    Bits lanes;
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
    return Bits(lanes < uint32_t(size));
  }
};

// Four registers side by side, which give the processor four independent chains of instructions.
struct Pack {
  static constexpr int kSize = 4;
  Vec parts[kSize];
};

GNNSERVE_INLINE Vec part_of(const Pack& pack, int at) { return pack.parts[at]; }
GNNSERVE_INLINE float part_of(float value, int) { return value; }

// Applies `function` to each register of its Vec or Pack arguments. A float is passed as it is.
template <typename Function, typename... Arguments>
GNNSERVE_INLINE auto map_vectors(Function function, const Arguments&... arguments) {
  if constexpr ((std::is_same_v<Arguments, Pack> || ...)) {
    return Pack{{function(part_of(arguments, 0)...), function(part_of(arguments, 1)...),
                 function(part_of(arguments, 2)...), function(part_of(arguments, 3)...)}};
  } else {
    return function(arguments...);
  }
}

#define GNNSERVE_PACK_OPERATOR(op)                                       \
  template <typename Other>                                              \
  GNNSERVE_INLINE Pack operator op(const Pack& a, const Other& b) {      \
    return {{a.parts[0] op part_of(b, 0), a.parts[1] op part_of(b, 1),   \
             a.parts[2] op part_of(b, 2), a.parts[3] op part_of(b, 3)}}; \
  }                                                                      \
  GNNSERVE_INLINE void operator op##=(Pack& a, const Pack& b) { a = a op b; }
GNNSERVE_PACK_OPERATOR(+)
GNNSERVE_PACK_OPERATOR(-)
GNNSERVE_PACK_OPERATOR(*)
GNNSERVE_PACK_OPERATOR(/)
#undef GNNSERVE_PACK_OPERATOR

// Adds a Pack's registers into one.
GNNSERVE_INLINE Vec fold(Vec value) { return value; }
GNNSERVE_INLINE Vec fold(const Pack& pack) {
  return (pack.parts[0] + pack.parts[1]) + (pack.parts[2] + pack.parts[3]);
}

// The columns of a row that fill one Pack, starting at `at`.
struct FullPack {
  static constexpr int kColumns = Pack::kSize * kLanes;
  int64_t at;
  FullVector part(int number) const { return {at + number * kLanes}; }
  GNNSERVE_INLINE Pack load(const float* row) const {
    return {{part(0).load(row), part(1).load(row), part(2).load(row), part(3).load(row)}};
  }
  GNNSERVE_INLINE void store(float* row, const Pack& value) const {
    part(0).store(row, value.parts[0]);
    part(1).store(row, value.parts[1]);
    part(2).store(row, value.parts[2]);
    part(3).store(row, value.parts[3]);
  }
  GNNSERVE_INLINE Pack keep(const Pack& value) const { return value; }
};

// Runs visit(columns) across a row, where `columns` is a FullVector or a PartialVector.
template <typename Visit>
GNNSERVE_INLINE void for_each_vector(int64_t width, Visit visit, int64_t at = 0) {
  for (; at + kLanes <= width; at += kLanes) visit(FullVector{at});
  if (at < width) visit(PartialVector{at, int(width - at)});
}

// The same, in FullPack steps as far as they go.
template <typename Visit>
GNNSERVE_INLINE void for_each_pack(int64_t width, Visit visit) {
  int64_t at = 0;
  for (; at + FullPack::kColumns <= width; at += FullPack::kColumns) visit(FullPack{at});
  for_each_vector(width, visit, at);
}

// Returns value[lanes[0]], value[lanes[1]], ...
inline Vec shuffle(Vec value, Bits lanes) {
#if GNNSERVE_LANES == 16
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(lanes), value);
#elif GNNSERVE_LANES == 8
  return _mm256_permutevar8x32_ps(value, __m256i(lanes));
#else
  return Vec{value[lanes[0]], value[lanes[1]], value[lanes[2]], value[lanes[3]]};
#endif
}

// As in torch, a NaN in either argument gives NaN.

inline Vec max(Vec a, Vec b) { return ((a > b) | (a != a)) ? a : b; }
inline Vec min(Vec a, Vec b) { return ((a < b) | (a != a)) ? a : b; }

// These keep a NaN in x only. On x86 each is one instruction, which GCC does not find by itself.
#if GNNSERVE_LANES == 16
inline Vec at_least(Vec x, Vec floor) { return _mm512_maskz_max_ps(0xffff, floor, x); }
inline Vec at_most(Vec x, float limit) { return _mm512_maskz_min_ps(0xffff, splat(limit), x); }
#elif GNNSERVE_LANES == 8
inline Vec at_least(Vec x, Vec floor) { return _mm256_max_ps(floor, x); }
inline Vec at_most(Vec x, float limit) { return _mm256_min_ps(splat(limit), x); }
#else
inline Vec at_least(Vec x, Vec floor) { return x < floor ? floor : x; }
inline Vec at_most(Vec x, float limit) { return x > limit ? splat(limit) : x; }
#endif

// Returns a bit for each lane, which is set if a comparison was true there.
inline uint32_t lane_bits(Ints mask) {
#if GNNSERVE_LANES == 16
  return _mm512_movepi32_mask(__m512i(mask));
#elif GNNSERVE_LANES == 8
  return _mm256_movemask_ps(__m256(mask));
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

// Returns whether a comparison was true in every lane.
inline bool all_lanes(Ints mask) { return lane_bits(mask) == (1u << kLanes) - 1; }

GNNSERVE_END_TARGET
