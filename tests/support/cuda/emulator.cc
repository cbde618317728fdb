// Builds the CUDA kernels' own source for the host, behind the driver's functions.
//
// Device memory is host memory. Blocks run one after another. In a kernel whose threads work
// together, each thread of a block is a fiber that runs until it reaches a shuffle or a barrier.
// `schedule` chooses the order of the blocks, and of the threads within one.

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "../../../runtime/kernels/cuda/device/kernel_list.h"

using gnnserve::cuda::kBlockThreads;
using gnnserve::cuda::kWarpThreads;

extern "C" {
int64_t schedule;  // 0 is ascending, 1 is descending, and any other is the seed of a shuffle.
int64_t only_check_launches;  // If set, no kernel runs.
int64_t launches, reads;
}

namespace {

struct {
  unsigned x;
} threadIdx, blockIdx;

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "emulated CUDA: %s\n", reason);
  std::abort();
}

std::vector<unsigned> in_scheduled_order(size_t count) {
  static std::mt19937 random;
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (schedule == 1) std::reverse(order.begin(), order.end());
  if (schedule > 1) {
    random.seed(random() + schedule);
    std::shuffle(order.begin(), order.end(), random);
  }
  return order;
}

struct Fiber {
  ucontext_t context;
  char stack[1 << 15];
  bool is_done;
  int64_t meetings;     // How many times it has met its warp.
  uint32_t offered[2];  // What it brought to the last two of them.
};

Fiber fibers[kBlockThreads];
ucontext_t scheduler;
std::function<void()> fiber_work;

void run_fiber() {
  fiber_work();
  fibers[threadIdx.x].is_done = true;
}

// Runs a block in rounds. In each, every thread goes on to its next meeting or to its end.
void run_block_as_fibers(const std::function<void()>& work, unsigned threads) {
  fiber_work = work;
  for (unsigned thread = 0; thread < threads; ++thread) {
    Fiber& fiber = fibers[thread];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.context.uc_link = &scheduler;
    makecontext(&fiber.context, run_fiber, 0);
    fiber.is_done = false;
    fiber.meetings = 0;
  }
  const auto order = in_scheduled_order(threads);
  for (unsigned running = threads; running;) {
    for (unsigned thread : order) {
      if (fibers[thread].is_done) continue;
      threadIdx.x = thread;
      swapcontext(&scheduler, &fibers[thread].context);
      running -= fibers[thread].is_done;
    }
    for (unsigned thread = 0; thread < threads; ++thread) {
      if (fibers[thread].is_done != fibers[thread - thread % kWarpThreads].is_done) {
        fail("some threads of a warp wait for others that have ended");
      }
    }
  }
  fiber_work = nullptr;
}

// Waits until the whole warp is here. Returns a function that gives the value that a lane brought.
template <typename T>
auto meet(unsigned mask, T value) {
  static_assert(sizeof(T) == sizeof(uint32_t));
  if (!fiber_work || mask != 0xffffffff) fail("only whole warps of a warp kernel may meet");
  Fiber& own = fibers[threadIdx.x];
  const int slot = own.meetings++ % 2;
  std::memcpy(&own.offered[slot], &value, sizeof value);
  swapcontext(&own.context, &scheduler);
  const Fiber* warp = &own - threadIdx.x % kWarpThreads;
  return [=](int lane) {
    T theirs;
    std::memcpy(&theirs, &warp[lane].offered[slot], sizeof theirs);
    return theirs;
  };
}

int own_lane() { return threadIdx.x % kWarpThreads; }

// CUDA's own functions.

void __syncwarp() { meet(0xffffffff, 0); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return meet(mask, value)(lane);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return meet(mask, value)(own_lane() ^ bits);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, int distance) {
  return meet(mask, value)(own_lane() < distance ? own_lane() : own_lane() - distance);
}

unsigned __match_any_sync(unsigned mask, int value) {
  const auto value_of = meet(mask, value);
  unsigned lanes = 0;
  for (int lane = 0; lane < kWarpThreads; ++lane)
    lanes |= unsigned(value_of(lane) == value) << lane;
  return lanes;
}

int __popc(unsigned bits) { return __builtin_popcount(bits); }

int atomicCAS(int* place, int expected, int wanted) {
  const int found = *place;
  if (found == expected) *place = wanted;
  return found;
}

}  // namespace

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static
#include "../../../runtime/kernels/cuda/device/kernels.cu"

namespace gnnserve::cuda {

struct Kernel {
  const char* name;
  bool works_in_warps;
  void (*run)(void* task, int64_t threads);
};

#define ROW(name, Task, works_in_warps) \
  {"gnnserve_" #name, works_in_warps,   \
   [](void* task, int64_t threads) { gnnserve_##name(*static_cast<Task*>(task), threads); }},
#define THREAD_ROW(name, Task) ROW(name, Task, false)
#define WARP_ROW(name, Task) ROW(name, Task, true)
const Kernel kKernels[] = {GNNSERVE_THREAD_KERNELS(THREAD_ROW) GNNSERVE_WARP_KERNELS(WARP_ROW)};

constexpr int kSuccess = 0, kInvalidValue = 1, kNotFound = 500;

extern "C" {

int cuLibraryLoadData(void** library, const char* code) {
  *library = library;
  return std::memcmp(code, "\177ELF", 4) ? kInvalidValue : kSuccess;
}

int cuLibraryGetKernel(const Kernel** found, void*, const char* name) {
  *found = std::find_if(std::begin(kKernels), std::end(kKernels),
                        [=](const Kernel& kernel) { return !std::strcmp(kernel.name, name); });
  return *found == std::end(kKernels) ? kNotFound : kSuccess;
}

int cuLaunchKernel(const Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void*, void** arguments, void** extra) {
  const int64_t threads = *static_cast<int64_t*>(arguments[1]);
  const bool is_flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
  const int64_t spare = int64_t(blocks) * block_x - threads;
  if (!is_flat || !blocks || blocks > INT32_MAX || block_x != kBlockThreads) return kInvalidValue;
  if (spare < 0 || spare >= kBlockThreads || shared_bytes || extra) return kInvalidValue;
  if (kernel->works_in_warps && threads % kWarpThreads) return kInvalidValue;
  ++launches;
  if (only_check_launches) return kSuccess;
  const auto work = [=] { kernel->run(arguments[0], threads); };
  const auto thread_order = in_scheduled_order(kBlockThreads);
  for (unsigned block : in_scheduled_order(blocks)) {
    blockIdx.x = block;
    if (kernel->works_in_warps) {
      run_block_as_fibers(work, kBlockThreads);
      continue;
    }
    for (unsigned thread : thread_order) {
      threadIdx.x = thread;
      work();
    }
  }
  return kSuccess;
}

int cuMemsetD8Async(void* device, unsigned char value, size_t bytes, void*) {
  std::memset(device, value, bytes);
  return kSuccess;
}

int cuMemcpyDtoHAsync_v2(void* host, const void* device, size_t bytes, void*) {
  ++reads;
  std::memcpy(host, device, bytes);
  return kSuccess;
}

int cuStreamSynchronize(void*) { return kSuccess; }

// As in BLAS, matrices are stored by column.
int cublasSgemm_v2(void*, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha,
                   const float* a, int a_stride, const float* b, int b_stride, const float* beta,
                   float* c, int c_stride) {
  if (m < 1 || n < 1 || k < 1 || c_stride < m) return kInvalidValue;
  if (a_stride < (transpose_a ? k : m) || b_stride < (transpose_b ? n : k)) return kInvalidValue;
  for (int64_t column = 0; column < n && !only_check_launches; ++column) {
    float* out = c + column * c_stride;
    for (int64_t row = 0; row < m; ++row) out[row] = *beta == 0 ? 0 : *beta * out[row];
    for (int64_t term = 0; term < k; ++term) {
      const float factor =
          *alpha * b[transpose_b ? term * b_stride + column : column * b_stride + term];
      for (int64_t row = 0; row < m; ++row) {
        out[row] += factor * a[transpose_a ? row * a_stride + term : term * a_stride + row];
      }
    }
  }
  return kSuccess;
}

}  // extern "C"
}  // namespace gnnserve::cuda
