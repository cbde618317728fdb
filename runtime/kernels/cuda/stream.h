// Queues work on onnxruntime's CUDA stream, and takes memory from its allocator.
#pragma once

#include <cstdint>
#include <memory>

#include "../onnxruntime/call.h"
#include "driver.h"

namespace gnnserve::cuda {

// Device memory. It may be released while queued kernels still use it, because onnxruntime's
// allocator gives it only to later work on the same stream.
template <typename T>
using Buffer = std::shared_ptr<T>;

class Stream {
 public:
  // Takes the stream of a node whose first input is on the device.
  explicit Stream(const Call& call);

  bool is_same_as(const Stream& other) const { return handle_ == other.handle_; }

  // Only while the node runs:

  template <typename T>
  Buffer<T> allocate(int64_t size) const {
    return std::static_pointer_cast<T>(allocate_bytes(size * sizeof(T)));
  }

  template <typename T>
  Buffer<T> zeros(int64_t size) const {
    Buffer<T> buffer = allocate<T>(size);
    clear(buffer.get(), size * sizeof(T));
    return buffer;
  }

  // Calls task(0) to task(threads - 1) on the GPU.
  template <typename Task>
  void launch(int64_t threads, Task task) const {
    static_assert(sizeof(Task) + sizeof threads <= 4096, "too large for a kernel's arguments");
    launch_kernel(kernel_of<Task>, threads, &task);
  }

  // out = a · b, by cuBLAS.
  void multiply(Matrix<const float> a, Matrix<const float> b, float* out) const;

  // Also after the node has run:

  // Waits for all queued work, and copies device memory to the host.
  void read(void* host, const void* device, size_t bytes) const;

 private:
  Buffer<void> allocate_bytes(size_t bytes) const;
  void clear(void* device, size_t bytes) const;
  void launch_kernel(void* kernel, int64_t threads, void* task) const;

  const abi::Api* api_;
  abi::Context* context_;
  void* handle_ = nullptr;  // Null where the kernels are emulated on the CPU provider.
  const abi::MemoryInfo* memory_ = nullptr;
  std::shared_ptr<abi::Allocator> allocator_;
};

}  // namespace gnnserve::cuda
