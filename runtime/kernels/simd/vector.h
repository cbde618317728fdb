// The one vector abstraction: a register of floats, a pack of four, and a loop over a row of any
// width. Included once for each instruction set, inside its namespace; see op_table.h.

#define GNNSERVE_INLINE [[gnu::always_inline]] inline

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

// Four registers side by side, which give the processor four chains of work at once.
struct Pack {
  static constexpr int kSize = 4;
  Vec parts[kSize];
};

GNNSERVE_INLINE Vec part_of(const Pack& pack, int at) { return pack.parts[at]; }
GNNSERVE_INLINE float part_of(float value, int) { return value; }

// function(arguments...) for each register of a Vec or a Pack. A float stands for itself.
template <typename Function, typename... Arguments>
GNNSERVE_INLINE auto each(Function function, const Arguments&... arguments) {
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

GNNSERVE_INLINE Vec fold(Vec value) { return value; }
GNNSERVE_INLINE Vec fold(const Pack& pack) {
  return (pack.parts[0] + pack.parts[1]) + (pack.parts[2] + pack.parts[3]);
}

// A Pack's worth of a row, from column `at`.
struct Wide {
  static constexpr int kColumns = Pack::kSize * kLanes;
  int64_t at;
  Whole part(int number) const { return {at + number * kLanes}; }
  GNNSERVE_INLINE Pack load(const float* row) const {
    return {{part(0).load(row), part(1).load(row), part(2).load(row), part(3).load(row)}};
  }
  GNNSERVE_INLINE void store(float* row, const Pack& value) const {
    part(0).store(row, value.parts[0]), part(1).store(row, value.parts[1]);
    part(2).store(row, value.parts[2]), part(3).store(row, value.parts[3]);
  }
  GNNSERVE_INLINE Pack keep(const Pack& value) const { return value; }
};

// Runs visit(columns) across a row, where `columns` is a Whole or a Rest.
template <typename Visit>
GNNSERVE_INLINE void across(int64_t width, Visit visit, int64_t at = 0) {
  for (; at + kLanes <= width; at += kLanes) visit(Whole{at});
  if (at < width) visit(Rest{at, int(width - at)});
}

// The same, in Wide steps as far as they go.
template <typename Visit>
GNNSERVE_INLINE void across_wide(int64_t width, Visit visit) {
  int64_t at = 0;
  for (; at + Wide::kColumns <= width; at += Wide::kColumns) visit(Wide{at});
  across(width, visit, at);
}

// Floats that start on a cache line and are not cleared. A Whole may read just past their end.
class Floats {
 public:
  float* reserve(int64_t size) {
    if (size > capacity_) lines_.reset(new Line[(capacity_ = size) / 16 + 2]);
    return lines_[0].values;
  }
  Matrix<float> reserve(int64_t rows, int64_t width) {
    return {reserve(rows * width), rows, width};
  }

 private:
  struct alignas(64) Line {
    float values[16];
  };
  std::unique_ptr<Line[]> lines_;
  int64_t capacity_ = -1;
};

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

// The sums of neighbouring lanes: those of `a`, then those of `b`.
template <size_t... lane>
GNNSERVE_INLINE Vec sum_pairs(Vec a, Vec b, std::index_sequence<lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, 2 * lane...) +
         __builtin_shufflevector(a, b, 2 * lane + 1 ...);
#else
  return __builtin_shuffle(a, b, Bits{2 * lane...}) +
         __builtin_shuffle(a, b, Bits{2 * lane + 1 ...});
#endif
}

// Lane i holds the sum of the lanes of register i. Many at once cost two shuffles each.
template <int kCount = kLanes>
GNNSERVE_INLINE Vec sum_each(const float* registers) {
  if constexpr (kCount == 1) {
    return Whole{0}.load(registers);
  } else {
    return sum_pairs(sum_each<kCount / 2>(registers),
                     sum_each<kCount / 2>(registers + kCount / 2 * kLanes),
                     std::make_index_sequence<kLanes>{});
  }
}

// The sum of each of `count` registers, into `sums`. Both need room for kLanes more.
inline void sum_each(float* registers, int64_t count, float* sums) {
  std::memset(registers + count * kLanes, 0, (-count & (kLanes - 1)) * sizeof(Vec));
  for (int64_t at = 0; at < count; at += kLanes)
    Whole{at}.store(sums, sum_each(registers + at * kLanes));
}

// Σ term(row), for Rows or a Span. Adding in blocks keeps float32 accurate over millions of rows.
constexpr int64_t kSumBlock = 256;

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

// Like torch's, all of these hand a NaN on.

inline Vec max(Vec a, Vec b) { return ((a > b) | (a != a)) ? a : b; }

// On x86 these are one instruction, which GCC does not find by itself.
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

inline Vec same(Vec x) { return x; }

inline Vec relu(Vec x) { return at_least(x, Vec{}); }

// 2^t for t in [-126, 126], as 2^n · 2^f with |f| ≤ 1/2. Its relative error is under 3e-7.
inline Vec bounded_exp2(Vec t) {
  constexpr float kRounder = 0x1.8p23f + 127;  // Adding it leaves n's exponent in the low bits.
  const Vec shifted = t + kRounder, f = t - (shifted - kRounder);
  Vec series = f * 0.00132647273f + 0.00967151305f;
  series = series * f + 0.0555073375f;
  series = series * f + 0.240222421f;
  series = series * f + 0.693146978f;
  return (series * f + 1) * Vec(Bits(shifted) << 23);
}

constexpr float kLog2E = 1.44269504f;

// e^x for x ≤ 0.
inline Vec exp(Vec x) { return x < -87 ? Vec{} : bounded_exp2(x * kLog2E); }

inline Vec elu(Vec x) { return x < 0 ? exp(x) - 1 : x; }

inline Vec leaky_relu(Vec x, float slope) { return at_least(x, x * slope); }

// The floor of 2^-86 is far below anything that a sum can notice, and it keeps products with the
// result clear of denormal numbers, which are slow.
inline Vec sigmoid(Vec x) {
  return 1 / (1 + bounded_exp2(at_least(at_most(x * -kLog2E, 86), splat(-86))));
}
