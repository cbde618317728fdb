// Element-wise functions of a register.
//
// Unless its comment says otherwise, each is within a few units in the last place over the whole
// float range, however small its result, and treats NaN and infinity as torch does. Polynomials
// are Taylor series, or least-squares fits at Chebyshev nodes.
#pragma once

#include <cmath>
#include <cstdint>

#include "target.h"
#include "vector.h"

GNNSERVE_BEGIN_TARGET

constexpr float kLog2E = 1.44269504f;
// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375f;
constexpr float kLn2Low = -2.12194440e-4f;
constexpr uint32_t kSignBit = 0x80000000;

// Returns c0 + c1·x + c2·x² + ...
template <typename... Higher>
GNNSERVE_INLINE Vec polynomial(Vec x, float c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(c0);
  } else {
    return polynomial(x, higher...) * x + c0;
  }
}

inline Vec identity(Vec x) { return x; }
inline Vec negate(Vec x) { return -x; }
inline Vec reciprocal(Vec x) { return 1 / x; }
inline Vec abs(Vec x) { return Vec(Bits(x) & ~kSignBit); }
inline Vec copy_sign(Vec size, Vec sign) { return Vec(Bits(abs(size)) | (Bits(sign) & kSignBit)); }
inline Vec relu(Vec x) { return at_least(x, Vec{}); }

// For a slope in (0, 1].
inline Vec leaky_relu(Vec x, float slope) { return at_least(x, x * slope); }

inline Vec sqrt(Vec x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

// Returns 2^n, for n in [-126, 127].
inline Vec power_of_two(Ints n) { return Vec((Bits(n) + 127) << 23); }

// e^x in the form 2^exponent · (1 + fraction), for |x| under 200.
struct SplitExp {
  Ints exponent;
  Vec fraction;
};

GNNSERVE_INLINE SplitExp split_exp(Vec x) {
  constexpr float kRounder = 0x1.8p23f;  // Adding it rounds to an integer, held in the low bits.
  const Vec shifted = x * kLog2E + kRounder;
  const Vec n = shifted - kRounder;
  const Vec r = (x - n * kLn2High) - n * kLn2Low;
  const Vec higher =
      polynomial(r, 0.499999994f, 0.166665774f, 0.0416669428f, 0.00836313031f, 0.00138938323f);
  return {Ints(Bits(shifted) - Bits(splat(kRounder))), r + r * r * higher};
}

// Below this, e^x rounds to 0.
constexpr float kExpUnderflow = -104;

// If |x| is under this, e^x is a normal number. That is the usual case, and it is quicker. Both
// ways give such an x the same bits, so no lane's result depends on the other lanes.
constexpr float kExpIsNormal = 87;

// Returns e^x, for |x| under kExpIsNormal.
GNNSERVE_INLINE Vec normal_exp(Vec x) {
  const SplitExp e = split_exp(x);
  return Vec(Bits(e.fraction + 1) + (Bits(e.exponent) << 23));
}

// Returns e^x, for any x.
[[gnu::noinline]] inline Vec any_exp(Vec x) {
  // Arithmetic that underflows is slow, so lanes that would give 0 work on 0 instead.
  const auto underflows = x < kExpUnderflow;
  const SplitExp e = split_exp(underflows ? Vec{} : at_most(x, 89));
  // Scaling in two steps reaches the denormal numbers, and infinity.
  const Ints half = e.exponent >> 1;
  const Vec scale = power_of_two(half);
  return underflows ? Vec{} : (e.fraction + 1) * scale * power_of_two(e.exponent - half);
}

inline Vec exp(Vec x) { return all_lanes(abs(x) < kExpIsNormal) ? normal_exp(x) : any_exp(x); }

// Returns e^x, for x ≤ 0 or NaN.
inline Vec exp_of_negative(Vec x) {
  return all_lanes(x > -kExpIsNormal) ? normal_exp(x) : any_exp(x);
}

// Returns e^x - 1, for x ≤ 0 or NaN.
inline Vec expm1_of_negative(Vec x) {
  const SplitExp e = split_exp(at_least(x, splat(-20)));
  const Vec scale = power_of_two(e.exponent);
  return e.fraction * scale + (scale - 1);
}

// Returns log(1 + u), for u in [-1/2, 1], as 2 atanh(u / (2 + u)).
inline Vec log1p_near_zero(Vec u) {
  const Vec s = u / (2 + u);
  return s * polynomial(s * s, 2.f, 0.666663204f, 0.400246513f, 0.279643446f, 0.281614541f);
}

inline Vec log(Vec x) {
  const auto denormal = x < 0x1p-126f;
  const Bits bits = Bits(denormal ? x * 0x1p24f : x);
  // x = 2^exponent · mantissa, with the mantissa in [√½, √2).
  const Ints exponent = Ints(bits - Bits(splat(0.707106781f))) >> 23;
  const Vec mantissa = Vec(bits - (Bits(exponent) << 23));
  const Vec n = __builtin_convertvector(exponent, Vec) - (denormal ? splat(24) : Vec{});
  const Vec ordinary = n * kLn2High + (n * kLn2Low + log1p_near_zero(mantissa - 1));
  const Vec special = x == 0 ? splat(-INFINITY) : x < 0 ? splat(NAN) : x;
  return ((x > 0) & (x < INFINITY)) ? ordinary : special;
}

inline Vec elu(Vec x) { return x < 0 ? expm1_of_negative(at_most(x, 0)) : x; }

inline Vec tanh(Vec x) {
  const Vec t = expm1_of_negative(abs(x) * -2);
  return copy_sign(t / (t + 2), x);
}

// Returns factor · sigmoid(x).
GNNSERVE_INLINE Vec times_sigmoid(Vec factor, Vec x) {
  if (all_lanes(abs(x) < kExpIsNormal)) return factor / (1 + normal_exp(-x));
  // Far below 0, e^-x overflows, and the sigmoid rounds to e^x.
  return x < -kExpIsNormal ? factor * any_exp(x) : factor / (1 + any_exp(-x));
}

inline Vec sigmoid(Vec x) { return times_sigmoid(splat(1), x); }
inline Vec silu(Vec x) { return times_sigmoid(x, x); }

inline Vec softplus(Vec x) { return relu(x) + log1p_near_zero(exp_of_negative(-abs(x))); }

// Returns 1 - erf(x), for x ≥ 0 or NaN. `square` is x², which a caller may know more exactly.
inline Vec erfc_of_positive(Vec x, Vec square) {
  const Vec t = 1 / (1 + x * 0.4f);
  const Vec scaled =
      polynomial(t, 0.225644036f, 0.226271479f, 0.203142795f, 0.188376922f, 0.0917651901f,
                 0.0702815801f, 0.0996741875f, -0.148007708f, 0.0428515903f);
  return t * scaled * exp_of_negative(-square);
}

inline Vec erf(Vec x) {
  const Vec square = x * x;
  const Vec near_zero =
      x * polynomial(square, 1.12837917f, -0.376126256f, 0.112835822f, -0.0268536911f,
                     0.00518809889f, -0.000800818933f, 7.84725915e-05f);
  return square < 1 ? near_zero : copy_sign(1 - erfc_of_positive(abs(x), square), x);
}

// Returns x·Φ(x). The rounding of x² adds a relative error of up to 6e-6 in the negative tail.
inline Vec gelu(Vec x) {
  const Vec tail = erfc_of_positive(abs(x) * 0.707106781f, x * x * 0.5f) * 0.5f;
  return x * (x < 0 ? tail : 1 - tail);
}

// Returns sin(x + kQuarterTurns · π/2).
template <int kQuarterTurns>
Vec shifted_sine(Vec x) {
  using Doubles = double __attribute__((vector_size(8 * kLanes)));
  // π/2 in three parts. The products of the first two with an integer under 2^31 are exact.
  constexpr double kHigh = 0x1.921fbp0, kMiddle = 0x1.5110bp-22, kLow = 0x1.18469898cc517p-44;
  constexpr double kRounder = 0x1.8p52;
  const auto ordinary = abs(x) < 0x1p31f;
  const Doubles wide = __builtin_convertvector(ordinary ? x : Vec{}, Doubles);
  const Doubles turns = (wide * 0.63661977236758134 + kRounder) - kRounder;
  const Vec r =
      __builtin_convertvector(((wide - turns * kHigh) - turns * kMiddle) - turns * kLow, Vec);
  const Bits quadrant = Bits(__builtin_convertvector(turns, Ints)) + kQuarterTurns;

  const Vec square = r * r;
  const Vec sine = r * polynomial(square, 1.f, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880);
  const Vec cosine = polynomial(square, 1.f, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320);
  Vec result = Vec(Bits((quadrant & 1) != 0 ? cosine : sine) ^ ((quadrant & 2) << 30));
  if (!all_lanes(ordinary)) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!ordinary[lane]) result[lane] = kQuarterTurns ? std::cos(x[lane]) : std::sin(x[lane]);
    }
  }
  return result;
}

inline Vec sin(Vec x) { return shifted_sine<0>(x); }
inline Vec cos(Vec x) { return shifted_sine<1>(x); }

// The functions below are quicker, for weights that are divided by their own sum.

// Returns 2^t for t in [-126, 126], as 2^n · 2^f with |f| ≤ 1/2. Its relative error is under 3e-7.
inline Vec bounded_exp2(Vec t) {
  constexpr float kRounder = 0x1.8p23f + 127;  // Adding it leaves n's exponent in the low bits.
  const Vec shifted = t + kRounder;
  const Vec f = t - (shifted - kRounder);
  const Vec series =
      polynomial(f, 1.f, 0.693146978f, 0.240222421f, 0.0555073375f, 0.00967151305f, 0.00132647273f);
  return series * Vec(Bits(shifted) << 23);
}

// Returns e^x for x ≤ 0, but 0 in place of a denormal number.
inline Vec softmax_weight(Vec x) { return x < -87 ? Vec{} : bounded_exp2(x * kLog2E); }

// Returns sigmoid(x), but at least 2^-86. That floor is far below anything that a sum can notice,
// and it keeps products with the result clear of denormal numbers, which are slow.
inline Vec gate_sigmoid(Vec x) {
  return 1 / (1 + bounded_exp2(at_least(at_most(x * -kLog2E, 86), splat(-86))));
}

GNNSERVE_END_TARGET
