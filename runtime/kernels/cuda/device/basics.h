// What all device code uses.
//
// NVRTC compiles this folder for the GPU. The host's compiler reads its headers too, because a
// kernel is a struct: the host fills in the fields, and each thread calls it with its own number.
#pragma once

#ifdef __CUDACC_RTC__
#define GNNSERVE_DEVICE __device__
#define GNNSERVE_INFINITY __int_as_float(0x7f800000)
using int32_t = int;
using int64_t = long long;
#else
#include <math.h>
#include <stdint.h>
#define GNNSERVE_DEVICE
#define GNNSERVE_INFINITY INFINITY
#endif

namespace gnnserve::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockThreads = 256;

// The rows of a matrix, grouped by an index. Within a segment, rows keep their order.
// Row numbers fit in 32 bits. An offset into a matrix may not, so every width is an int64_t.
struct Groups {
  const int32_t* starts;    // [count + 1]: where each segment starts in the next two arrays.
  const int32_t* rows;      // [size]: the row at each position.
  const int32_t* segments;  // [size]: its segment.
  int64_t count, size;
};

// Unlike fmaxf and fminf, these pass a NaN on.
GNNSERVE_DEVICE inline float larger(float a, float b) { return a > b || a != a ? a : b; }
GNNSERVE_DEVICE inline float smaller(float a, float b) { return a < b || a != a ? a : b; }

GNNSERVE_DEVICE inline float sigmoid(float x) {
  const float small = expf(-fabsf(x));  // It cannot overflow.
  return (x < 0.0f ? small : 1.0f) / (1.0f + small);
}

}  // namespace gnnserve::cuda
