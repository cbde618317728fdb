// The few calls to NVIDIA's driver and to cuBLAS that the CUDA kernels need.
//
// Python finds the functions and compiles the kernels (runtime/cuda/kernels.py). So this library
// is built without the CUDA toolkit, and loads on a machine that has no driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "device/kernel_list.h"

namespace gnnserve::cuda {

// Each function returns 0 on success. The order is that of `Driver` in kernels.py.
struct Driver {
  void* library;  // A CUlibrary that holds the compiled kernels.
  int (*cuLibraryGetKernel)(void** kernel, void* library, const char* name);
  int (*cuLaunchKernel)(void* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        void* stream, void** arguments, void** extra);
  int (*cuMemsetD8Async)(void* device, unsigned char value, size_t bytes, void* stream);
  int (*cuMemcpyDtoHAsync_v2)(void* host, const void* device, size_t bytes, void* stream);
  int (*cuStreamSynchronize)(void* stream);
  int (*cublasSgemm_v2)(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                        const float* alpha, const float* a, int a_stride, const float* b,
                        int b_stride, const float* beta, float* c, int c_stride);
};

// The handle of the compiled kernel whose struct is Task.
template <typename Task>
inline void* kernel_of = nullptr;

// Keeps `functions`, and looks every kernel up. It must not be called while a model runs.
void use_driver(const Driver& functions);

// Returns what use_driver was given, and throws if it has not been called.
const Driver& driver();

// Throws unless `result`, which the call `what` returned, is success.
void check_result(int result, const char* what);

}  // namespace gnnserve::cuda
