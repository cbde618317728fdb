// The file that NVRTC compiles: the kernels that need CUDA's own functions, and all entry points.

#include "kernel_list.h"

namespace gnnserve::cuda {

constexpr unsigned kWholeWarp = 0xffffffff;

__device__ inline int lane() { return threadIdx.x % kWarpThreads; }

// Returns the sum of `value` over the warp. Every lane gets the same bits.
__device__ inline float warp_sum(float value) {
  for (int distance = kWarpThreads / 2; distance; distance /= 2) {
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  }
  return value;
}

// Returns `carry` plus the values of all lower lanes, and then adds the whole warp's to `carry`.
__device__ inline int32_t sum_before(int32_t value, int32_t& carry) {
  int32_t inclusive = value;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const int32_t lower = __shfl_up_sync(kWholeWarp, inclusive, distance);
    if (lane() >= distance) inclusive += lower;
  }
  const int32_t before = carry + (inclusive - value);
  carry += __shfl_sync(kWholeWarp, inclusive, kWarpThreads - 1);
  return before;
}

// Returns this warp's counter for each digit.
__device__ inline int32_t* warp_counters() {
  __shared__ int32_t counters[kBlockThreads / kWarpThreads][kDigits];
  return counters[threadIdx.x / kWarpThreads];
}

// Goes through a tile's keys in order, and adds 1 to the counter of each one's digit.
// Calls visit(the key's position, the counter's value before that).
template <typename Visit>
__device__ void count_tile(const SortPass& pass, int64_t tile, int32_t* counters, Visit visit) {
  __syncwarp();
  const int64_t end = (tile + 1) * kSortTile;
  for (int64_t first = tile * kSortTile; first < end && first < pass.size; first += kWarpThreads) {
    const int64_t at = first + lane();
    const bool has_key = at < pass.size;
    const int digit = has_key ? (pass.keys[at] >> pass.shift) % kDigits : kDigits;
    const unsigned same_digit = __match_any_sync(kWholeWarp, digit);
    const int rank = __popc(same_digit & ((1u << lane()) - 1));
    if (has_key) visit(at, counters[digit] + rank);
    __syncwarp();
    if (has_key && rank == 0) counters[digit] += __popc(same_digit);
    __syncwarp();
  }
}

__device__ void CountDigits::operator()(int64_t thread) const {
  if (!*pass.is_unsorted) return;
  const int64_t tile = thread / kWarpThreads;
  int32_t* counters = warp_counters();
  for (int digit = lane(); digit < pass.digits; digit += kWarpThreads) counters[digit] = 0;
  count_tile(pass, tile, counters, [](int64_t, int32_t) {});
  for (int digit = lane(); digit < pass.digits; digit += kWarpThreads) {
    pass.counts[digit * pass.tiles + tile] = counters[digit];
  }
}

__device__ void SumCounts::operator()(int64_t thread) const {
  if (!*pass.is_unsorted) return;
  const int64_t digit = thread / kWarpThreads;
  int32_t* counts = pass.counts + digit * pass.tiles;
  int32_t total = 0;
  for (int64_t first = 0; first < pass.tiles; first += kWarpThreads) {
    const int64_t tile = first + lane();
    const int32_t before = sum_before(tile < pass.tiles ? counts[tile] : 0, total);
    if (tile < pass.tiles) counts[tile] = before;
  }
  if (lane() == 0) pass.totals[digit] = total;
}

__device__ void PlaceKeys::operator()(int64_t thread) const {
  if (!*pass.is_unsorted) return;
  const int64_t tile = thread / kWarpThreads;
  int32_t* counters = warp_counters();
  int32_t total = 0;
  for (int first = 0; first < pass.digits; first += kWarpThreads) {
    const int digit = first + lane();
    const int32_t start = sum_before(digit < pass.digits ? pass.totals[digit] : 0, total);
    if (digit < pass.digits) counters[digit] = start + pass.counts[digit * pass.tiles + tile];
  }
  count_tile(pass, tile, counters, [&](int64_t from, int32_t to) {
    pass.sorted_keys[to] = pass.keys[from];
    pass.sorted_rows[to] = pass.rows ? pass.rows[from] : int32_t(from);
  });
}

__device__ void CheckIndex::operator()(int64_t entry) const {
  const int64_t position = through ? through[entry] : entry;
  int64_t value = index[position];
  // Every thread that writes the flag writes the same. Clamping keeps sorted entries sorted.
  if (entry > 0 && index[through ? through[entry - 1] : entry - 1] > value) *is_unsorted = 1;
  if (value < lowest || value >= limit) {
    if (atomicCAS(&report->check, 0, check) == 0) {
      report->position = position;
      report->value = value;
    }
    value = value < 0 ? 0 : limit - 1;
  }
  checked[entry] = int32_t(value < 0 ? value + limit : value);
}

// Returns the moments of a row, counting it as 1. The whole warp must call it for the same row.
__device__ inline Moments moments_of(const float* row, int64_t width) {
  float sum = 0.0f;
  for (int64_t column = lane(); column < width; column += kWarpThreads) sum += row[column];
  const float mean = warp_sum(sum) / float(width);
  float squares = 0.0f;
  for (int64_t column = lane(); column < width; column += kWarpThreads) {
    squares += (row[column] - mean) * (row[column] - mean);
  }
  return {1.0f, mean, warp_sum(squares) / float(width)};
}

__device__ void RowMoments::operator()(int64_t thread) const {
  const int64_t row = thread / kWarpThreads;
  const Moments moments = moments_of(values + row * width, width);
  if (lane() == 0) out[row] = moments;
}

__device__ void LayerNorm::operator()(int64_t thread) const {
  const int64_t first = thread / kWarpThreads * width;
  const Moments moments = moments_of(x + first, width);
  const float deviation = sqrtf(moments.variance() + *epsilon);
  for (int64_t column = lane(); column < width; column += kWarpThreads) {
    const float standardised = (x[first + column] - moments.mean) / deviation;
    out[first + column] = standardised * scale[column] + shift[column];
  }
}

#define GNNSERVE_ENTRY_POINT(name, Task)                                      \
  extern "C" __global__ void __launch_bounds__(kBlockThreads)                 \
      gnnserve_##name(const __grid_constant__ Task task, int64_t threads) {   \
    const int64_t thread = int64_t(blockIdx.x) * kBlockThreads + threadIdx.x; \
    if (thread < threads) task(thread);                                       \
  }

GNNSERVE_THREAD_KERNELS(GNNSERVE_ENTRY_POINT)
GNNSERVE_WARP_KERNELS(GNNSERVE_ENTRY_POINT)

}  // namespace gnnserve::cuda
