// The one vector abstraction: a register of floats, and a loop over a row of any width.
// Included once for each instruction set, inside its namespace; see instruction_set.h.

constexpr int kLanes = GNNSERVE_LANES;
using Vec = float __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return value - Vec{}; }

// A whole register's worth of a row, from column `at`.
struct Whole {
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
struct Rest {
  int64_t at;
  int size;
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

// Runs visit(columns) across a row, where `columns` is a Whole or a Rest.
template <typename Visit>
[[gnu::always_inline]] inline void across(int64_t width, Visit visit) {
  int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) visit(Whole{at});
  if (at < width) visit(Rest{at, int(width - at)});
}

// value[lanes[0]], value[lanes[1]], ...
inline Vec shuffle(Vec value, Bits lanes) {
#if GNNSERVE_LANES == 16
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(lanes), value);
#elif GNNSERVE_LANES == 8
  return _mm256_permutevar8x32_ps(value, __m256i(lanes));
#else
  return Vec{value[lanes[0]], value[lanes[1]], value[lanes[2]], value[lanes[3]]};
#endif
}

inline float sum_lanes(Vec value) {
  using Four = float __attribute__((vector_size(16)));
  Four quarters[kLanes / 4];
  std::memcpy(quarters, &value, sizeof value);
  for (int half = kLanes / 8; half > 0; half /= 2) {
    for (int at = 0; at < half; ++at) quarters[at] += quarters[at + half];
  }
  return (quarters[0][0] + quarters[0][2]) + (quarters[0][1] + quarters[0][3]);
}

// Σ term(row). Adding in blocks keeps float32 accurate over millions of rows.
constexpr int64_t kSumBlock = 256;

template <typename Term>
[[gnu::always_inline]] inline Vec sum(Rows rows, Term term) {
  Vec total{};
  for (int64_t from = 0; from < rows.size(); from += kSumBlock) {
    Vec block{};
    for (int64_t row : rows.part(from, kSumBlock)) block += term(row);
    total += block;
  }
  return total;
}

// Like torch's, all of these hand a NaN on.

inline Vec max(Vec a, Vec b) { return ((a > b) | (a != a)) ? a : b; }

inline Vec relu(Vec x) { return x < 0 ? Vec{} : x; }

// e^x for x in [-87, 87], as 2^n · e^r with |r| ≤ ln(2) / 2.
inline Vec bounded_exp(Vec x) {
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  const Vec shifted = x * 1.44269504f + kRounder;
  const Vec n = shifted - kRounder;
  const Vec r = x - n * 0x1.62e4p-1f - n * 0x1.7f7d1cp-20f;  // ln 2, in two parts.
  Vec series = r * (1.f / 720) + 1.f / 120;
  series = series * r + 1.f / 24;
  series = series * r + 1.f / 6;
  series = series * r + 0.5f;
  series = series * r + 1;
  series = series * r + 1;
  return series * Vec((Bits(shifted) + 127) << 23);
}

// e^x for x ≤ 0.
inline Vec exp(Vec x) { return x < -87 ? Vec{} : bounded_exp(x); }

inline Vec elu(Vec x) { return x < 0 ? exp(x) - 1 : x; }

// The floor of e^-60 is far below anything that a sum can notice, and it keeps products with the
// result clear of denormal numbers, which are slow.
inline Vec sigmoid(Vec x) {
  x = x < -60 ? splat(-60) : x;
  x = x > 60 ? splat(60) : x;
  return 1 / (1 + bounded_exp(-x));
}
