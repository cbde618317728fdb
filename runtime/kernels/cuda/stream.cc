#include "stream.h"

#include <new>
#include <stdexcept>

namespace gnnserve::cuda {

Stream::Stream(const Call& call) : api_(call.api()), context_(call.context()) {
  check(abi::KernelContext_GetGPUComputeStream(api_, context_, &handle_));
  const abi::Value* first_input = nullptr;
  check(abi::KernelContext_GetInput(api_, context_, 0, &first_input));
  if (!first_input) throw std::runtime_error("the node leaves out an input");
  check(abi::GetTensorMemoryInfo(api_, first_input, &memory_));
  abi::Allocator* allocator = nullptr;
  check(abi::KernelContext_GetAllocator(api_, context_, memory_, &allocator));
  allocator_.reset(allocator,
                   [api = api_](abi::Allocator* own) { abi::ReleaseAllocator(api, own); });
}

Buffer<void> Stream::allocate_bytes(size_t bytes) const {
  if (!bytes) return nullptr;
  void* data = nullptr;
  // Unlike a plain allocation, a scratch buffer is tied to the stream.
  check(handle_ ? abi::KernelContext_GetScratchBuffer(api_, context_, memory_, bytes, &data)
                : abi::AllocatorAlloc(api_, allocator_.get(), bytes, &data));
  if (!data) throw std::bad_alloc();
  const auto release = [api = api_, allocator = allocator_](void* own) {
    abi::AllocatorFree(api, allocator.get(), own);
  };
  return {data, release};
}

void Stream::clear(void* device, size_t bytes) const {
  if (bytes) check_result(driver().cuMemsetD8Async(device, 0, bytes, handle_), "cuMemsetD8Async");
}

void Stream::launch_kernel(void* kernel, int64_t threads, void* task) const {
  if (!threads) return;  // An empty grid is an error to CUDA.
  const int64_t blocks = divide_up(threads, kBlockThreads);
  if (blocks > INT32_MAX) throw std::bad_alloc();  // That is over 2 TB of floats.
  void* arguments[] = {task, &threads};
  check_result(driver().cuLaunchKernel(kernel, unsigned(blocks), 1, 1, kBlockThreads, 1, 1, 0,
                                       handle_, arguments, nullptr),
               "cuLaunchKernel");
}

void Stream::multiply(Matrix<const float> a, Matrix<const float> b, float* out) const {
  if (!a.rows || !b.width) return;
  if (!a.width) return clear(out, a.rows * b.width * sizeof(float));
  if (a.rows > kMaxRows) throw std::bad_alloc();  // cuBLAS counts in 32 bits.
  void* cublas = nullptr;                         // onnxruntime has bound its handle to the stream.
  if (handle_) {
    check(abi::KernelContext_GetResource(api_, context_, abi::kCudaResourceVersion,
                                         abi::kCublasHandle, &cublas));
  }
  // cuBLAS stores by column, so it sees each matrix transposed, and computes outᵀ = bᵀ · aᵀ.
  const int rows = int(a.rows), depth = int(a.width), width = int(b.width);
  const float one = 1, zero = 0;
  check_result(driver().cublasSgemm_v2(cublas, 0, 0, width, rows, depth, &one, b.data, width,
                                       a.data, depth, &zero, out, width),
               "cublasSgemm");
}

void Stream::read(void* host, const void* device, size_t bytes) const {
  check_result(driver().cuMemcpyDtoHAsync_v2(host, device, bytes, handle_), "cuMemcpyDtoHAsync");
  check_result(driver().cuStreamSynchronize(handle_), "cuStreamSynchronize");
}

}  // namespace gnnserve::cuda
